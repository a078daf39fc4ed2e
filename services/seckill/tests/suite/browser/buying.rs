//! What the page shows is what the order gets, whatever the browser's settings.

use harness::{Edge, eventually};
use local_servers::{Flow, Proxy};
use serde_json::json;

use super::{Browser, DEMO, DESKTOP, PHONE};
use crate::{DEFAULTS, in_seconds, shop};

const FOCUSED: &str = "root.activeElement.id || root.activeElement.className";

#[tokio::test]
async fn from_countdown_to_paid_by_keyboard_and_a_cancelled_unit_goes_to_the_next_buyer() {
    let sale = json!({ "title": "The Mystery Box, second edition", "list_price_minor": 4900, "opens_at": in_seconds(3600),
        "description": "Each is **numbered**, and no two alike inside.\n\n- Ships in a week\n- One for each buyer" });
    let (stack, api) = shop(1, sale, &[DEMO]).await;
    let edge = Edge::start(&api).await;
    let (first, second) = tokio::join!(Browser::open(&stack), Browser::open(&stack));
    first.before_each_page("{ const now = Date.now; Date.now = () => now() + 86400000; }").await;
    first.device(PHONE, "light").await;
    second.device(DESKTOP, "dark").await;
    for browser in [&first, &second] {
        browser.visit(&edge.api, "/sales/s").await;
        browser.sees("#countdown", "59:").await;
    }
    first.inspect("countdown").await;
    first.focus("#buy").await;
    assert_eq!(
        first
            .evaluate("root.querySelector('[role=timer]').closest('[aria-live], [role=status]')")
            .await,
        json!(null)
    );
    let opens_at = in_seconds(12);
    api.edit("s", json!({ "opens_at": opens_at })).await.is(200);
    first.sees("#buy", "Buy now").await;
    assert!(chrono::Utc::now() >= opens_at);
    first.sees("#announcement", "On sale now").await;

    first.type_key("\u{e007}").await;
    first.sees("#orders", "Pay within 1").await;
    assert_eq!(first.evaluate(FOCUSED).await, "unpaid");
    assert_eq!(
        (first.text("#state").await, first.text("#message").await),
        ("You got it".into(), String::new())
    );
    first
        .until("root.querySelector('.pay').getBoundingClientRect().bottom < innerHeight * 0.6")
        .await;
    assert_eq!(first.text("#left").await, "0 of 1 left");
    first.inspect("reserved").await;
    second.sees("#message", "Every unit is reserved").await;
    second.inspect("all-reserved").await;
    first.page.switch_to_window(first.page.new_window(true).await.unwrap().handle).await.unwrap();
    first.visit(&edge.api, "/sales/s").await;
    first.press(".cancel").await;
    first.sees("#announcement", "Cancelled").await;
    assert_eq!(first.evaluate(FOCUSED).await, "cancelled");
    second.press("#buy").await;
    second.press(".pay").await;
    second.sees("#orders", "Paid").await;
    second.inspect("paid").await;
    first.sees("#buy", "Sold out").await;
    assert_eq!(api.books("s").await, [0, 0, 0, 1]);
    api.admin_post("sales/s/close", json!({})).await.is(200);
    second.page.refresh().await.unwrap();
    second.sees("#buy", "Ended").await;
    second.sees("#orders", "Paid").await;
    tokio::join!(first.close(), second.close());
}

#[tokio::test]
async fn a_purchase_without_an_answer_keeps_its_key_across_a_reload() {
    let stack = crate::stack().await;
    let proxy = Proxy::to(stack.redis.servers[0].port).await.unwrap();
    let api = stack.serve(&[DEMO, ("REDIS_URL", &stack.redis.url_at(proxy.port))]).await;
    api.create("s", 10, json!({ "per_buyer_limit": 5 })).await;
    let browser = Browser::open(&stack).await;
    browser.page.goto(&format!("{}/sales/s", api.url)).await.unwrap();
    browser.sees("#buy", "Buy now").await;
    proxy.set(Flow::Frozen);
    browser.press("#buy").await;
    browser.sees("#message", "still trying").await;
    browser.page.refresh().await.unwrap();
    proxy.set(Flow::Open);
    browser.sees("#orders", "Pay within").await;
    browser.sees("#buy", "Buy now").await;
    assert_eq!(api.books("s").await[0], 9);
    browser.close().await;
}

#[tokio::test]
async fn an_open_page_follows_an_edit_and_a_stale_one_never_buys_at_another_price() {
    let (stack, api) = shop(5, json!({ "opens_at": in_seconds(3600) }), &[DEMO]).await;
    let browser = Browser::open(&stack).await;
    browser.visit(&api, "/sales/s").await;
    browser.sees("#price", "$19.99").await;
    api.edit("s", json!({ "price_minor": 2500, "per_buyer_limit": 3, "title": "Renamed" }))
        .await
        .is(200);
    browser.sees("#message", "The price has changed to $25.00").await;
    for (part, text) in [("#price", "$25.00"), ("#limit", "Limit 3"), ("h1", "Renamed")] {
        browser.sees(part, text).await;
    }

    // From here on the page is as stale as behind a cache that never lets go.
    browser.evaluate("void (DOMParser.prototype.parseFromString = () => null)").await;
    api.edit("s", json!({ "price_minor": 2500, "currency": "JPY", "opens_at": in_seconds(-1) }))
        .await
        .is(200);
    browser.evaluate("void (performance.now = ((now) => () => now() + 3600000)(performance.now.bind(performance)))").await;
    browser.press("#buy").await;
    browser.sees("#message", "The price has changed to ¥2,500").await;
    assert_eq!(api.books("s").await, [5, 0, 0, 0]);
    browser.close().await;
}

#[tokio::test]
async fn each_refusal_has_its_numbers() {
    let (stack, api) = shop(6, json!({ "per_buyer_limit": 4, "max_lapses": 0 }), &[]).await;
    let browser = Browser::open(&stack).await;
    browser.visit_as(&api, "ann").await;
    let ask_for = async |quantity: i64, answer| {
        browser.evaluate(&format!("root.getElementById('quantity').value = {quantity}")).await;
        browser.press("#buy").await;
        browser.sees("#message", answer).await;
    };
    let others = api.order("s", "bob", 4, "k").await.id();
    ask_for(3, "Only 2 are left").await;
    api.cancel("s", "bob", &others).await.is(200);
    api.order("s", "ann", 3, "elsewhere").await.is(202);
    ask_for(3, "The limit is 4 per buyer and you have 3, so you can buy 1 more").await;
    browser.press(".cancel").await;
    browser.sees("#orders", "Cancelled").await;
    ask_for(1, "cancelled or left unpaid too many").await;
    api.admin_post("sales/s/pause", json!({})).await.is(200);
    browser.sees("#buy", "Paused").await;
    browser.inspect("paused").await;
    browser.close().await;
}

#[tokio::test]
async fn it_sells_with_storage_blocked_and_without_what_older_phones_lack() {
    let (stack, api) = shop(5, DEFAULTS, &[DEMO]).await;
    let browser = Browser::open(&stack).await;
    browser.before_each_page(
        "for (const kind of ['localStorage', 'sessionStorage']) Object.defineProperty(window, kind, { get() { throw new DOMException('blocked', 'SecurityError'); } });
        delete AbortSignal.timeout; delete Array.prototype.toReversed; delete Array.prototype.at; delete Array.prototype.findLast;
        delete Crypto.prototype.randomUUID; delete Element.prototype.role; delete Intl.ListFormat; delete window.structuredClone;",
    ).await;
    browser.visit(&api, "/sales/s").await;
    browser.press("#buy").await;
    browser.press(".pay").await;
    browser.sees("#orders", "Paid").await;
    browser.close().await;
}

#[tokio::test]
async fn the_countdown_needs_neither_a_fresh_status_nor_timers_in_a_hidden_tab() {
    let opens_at = in_seconds(25);
    let (stack, api) = shop(5, json!({ "opens_at": opens_at }), &[DEMO]).await;
    let browser = Browser::open(&stack).await;
    // Every status is 3.6 seconds old, and no timer runs once the tab is hidden.
    browser.before_each_page(
        "const [json, wait] = [Response.prototype.json, setTimeout];
        Response.prototype.json = async function () { const body = await json.call(this); return body.state ? { ...body, now: new Date(Date.parse(body.now) - 3600) } : body; };
        window.setTimeout = (work, delay) => wait(() => window.isHidden || work(), delay);",
    ).await;
    browser.visit(&api, "/sales/s").await;
    browser.until("performance.getEntriesByType('resource').filter(({ name }) => name.endsWith('/time')).length === 3").await;
    browser.evaluate("void (window.isHidden = true)").await;
    eventually("the opening", async || {
        chrono::Utc::now() > opens_at + chrono::TimeDelta::seconds(2)
    })
    .await;
    assert_eq!(browser.text("#buy").await, "Not open yet");
    let shown = "(document.dispatchEvent(new Event('visibilitychange')), root.getElementById('buy').innerText)";
    assert_eq!(browser.evaluate(shown).await, "Buy now");
    browser.close().await;
}

#[tokio::test]
async fn a_size_is_chosen_before_the_opening_and_one_that_sells_out_offers_the_rest() {
    let sizes = [(40, 0), (41, 1), (42, 5), (43, 5), (44, 2)].map(|(size, stock)| json!({ "id": size.to_string(), "label": format!("EU {size}"), "stock": stock }));
    let sale = json!({ "title": "Runner One", "variants": sizes, "opens_at": in_seconds(3600) });
    let (stack, api) = shop(0, sale, &[DEMO]).await;
    let browser = Browser::open(&stack).await;
    browser.device(PHONE, "light").await;
    browser.visit(&api, "/sales/s").await;
    browser.sees("#variants .gone", "EU 40").await;
    browser.choose("41").await;
    browser.page.refresh().await.unwrap();
    browser.sees("#variants :checked + span", "EU 41").await;

    api.edit("s", json!({ "opens_at": in_seconds(-1) })).await.is(200);
    browser.sees("#buy", "Buy now").await;
    api.order_variant("s", "quicker", Some("41"), 1, "k").await.is(202);
    browser.sees("#message", "EU 41 has sold out. Still available: EU 42, EU 43, EU 44.").await;
    browser.inspect("sizes-phone").await;
    api.admin_post("sales/s/variants", json!({ "id": "45", "label": "<b>45</b>", "stock": 1 }))
        .await
        .is(201);
    browser.sees("#message", "EU 44, <b>45</b>.").await;
    browser.choose("42").await;
    browser.press("#buy").await;
    browser.sees("#orders", "EU 42 · 1 item · $19.99").await;
    assert_eq!(stack.written("s", 2).await[0].variant.as_deref(), Some("42"));
    browser.close().await;
}
