use harness::{ADMIN_TOKEN, eventually, pause};
use serde_json::json;

use super::{Browser, DEMO, DESKTOP};
use crate::{DEFAULTS, shop};

#[tokio::test]
async fn the_console_runs_a_sale_and_sums_the_instances() {
    let mut stack = crate::stack().await;
    let shop = stack.serve(&[DEMO, ("ROLE", "page,orders")]).await;
    let api = stack
        .serve(&[("ROLE", "admin,writer"), ("DEMO_URL", &shop.url), ("PEERS", &shop.admin_url)])
        .await;
    let browser = Browser::open(&stack).await;
    browser.device((1440, 810), "dark").await;
    browser.page.goto(&api.admin_url).await.unwrap();
    browser.fill("token", "wrong\u{e007}").await;
    browser.sees("#login-message", "wrong").await;
    browser.page.refresh().await.unwrap();
    browser.fill("token", &format!("{ADMIN_TOKEN}\u{e007}")).await;
    browser.press("#new").await;
    browser.fill("slug", "sneakers").await;
    browser.fill("title", "Sneakers\u{e007}").await;
    eventually("the new sale", async || api.admin_get("sales/sneakers").await.status == 200).await;
    browser.press("#restock button").await;
    browser.sees("#stock", "1,100").await;

    browser.press("#crowd").await;
    let accepting = async || !browser.text(".legend li").await.ends_with("accepted 0");
    eventually("the other instance's purchases to show", accepting).await;
    pause(12_000).await;
    browser.sees("#verdict", "Balanced").await;
    browser.sees("#instances", "2 of 2").await;
    browser.photograph("console").await;
    browser.press("#pause").await;
    browser.sees("#pause", "Resume").await;
    stack.server().daemon.kill();
    browser.sees("#breakers", "open on 2").await;
    browser.close().await;
}

#[tokio::test]
async fn the_console_lists_sales_past_the_first_page() {
    let (stack, api) = shop(1, DEFAULTS, &[]).await;
    let rows: String = (0..1000).map(|n| format!("before-{n},Sale,1.00,USD,1\n")).collect();
    let file = stack.folder.path().join("sales.csv");
    std::fs::write(&file, format!("slug,title,price,currency,stock\n{rows}")).unwrap();
    api.run(&["sale", "import", file.to_str().unwrap()]).await.ok();
    let browser = Browser::open(&stack).await;
    browser.page.goto(&format!("{}/#token={ADMIN_TOKEN}", api.admin_url)).await.unwrap();
    browser.sees("#verdict", "Balanced").await;
    assert_eq!(browser.text("#sale option:last-child").await, "s");
    browser.close().await;
}

#[tokio::test]
async fn the_console_creates_and_restocks_sizes_and_says_when_no_writer_runs() {
    let stack = crate::stack().await;
    let (api, browser) = tokio::join!(stack.serve(&[crate::NO_WRITER]), Browser::open(&stack));
    browser.device((1440, 900), "light").await;
    browser.page.goto(&format!("{}/#token={ADMIN_TOKEN}", api.admin_url)).await.unwrap();
    browser.sees("#verdict", "No sale yet").await;
    browser.press("#new").await;
    for (name, text) in [("slug", "s"), ("title", "Shoes"), ("variants", "41=20, 42=30\u{e007}")] {
        browser.fill(name, text).await;
    }
    browser.sees("#variants tbody td", "41").await;
    browser.press("#restock button").await;
    browser.sees("#variants", "120").await;
    api.order_variant("s", "a", Some("42"), 1, "k").await.is(202);
    browser.sees("#trouble", "Check that a writer").await;
    browser.photograph("console-sizes").await;
    browser.close().await;
}

#[tokio::test]
async fn the_console_creates_a_draw_shows_its_demand_and_sets_the_shops_look() {
    let (stack, api) = shop(1, DEFAULTS, &[]).await;
    let browser = Browser::open(&stack).await;
    browser.device(DESKTOP, "light").await;
    browser.page.goto(&format!("{}/#token={ADMIN_TOKEN}", api.admin_url)).await.unwrap();
    browser.press("#new").await;
    browser.fill("kind", "Draw").await;
    browser.evaluate("root.querySelector('[name=draw_at]').value = '2099-01-01T09:00'").await;
    for (name, text) in [("slug", "d"), ("title", "Shoes"), ("variants", "41=2, 42=3\u{e007}")] {
        browser.fill(name, text).await;
    }
    browser.sees("#variants tbody td", "41").await;
    assert_eq!(api.admin_get("sales/d").await.json["pay_within_seconds"], 86_400);
    api.order_variant("d", "ann", Some("42"), 1, "k").await.is(202);
    browser.sees("#variants tbody tr:last-child td:last-child", "1").await;

    browser.press("#open-shop").await;
    browser.focus("#shop [name=name]").await;
    browser.fill("links", "Terms = https://example.com/terms?a=b").await;
    browser.fill("name", "North & Pine\u{e007}").await;
    eventually("the shop's name", async || api.get("/").await.text.contains("North &amp; Pine"))
        .await;
    assert_eq!(
        api.admin_get("shop").await.json["links"],
        json!([{ "label": "Terms", "url": "https://example.com/terms?a=b" }])
    );
    browser.close().await;
}
