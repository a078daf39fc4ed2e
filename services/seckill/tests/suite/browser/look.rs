//! The shop's own look and language.

use harness::{Answer, Instance, eventually};
use serde_json::{Value, json};

use super::{Browser, DEMO, DESKTOP, PHONE};
use crate::{DEFAULTS, in_seconds, shop, sizes};

async fn put_shop(api: &Instance, shop: Value) -> Answer {
    Answer::to(api.as_admin(reqwest::Method::PUT, "/admin/shop").json(&shop)).await
}

async fn page_has(api: &Instance, text: &str) {
    eventually(text, async || api.get("/sales/s").await.text.contains(text)).await;
}

#[tokio::test]
async fn hostile_text_in_every_field_stays_text() {
    const HOSTILE: &str =
        r#""'></title></script></style><img src=x class=evil onerror=alert(1)>$&"#;
    let (stack, api) = shop(1, DEFAULTS, &[DEMO]).await;
    let url = format!("{}/{HOSTILE}", api.url);
    let names = domain::language::BUILT_IN["en"].keys();
    let messages: domain::JsonObject = names.map(|name| (name.clone(), HOSTILE.into())).collect();
    let look = json!({ "name": HOSTILE, "logo_url": url, "url": url, "links": [{ "label": HOSTILE, "url": url }], "messages": { "en": messages } });
    put_shop(&api, look).await.is(200);
    let description = format!(
        "{HOSTILE}\n\n<script class=evil>alert(1)</script>\n\n[a](javascript:alert(1)) [b](<JaVa&#9;script:alert(1)>) ![c](data:text/html,x) <vbscript:x>\n\n```\"><i class=evil>\n```\n[ok](https://example.com \"{HOSTILE}\") **bold**"
    );
    let sale = json!({ "title": HOSTILE, "description": description, "image_url": url, "image_alt": HOSTILE, "images": [{ "url": url, "alt": HOSTILE }],
        "early_group": HOSTILE, "early_opens_at": in_seconds(-60), "variants": [{ "id": "<i class=evil>", "label": HOSTILE, "stock": 1 }] });
    api.create("hostile", 0, sale).await;
    page_has(&api, "onerror").await;
    let browser = Browser::open(&stack).await;
    for path in ["/", "/sales/missing", "/sales/hostile"] {
        browser.visit(&api, path).await;
        browser.sees("h1", HOSTILE).await;
        browser.sees("footer", HOSTILE).await;
        assert_eq!(browser.evaluate("root.querySelector('.evil, [onerror]')").await, Value::Null);
    }
    browser.choose("<i class=evil>").await;
    browser.press("#buy").await;
    browser.sees("#orders h2", HOSTILE).await;
    browser.sees("#description", "<script class=evil>alert(1)</script>").await;
    browser.sees("#description strong", "bold").await;
    let found = "[...root.querySelectorAll('.evil, [onerror], #description a:not([href^=https])')].map((node) => node.outerHTML)";
    assert_eq!(browser.evaluate(found).await, json!([]));
    assert_eq!(
        browser.evaluate("JSON.parse(root.querySelector('[type$=\"ld+json\"]').text).name").await,
        HOSTILE
    );
    browser.close().await;
}

#[tokio::test]
async fn a_first_visit_is_small_and_nothing_on_it_moves() {
    let mut sale = sizes(&[1, 0, 5, 5]);
    (sale["description"], sale["list_price_minor"], sale["per_buyer_limit"]) =
        ("## Care\nWash it **cold**.".into(), 4900.into(), 2.into());
    let (stack, api) = shop(0, sale, &[DEMO]).await;
    let parcel =
        api.get("/").await.text.split('"').find(|part| part.contains("parcel")).unwrap().to_owned();
    let photo = json!({ "url": format!("{}{parcel}", api.url), "alt": "A parcel" });
    api.create("soon", 5, json!({ "opens_at": in_seconds(200_000), "images": [photo, photo, photo], "language": "zh-CN", "title": "עולם" })).await;
    put_shop(&api, json!({ "name": "North & Pine", "accent_color": "#fd0", "links": [{ "label": "Terms", "url": "https://example.com" }] })).await.is(200);
    page_has(&api, "Pine").await;
    let browser = Browser::open(&stack).await;
    browser.before_each_page("window.shifted = 0; new PerformanceObserver((list) => list.getEntries().forEach(({ value }) => (shifted += value))).observe({ type: 'layout-shift', buffered: true });").await;
    browser.devtools("Network.enable", json!({})).await;
    browser.devtools("Network.setCacheDisabled", json!({ "cacheDisabled": true })).await;
    browser.devtools("Network.emulateNetworkConditions", json!({ "offline": false, "latency": 100, "downloadThroughput": -1, "uploadThroughput": -1 })).await;
    for (screen, scheme) in [(PHONE, "light"), (DESKTOP, "dark")] {
        browser.device(screen, scheme).await;
        for (name, path) in [("front", "/"), ("open", "/sales/s"), ("soon", "/sales/soon")] {
            browser.visit(&api, path).await;
            browser.until("document.body.matches('.ready')").await;
            let bytes = browser.evaluate("performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)").await;
            assert!((10_000..40_000).contains(&bytes.as_i64().unwrap()), "{bytes}");
            browser.inspect(&format!("look-{name}-{scheme}")).await;
            assert_eq!(browser.evaluate("shifted").await, 0, "{path}");
        }
    }
    assert_eq!(
        browser.evaluate("getComputedStyle(root.querySelector('h1')).direction").await,
        "rtl"
    );
    browser.sees("#buy", "尚未开售").await;
    browser.close().await;
}

#[tokio::test]
async fn a_shop_replaces_messages_and_brings_a_language_from_the_command_line() {
    let (stack, api) = shop(1234, json!({ "currency": "EUR" }), &[DEMO]).await;
    let other = stack.serve(&[DEMO]).await;
    let browser = Browser::open(&stack).await;
    let file = stack.folder.path().join("polish.json");
    let polish = json!({ "buy": "Kup teraz", "left": { "one": "{count} sztuka", "few": "{count} sztuki", "other": "{count} sztuk" } });
    std::fs::write(&file, format!("\u{feff}{polish}")).unwrap();
    api.run(&[
        "shop",
        "edit",
        "--language",
        "pl-PL",
        "--messages",
        &format!("pl={}", file.display()),
    ])
    .await
    .ok();
    assert!(
        api.run(&[
            "shop",
            "edit",
            "--name",
            "Sklep",
            "--link",
            "Regulamin=https://example.com/?a=b"
        ])
        .await
        .ok()
        .contains("pl-PL")
    );
    assert!(api.run(&["shop", "messages", "es"]).await.ok().contains("Comprar ahora"));
    for instance in [&api, &other] {
        page_has(instance, "Sklep").await;
    }
    assert_eq!(api.get("/sales/s").await.text, other.get("/sales/s").await.text);
    browser.visit(&other, "/sales/s").await;
    for (part, text) in [
        ("#buy", "Kup teraz"),
        ("#left", "1234 sztuki"),
        ("#price", "19,99\u{a0}€"),
        ("#limit", "per buyer"),
    ] {
        browser.sees(part, text).await;
    }
    api.edit("s", json!({ "language": "he" })).await.is(200);
    page_has(&api, r#"<html lang="he" dir="rtl">"#).await;
    page_has(&api, r#"<body lang="en" dir="ltr">"#).await;
    browser.close().await;

    for (wrong, field) in [
        (json!({ "accent_color": "red;}" }), "accent_color"),
        (json!({ "language": "German" }), "language"),
        (json!({ "logo_url": "javascript:alert(1)" }), "logo_url"),
        (json!({ "links": [{ "label": "a", "url": "javascript:alert(1)" }] }), "links[0].url"),
        (json!({ "messages": { "en": { "bye": "a" } } }), "messages.en.bye"),
        (json!({ "messages": { "en": { "buy": "{price}" } } }), "messages.en.buy"),
        (json!({ "messages": { "en": { "left": { "one": "a" } } } }), "messages.en.left"),
        (json!({ "colour": "#fff" }), "colour"),
    ] {
        assert_eq!(
            put_shop(&api, wrong).await.refused(422, "invalid_request").field("field"),
            field
        );
    }
}

#[tokio::test]
async fn a_shared_link_and_a_calendar_have_the_photo_the_price_and_the_date() {
    let sale = json!({ "title": "Tea; green, loose", "description": "*First*\nflush", "opens_at": "2099-03-01T09:00:00Z" });
    let (_stack, api) = shop(1, sale, &[]).await;
    api.run(&[
        "sale",
        "edit",
        "s",
        "--images",
        "https://example.com/a.jpg A tin",
        "--images",
        "https://example.com/b.jpg",
    ])
    .await
    .ok();
    api.run(&["shop", "edit", "--url", "https://drops.example.com/"]).await.ok();
    for text in [
        r#"og:url" content="https://drops.example.com/sales/s""#,
        r#"og:image" content="https://example.com/a.jpg""#,
        "19.99 USD · 2099-03-01 09:00 UTC · First flush",
        r#"a.jpg" alt="A tin""#,
        r#"b.jpg" alt="Tea; green, loose""#,
        "<em>First</em><br />",
    ] {
        page_has(&api, text).await;
    }
    let calendar = api.get("/sales/s/calendar.ics").await.is(200).text;
    for line in [
        "DTSTART:20990301T090000Z",
        r"SUMMARY:Tea\; green\, loose",
        "URL:https://drops.example.com/sales/s",
    ] {
        assert!(calendar.lines().any(|one| one == line), "{calendar}");
    }
}
