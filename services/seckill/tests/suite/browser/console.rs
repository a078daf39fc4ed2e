use harness::{ADMIN_TOKEN, Instance, Stack, eventually, pause};
use serde_json::json;

use super::{Browser, DEMO, DESKTOP, PHONE};
use crate::{DEFAULTS, shop};

const ENTER: &str = "\u{e007}";

async fn console(stack: &Stack, api: &Instance) -> Browser {
    let browser = Browser::open(stack).await;
    browser.device(DESKTOP, "light").await;
    browser.page.goto(&format!("{}/#token={ADMIN_TOKEN}", api.admin_url)).await.unwrap();
    browser
}

async fn fill_sale(browser: &Browser, fields: &[(&str, &str)]) {
    for (name, text) in fields {
        browser.fill("#sale-form", name, text).await;
    }
}

async fn agree(browser: &Browser, question: &str) {
    browser.sees("#question-dialog[open] p", question).await;
    browser.press("#yes").await;
}

#[tokio::test]
async fn the_console_sends_a_crowd_to_a_rehearsal_and_sums_the_instances() {
    let mut stack = crate::stack().await;
    let shop = stack.serve(&[DEMO, ("ROLE", "page,orders")]).await;
    let api = stack
        .serve(&[("ROLE", "admin,writer"), ("DEMO_URL", &shop.url), ("PEERS", &shop.admin_url)])
        .await;
    let browser = Browser::open(&stack).await;
    browser.device((1440, 810), "dark").await;
    browser.page.goto(&api.admin_url).await.unwrap();
    browser.fill("#login", "token", "wrong\u{e007}").await;
    browser.sees("#login-message", "wrong").await;
    browser.page.refresh().await.unwrap();
    browser.fill("#login", "token", &format!("{ADMIN_TOKEN}{ENTER}")).await;
    browser.sees("#sale", "demo").await;
    api.admin_post("sales/demo/crowd", json!({})).await.refused(409, "wrong_status");

    browser.press("#crowd").await;
    browser.sees("#about", "a rehearsal").await;
    let accepting = async || !browser.text(".legend li").await.ends_with("accepted 0");
    eventually("the other instance's purchases to show", accepting).await;
    pause(6_000).await;
    browser.sees("#verdict", "Balanced").await;
    browser.sees("#instances", "2 of 2").await;
    browser.inspect("console").await;
    assert_eq!(api.books("demo").await, [1000, 0, 0, 0]);
    browser.press("#pause").await;
    browser.sees("#pause", "Resume").await;
    stack.server().daemon.kill();
    browser.sees("#breakers", "open on 2").await;
    browser.close().await;
}

#[tokio::test]
async fn the_console_pages_and_searches_the_sales() {
    let (stack, api) = shop(1, json!({ "title": "Wanted" }), &[]).await;
    let rows: String = (0..120).map(|n| format!("before-{n},Sale,1.00,USD,1\n")).collect();
    let file = stack.folder.path().join("sales.csv");
    std::fs::write(&file, format!("slug,title,price,currency,stock\n{rows}")).unwrap();
    api.run(&["sale", "import", file.to_str().unwrap()]).await.ok();
    api.buy("s", "ann").await.is(202);
    let browser = console(&stack, &api).await;
    browser.press("#open-sales").await;
    browser.until("root.querySelectorAll('#sales tbody tr').length === 50").await;
    browser.press("#more-sales").await;
    browser.until("root.querySelectorAll('#sales tbody tr').length === 100").await;
    browser.fill("#find-sales", "search", "WANT\u{e007}").await;
    browser.sees("#sales tbody tr", "all held").await;
    browser.sees("#sales tbody tr", "UTC").await;
    browser.inspect("console-sales").await;
    browser.press("#sales button").await;
    browser.sees("#unpaid", "1").await;
    browser.close().await;
}

#[tokio::test]
async fn what_cannot_be_undone_asks_first_with_its_numbers() {
    let stack = crate::stack().await;
    let api = stack.serve(&[crate::NO_WRITER]).await;
    let browser = console(&stack, &api).await;
    browser.sees("#verdict", "No sale yet").await;
    browser.press("#new").await;
    fill_sale(
        &browser,
        &[
            ("slug", "s"),
            ("title", "Shoes"),
            ("variants", "41=20\n42=30:EU 42"),
            ("currency", "kwd"),
            ("price_minor", "1,5\u{e007}"),
        ],
    )
    .await;
    assert_eq!(
        browser.evaluate("root.activeElement.name").await,
        "opens_at",
        "no opening is assumed"
    );
    fill_sale(&browser, &[("at_once", " "), ("title", ENTER)]).await;
    agree(&browser, r#"Sell 50 of "Shoes" at 1.500 KWD each, opening at once"#).await;
    browser.sees("#variants tbody", "EU 42").await;

    assert_eq!(browser.evaluate("root.querySelector('#restock input').value").await, "");
    browser.fill("#restock", "units", "100\u{e007}").await;
    browser.sees("#question", "from 20 to 120").await;
    browser.inspect("console-question").await;
    browser.type_key(ENTER).await;
    browser.sees("#message", "Nothing was changed").await;
    browser.press("#restock button").await;
    agree(&browser, "from 20 to 120").await;
    browser.sees("#stock", "150").await;
    let id = api.order_variant("s", "a", Some("42"), 1, "k").await.id();
    browser.sees("#trouble", "Check that a writer").await;
    browser.device(PHONE, "light").await;
    browser.inspect("console-phone").await;

    let _writer = stack.serve(&[crate::WRITER]).await;
    api.cancel("s", "a", &id).await.is(200);
    browser.sees("#available", "150").await;
    browser.press("#close").await;
    agree(&browser, "Units that stay unsold: 150").await;
    browser.press("#delete").await;
    agree(&browser, "Delete s and all").await;
    browser.sees("#verdict", "No sale yet").await;
    browser.close().await;
}

#[tokio::test]
async fn a_draw_is_previewed_created_edited_and_copied_and_the_shop_gets_its_look() {
    let (stack, api) = shop(1, DEFAULTS, &[]).await;
    let browser = console(&stack, &api).await;
    browser.press("#open-shop").await;
    pause(500).await;
    for (name, text) in [
        ("links", "Terms = https://example.com/terms?a=b"),
        ("url", &api.url),
        ("name", "North & Pine\u{e007}"),
    ] {
        browser.fill("#shop", name, text).await;
    }
    eventually("the shop's name", async || api.get("/").await.text.contains("North &amp; Pine"))
        .await;
    assert_eq!(
        api.admin_get("shop").await.json["links"],
        json!([{ "label": "Terms", "url": "https://example.com/terms?a=b" }])
    );

    browser.press("#new").await;
    fill_sale(
        &browser,
        &[
            ("kind", "Draw"),
            ("at_once", " "),
            ("slug", "d"),
            ("title", "Shoes"),
            ("price_minor", "5"),
            ("currency", "EUR"),
            ("variants", "41=2\n42=3"),
        ],
    )
    .await;
    browser.evaluate("root.querySelector('[name=draw_at]').value = '2099-01-01T09:00'").await;
    browser.press("#preview").await;
    browser.focus("#preview-link").await;
    browser.inspect("console-form").await;
    let preview = browser.evaluate("root.activeElement.pathname").await;
    assert!(api.get(preview.as_str().unwrap()).await.is(200).text.contains("Rehearsal"));
    fill_sale(&browser, &[("title", ENTER)]).await;
    agree(&browser, "5.00 EUR").await;
    eventually("the preview to go", async || {
        api.get(preview.as_str().unwrap()).await.status == 404
    })
    .await;
    assert_eq!(api.admin_get("sales/d").await.json["pay_within_seconds"], 86_400);
    api.order_variant("d", "ann", Some("42"), 1, "k").await.is(202);
    browser.sees("#variants tbody tr:last-child td:last-child", "1").await;

    browser.press("#edit").await;
    fill_sale(&browser, &[("title", "\u{e010} II\u{e007}")]).await;
    eventually("the edit", async || api.admin_get("sales/d").await.field("title") == "Shoes II")
        .await;
    browser.until("live.sale?.title === 'Shoes II'").await;
    browser.press("#copy").await;
    fill_sale(&browser, &[("kind", "First"), ("at_once", " "), ("title", ENTER)]).await;
    agree(&browser, r#"Sell 5 of "Shoes II""#).await;
    browser.sees("#sale", "d-copy-").await;
    browser.close().await;
}

#[tokio::test]
async fn support_finds_refunds_blocks_and_erases_and_an_admin_makes_and_revokes_a_token() {
    let (stack, api) = shop(9, json!({ "per_buyer_limit": 5 }), &[]).await;
    let buyer = "<b>Zoë</b>";
    let id = api.order("s", buyer, 3, "k").await.id();
    api.settle("s", &id, "pay", "pay-1").await.is(200);
    api.becomes("s", buyer, &api.order("s", buyer, 1, "second").await.id(), "unpaid").await;
    let browser = console(&stack, &api).await;
    browser.press("#open-orders").await;
    browser.fill("#find-orders", "reference", "pay-1\u{e007}").await;
    browser.until("root.querySelectorAll('#orders tbody tr').length === 1").await;
    browser.press("#orders button").await;
    browser.fill("#refund", "quantity", "1").await;
    browser.fill("#refund", "reference", "refund-1\u{e007}").await;
    agree(&browser, "1 of 3, which is 19.99 USD").await;
    browser.sees("#history", "refunded 1").await;
    browser.inspect("console-order").await;
    browser.press("#dismiss-order").await;
    browser.sees("#orders", "1 refunded").await;
    browser.press("#orders td:nth-child(2) button").await;
    browser.press("#block").await;
    agree(&browser, "cancelled for good: 1").await;
    browser.sees("#blocked", buyer).await;
    browser.inspect("console-orders").await;
    browser.press("#erase").await;
    agree(&browser, "again: 2").await;
    browser.sees("#blocked", "(erased)").await;
    assert_eq!(api.books("s").await, [7, 0, 0, 2]);

    browser.press("#open-tokens").await;
    browser.fill("#add-token", "name", "reports\u{e007}").await;
    browser.sees("#secret", "seckill_").await;
    browser.press("#tokens button").await;
    agree(&browser, "Revoke reports").await;
    browser.sees("#tokens", "None").await;
    browser.close().await;
}
