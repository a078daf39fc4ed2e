//! A buyer knows who they are, and can always get back to their order.

use harness::{Instance, JWT_SECRET, Stack, sign, token};
use local_servers::{Daemon, free_port};
use serde_json::{Value, json};

use super::{Browser, DEMO, DESKTOP, PHONE};
use crate::shop::example_shop;
use crate::{DEFAULTS, in_seconds, shop, sizes};

/// A sale `s` with sizes, which has not opened, beside the guide's example shop.
async fn with_example_shop(language: &str) -> (Stack, Instance, Daemon, String) {
    let port = free_port();
    let origin = format!("http://127.0.0.1:{port}");
    let [login, checkout] = ["login", "checkout"].map(|path| format!("{origin}/{path}"));
    let mut sale = sizes(&[2, 2, 0]);
    (sale["opens_at"], sale["language"]) = (json!(in_seconds(3600)), language.into());
    if language == "ar" {
        (sale["title"], sale["description"]) =
            ("حذاء الجري الأول".into(), "إصدار **محدود** من مئة زوج.".into());
    }
    let (stack, api) = shop(
        0,
        sale,
        &[("LOGIN_URL", &login), ("CHECKOUT_URL", &checkout), ("ALLOWED_ORIGINS", &origin)],
    )
    .await;
    let example = example_shop(&stack, &api, port, "unused").await;
    (stack, api, example, origin)
}

/// Signs in early, picks a size, buys, checks out, and comes back in another tab.
async fn journey(language: &str, screen: (u32, u32), is_embedded: bool) {
    let (stack, api, example, origin) = with_example_shop(language).await;
    api.as_admin(reqwest::Method::PUT, "/admin/shop")
        .json(&json!({ "accent_color": "#0a5c36" }))
        .send()
        .await
        .unwrap();
    let page =
        if is_embedded { format!("{origin}/products/s") } else { format!("{}/sales/s", api.url) };
    let browser = Browser::open(&stack).await;
    browser.device(screen, "light").await;
    browser.page.goto(&page).await.unwrap();
    browser.choose("1").await;
    browser.press("#sign-in").await;
    browser.sees("#buyer", "customer-1").await;
    browser.inspect(&format!("journey-{language}-early")).await;
    assert_eq!(
        browser
            .evaluate("getComputedStyle(root.getElementById('buy')).getPropertyValue('--accent')")
            .await,
        "#0a5c36"
    );
    api.edit("s", json!({ "opens_at": in_seconds(-1) })).await.is(200);
    browser.press("#buy").await;
    browser.focus(".pay").await;
    browser.inspect(&format!("journey-{language}-won")).await;
    browser.press(".pay").await;
    browser.until("root.querySelector('#orders .paid') !== null").await;
    assert_eq!(browser.page.current_url().await.unwrap().as_str(), page);
    assert!(
        example.log().contains("authorise 1999 USD") && example.log().contains("capture payment-")
    );
    let row = stack.rows("s").await.remove(0);
    assert_eq!((&*row.buyer, row.variant.as_deref()), ("customer-1", Some("1")));
    let direction =
        browser.evaluate("getComputedStyle(root.getElementById('box')).direction").await;
    assert_eq!(direction, if language == "ar" { "rtl" } else { "ltr" });

    browser
        .page
        .switch_to_window(browser.page.new_window(true).await.unwrap().handle)
        .await
        .unwrap();
    browser.page.goto(&page).await.unwrap();
    browser.until("root.querySelector('#orders .paid') !== null").await;
    browser.press("#sign-out").await;
    browser.until("root.querySelector('#orders li') === null").await;
    browser.close().await;
}

#[tokio::test]
async fn the_whole_journey_on_a_desktop() {
    journey("en", DESKTOP, false).await;
}

#[tokio::test]
async fn the_whole_journey_on_a_phone_in_arabic() {
    journey("ar", PHONE, false).await;
}

#[tokio::test]
async fn the_whole_journey_in_the_buy_box_on_a_shops_own_page() {
    journey("de", PHONE, true).await;
}

#[tokio::test]
async fn a_token_that_expires_or_is_refused_leads_back_to_the_order() {
    let (stack, api, _example, _) = with_example_shop("en").await;
    let browser = Browser::open(&stack).await;
    let store = async |claims: Value, secret| {
        browser
            .evaluate(&format!(
                "localStorage.setItem('seckill:token', '\"{}\"')",
                sign(&claims, secret)
            ))
            .await;
        browser.page.refresh().await.unwrap();
    };
    let until = |seconds| json!({ "sub": "customer-1", "exp": in_seconds(seconds).timestamp() });
    browser.visit(&api, "/sales/s").await;
    store(until(600), JWT_SECRET).await;
    browser.sees("#buyer", "ends before the opening").await;
    api.edit("s", json!({ "opens_at": in_seconds(-1) })).await.is(200);
    api.order_variant("s", "customer-1", Some("0"), 1, "k").await.is(202);
    api.admin_post("sales/s/close", json!({})).await.is(200);
    for (claims, secret) in
        [(until(-60), JWT_SECRET), (until(600), "a-secret-that-the-shop-has-since-replaced")]
    {
        store(claims, secret).await;
        browser.sees("#buyer", "Your sign-in has ended").await;
        browser.press("#sign-in").await;
        browser.sees("#orders", "Pay within").await;
    }
    browser.close().await;
}

#[tokio::test]
async fn a_token_in_a_link_counts_only_once_the_visitor_agrees() {
    let (stack, api) = shop(5, DEFAULTS, &[DEMO]).await;
    let browser = Browser::open(&stack).await;
    browser.device(PHONE, "dark").await;
    browser.visit_as(&api, "ann").await;
    browser.visit(&api, &format!("/sales/s#token={}", token("mallory"))).await;
    browser.sees("#buyer", "would sign you in as mallory").await;
    browser.inspect("link-asks").await;
    browser.press("#buy").await;
    browser.press("#sign-out").await;
    browser.sees("#buyer", "Signed in as ann").await;
    assert_eq!(api.books("s").await[0], 5);
    browser.press("#buy").await;
    assert_eq!(stack.written("s", 1).await[0].buyer, "ann");
    browser.close().await;
}

#[tokio::test]
async fn a_member_of_the_early_group_gets_the_button_early() {
    let sale = json!({ "opens_at": in_seconds(3600), "early_group": "club", "early_opens_at": in_seconds(-1) });
    let (stack, api) = shop(5, sale, &[]).await;
    let browser = Browser::open(&stack).await;
    browser.visit_as(&api, "ann").await;
    browser.sees("#message", "Early access").await;
    assert_eq!(browser.text("#buy").await, "Not open yet");
    let member = sign(
        &json!({ "sub": "李雷", "groups": ["club"], "exp": in_seconds(600).timestamp() }),
        JWT_SECRET,
    );
    browser.visit(&api, &format!("/sales/s#token={member}")).await;
    browser.sees("#buyer", "李雷").await;
    browser.press("#sign-in").await;
    browser.press("#buy").await;
    browser.sees("#orders", "Pay within").await;
    browser.close().await;
}
