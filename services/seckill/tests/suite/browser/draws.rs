use harness::pause;
use serde_json::json;

use super::{Browser, DEMO, DESKTOP, PHONE};
use crate::{in_seconds, shop, sizes};

const ORDER_READS: &str = "performance.getEntriesByType('resource').filter(({ name }) => name.endsWith('/orders/list')).length";

#[tokio::test]
async fn two_enter_a_draw_and_the_one_who_waits_gets_what_the_winner_cancels() {
    let mut sale = sizes(&[1, 1]);
    sale["draw_at"] = json!(in_seconds(90_000));
    let (stack, api) = shop(0, sale, &[DEMO]).await;
    let mut browsers: [_; 2] = tokio::join!(Browser::open(&stack), Browser::open(&stack)).into();
    for (browser, buyer, screen) in [(&browsers[0], "ann", PHONE), (&browsers[1], "bob", DESKTOP)] {
        browser.device(screen, "light").await;
        browser.visit_as(&api, buyer).await;
        browser.sees("#message", "entering early gives no advantage").await;
        browser.choose("1").await;
        browser.sees("#buy", "Enter the draw").await;
        browser.inspect(&format!("draw-open-{buyer}")).await;
        browser.press("#buy").await;
        browser.sees("#orders", "Ticket").await;
    }
    browsers[0].inspect("draw-entered").await;
    stack.end_entries("s").await;
    for browser in &browsers {
        browser.sees("#orders", "in the draw · Ticket").await;
    }
    if browsers[1].text("#orders").await.contains("Place 1") {
        browsers.reverse();
    }
    let [winner, other] = browsers;
    winner.sees("#orders", "You won!").await;
    other.sees("#orders", "Nobody is ahead of you").await;
    other.press(".check").await;
    other.sees(".verdict", "also gets place 2 of 2").await;
    winner.inspect("draw-won").await;
    other.inspect("draw-in-line").await;
    other.evaluate("void (Response.prototype.text = async () => 'another file')").await;
    other.press(".check").await;
    other.sees(".verdict", "does not give your place").await;

    winner.press(".cancel").await;
    other.sees("#announcement", "You won!").await;
    tokio::join!(winner.close(), other.close());
}

#[tokio::test]
async fn a_buyer_in_line_follows_the_status_and_asks_for_their_order_only_when_it_may_have_changed()
{
    let (stack, api) = shop(1, json!({ "waiting_list": true }), &[]).await;
    let mut ids = Vec::new();
    for buyer in ["a", "b", "c"] {
        ids.push(api.wait("s", buyer, None, 1, "k").await.id());
    }
    let browser = Browser::open(&stack).await;
    browser.device(PHONE, "dark").await;
    browser.visit_as(&api, "ann").await;
    browser.sees("#buy", "Join the waiting list").await;
    browser.inspect("line-offered").await;
    browser.press("#buy").await;
    browser.sees("#orders", "At most 2 people are ahead").await;
    stack.written("s", 4).await;
    browser.page.refresh().await.unwrap();
    browser.sees("#orders", "At most 2 people are ahead").await;
    api.cancel("s", "a", &ids[0]).await.is(200);
    browser.sees("#orders", "At most 1 person is ahead").await;
    pause(2000).await;
    assert_eq!(browser.evaluate(ORDER_READS).await, 1);
    api.admin_post("sales/s/close", json!({})).await.is(200);
    browser.sees("#orders", "Not this time").await;
    browser.inspect("line-lost").await;
    browser.close().await;
}
