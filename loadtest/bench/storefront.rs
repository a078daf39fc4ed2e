//! The storefront in real browsers: how evenly it opens, and the README's pictures.

use std::time::Duration;

use chrono::Utc;
use harness::{ADMIN_TOKEN, Browser, Edge, pause};
use local_servers::{Topology, free_port};
use serde_json::json;

use crate::shop::{Shop, stack};

const BROWSERS: usize = 10;

pub async fn opening() {
    let Shop { api, stack } = &Shop::start(&[("DEMO_URL", "http://127.0.0.1:1")]).await;
    let (edge, mut browsers) = (Edge::start(api).await, Vec::new());
    api.create("s", 10, json!({ "opens_at": Utc::now() + Duration::from_secs(3600) })).await;
    let watch = "void new MutationObserver(() => { if (buy.ariaDisabled === 'false') window.litAt ??= Date.now(); }).observe(buy, { attributes: true })";
    for _ in 0..BROWSERS {
        let browser = Browser::open(stack).await;
        browser.visit(&edge.api, "/sales/s").await;
        browser.evaluate(watch).await;
        browsers.push(browser);
    }
    let opens_at = Utc::now() + Duration::from_secs(20);
    api.edit("s", json!({ "opens_at": opens_at })).await.is(200);
    pause(22_000).await;
    let bytes = "performance.getEntries().filter(({ name }) => !name.includes('/api/')).slice(0, 12).reduce((sum, one) => sum + (one.initiatorType === 'fetch' && !one.name.endsWith('json') ? 0 : one.transferSize ?? 0), 0)";
    println!("a first visit: {} bytes", browsers[0].evaluate(bytes).await);
    let mut delays = Vec::new();
    for browser in browsers {
        delays
            .push(browser.evaluate("litAt").await.as_i64().unwrap() - opens_at.timestamp_millis());
        browser.close().await;
    }
    delays.sort();
    println!(
        "Buy lit up in {BROWSERS} browsers behind the edge, so many ms after the opening: {delays:?}"
    );
}

/// Writes docs/images/storefront.png and console.png.
pub async fn pictures() {
    let listen = format!("127.0.0.1:{}", free_port());
    let url = format!("http://{listen}");
    let mut shop =
        Shop::on(stack(Topology::Standalone).await, &[("LISTEN", &listen), ("DEMO_URL", &url)])
            .await;
    shop.api.api.url = url;
    let Shop { api, stack } = &shop;
    api.run(&["shop", "edit", "--name", "Example Shop", "--accent-color", "#3d35c4"]).await.ok();
    for (n, size) in ["38", "38", "40", "41", "41", "42", "42", "42", "43"].into_iter().enumerate()
    {
        api.order_variant("demo-sizes", &format!("b{n}"), Some(size), 1, "k").await.is(202);
    }
    let mut browser = Browser::open(stack).await;
    browser.photographs = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs/images").into();
    browser.device((1280, 720), "light").await;
    browser.visit(api, "/sales/demo-sizes").await;
    browser.choose("42").await;
    browser.evaluate("root.activeElement.blur()").await;
    browser.sees("#variants .gone", "38").await;
    browser.photograph("storefront").await;

    browser.device((1440, 900), "dark").await;
    browser.page.goto(&format!("{}/#token={ADMIN_TOKEN}", api.admin_url)).await.unwrap();
    api.create(
        "rush",
        500_000,
        json!({ "rehearsal": true, "title": "A rush of buyers, sent by wrk" }),
    )
    .await;
    browser.page.goto(&format!("{}/#sale=rush", api.admin_url)).await.unwrap();
    browser.page.refresh().await.unwrap();
    let requests = crate::wrk::Requests::purchases("rush", "");
    let rush = async {
        for _ in 0..5 {
            crate::wrk::LOAD.send(&api.url, &requests).await;
        }
    };
    let photograph = async {
        pause(3_500).await;
        browser.photograph("console").await;
    };
    tokio::join!(rush, photograph);
    browser.close().await;
}
