//! The storefront and the console in a headless Chromium. Screenshots go to target/tmp.

use fantoccini::{Client, ClientBuilder, Locator};
use harness::{ADMIN_TOKEN, Answer, Api, Nginx, Stack, eventually, pause};
use hyper_util::client::legacy::connect::HttpConnector;
use local_servers::{Daemon, Flow, Proxy, free_port};
use serde_json::{Value, json};

use crate::shop::example_shop;
use crate::{DEFAULTS, in_seconds, shop};

struct Browser {
    page: Client,
    driver: Api,
    _daemon: Daemon,
}

impl Browser {
    async fn open(stack: &Stack) -> Self {
        let port = free_port();
        let driver = Api::new(format!("http://127.0.0.1:{port}"), String::new());
        let mut daemon = Daemon::new(
            ["chromedriver", &format!("--port={port}")],
            stack.folder.path().join(format!("{port}.log")),
        );
        daemon.start(async || driver.get("/status").await.status == 200).await.unwrap();
        // On a pipe, the browser ends with its driver.
        let arguments = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--hide-scrollbars",
            "--remote-debugging-pipe",
        ];
        let wanted = json!({ "goog:chromeOptions": { "args": arguments }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let page = builder
            .capabilities(wanted.as_object().unwrap().clone())
            .connect(&driver.url)
            .await
            .unwrap();
        Self { page, driver, _daemon: daemon }
    }

    async fn ask_driver(&self, path: &str, body: Value) -> Value {
        let path = format!("/session/{}/{path}", self.page.session_id().await.unwrap().unwrap());
        Answer::to(self.driver.request(reqwest::Method::POST, &path).json(&body)).await.is(200).json
            ["value"]
            .take()
    }

    async fn devtools(&self, command: &str, parameters: Value) {
        self.ask_driver("goog/cdp/execute", json!({ "cmd": command, "params": parameters })).await;
    }

    async fn device(&self, width: u32, height: u32, scheme: &str) {
        let size = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500 });
        self.devtools("Emulation.setDeviceMetricsOverride", size).await;
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        )
        .await;
    }

    async fn text(&self, selector: &str) -> String {
        let text = self
            .page
            .execute(
                "return document.querySelector(arguments[0])?.innerText",
                vec![selector.into()],
            )
            .await;
        text.unwrap_or_default().as_str().unwrap_or_default().into()
    }

    async fn sees(&self, selector: &str, text: &str) {
        let shown = async || self.text(selector).await.contains(text).then_some(());
        if local_servers::until(text, shown).await.is_err() {
            panic!("{selector} does not show {text:?} in: {}", self.text("body").await);
        }
    }

    async fn fill(&self, name: &str, text: &str) {
        let field = self.page.find(Locator::Css(&format!("[name={name}]"))).await.unwrap();
        field.send_keys(text).await.unwrap();
    }

    /// With the keyboard.
    async fn press(&self, selector: &str) {
        let press = async || {
            self.page
                .find(Locator::Css(&format!("{selector}:enabled")))
                .await?
                .send_keys("\u{e007}")
                .await
        };
        eventually(&format!("{selector} to be pressed"), async || press().await.is_ok()).await;
    }

    async fn photograph(&self, name: &str) {
        let fits = self
            .page
            .execute("return document.documentElement.scrollWidth <= innerWidth", vec![])
            .await;
        assert_eq!(fits.unwrap(), true, "{name} scrolls sideways");
        std::fs::write(
            format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR")),
            self.page.screenshot().await.unwrap(),
        )
        .unwrap();
    }

    /// A refused request is no fault of the page, but a script error or a blocked resource is.
    async fn close(self) {
        let log = self.ask_driver("se/log", json!({ "type": "browser" })).await;
        assert!(log.as_array().unwrap().iter().all(|line| line["source"] == "network"), "{log}");
        self.page.close().await.unwrap();
    }
}

const DEMO: (&str, &str) = ("DEMO_URL", "http://127.0.0.1:1");

#[tokio::test]
async fn from_countdown_to_paid_and_a_cancelled_unit_goes_to_the_next_buyer() {
    let sale = json!({
        "title": "The Mystery Box, second edition",
        "description": "Each is numbered, and no two alike inside. When they are gone, they are gone.",
        "list_price_minor": 4900,
        "opens_at": in_seconds(3600),
    });
    let (stack, api) = shop(1, sale, &[DEMO]).await;
    let edge = Nginx::edge(&api).await;
    let (first, second) = tokio::join!(Browser::open(&stack), Browser::open(&stack));
    let five_minutes_fast = "{ const now = Date.now; Date.now = () => now() + 300000; }";
    first
        .devtools("Page.addScriptToEvaluateOnNewDocument", json!({ "source": five_minutes_fast }))
        .await;
    first.device(1280, 760, "light").await;
    second.device(390, 844, "dark").await;
    for browser in [&first, &second] {
        browser.page.goto(&format!("{}/sales/s", edge.api.url)).await.unwrap();
        browser.sees("#countdown", "59:").await;
    }
    first.photograph("countdown").await;
    let opens_at = in_seconds(10);
    api.edit("s", json!({ "opens_at": opens_at })).await.is(200);
    first.sees("#countdown", "00:0").await;
    first.sees("#buy", "Buy now").await;
    assert!(chrono::Utc::now() >= opens_at);

    first.press("#buy").await;
    first.sees("#orders", "Pay within 1").await;
    first.photograph("reserved").await;
    second.sees("#message", "Every unit is reserved").await;
    second.photograph("phone").await;
    first.page.refresh().await.unwrap();
    first.press(".cancel").await;
    first.sees("#orders", "Cancelled").await;
    second.press("#buy").await;
    second.press(".pay").await;
    second.sees("#orders", "Paid").await;
    first.sees("#buy", "Sold out").await;
    assert_eq!(api.books("s").await, [0, 0, 0, 1]);
    first.page.goto(&edge.api.url).await.unwrap();
    first.sees(".cards", "$19.99").await;
    first.photograph("front").await;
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
async fn the_guides_example_shop_signs_in_and_takes_the_payment() {
    let port = free_port();
    let [login, checkout] =
        ["login", "checkout"].map(|path| format!("http://127.0.0.1:{port}/{path}"));
    let (stack, api) =
        shop(1, DEFAULTS, &[("LOGIN_URL", &login), ("CHECKOUT_URL", &checkout)]).await;
    let (shop, browser) =
        (example_shop(&stack, &api, port, "unused").await, Browser::open(&stack).await);
    browser.page.goto(&format!("{}/sales/s", api.url)).await.unwrap();
    for label in ["Sign in to buy", "Buy now"] {
        eventually(label, async || browser.text("#buy:enabled").await == label).await;
        browser.press("#buy").await;
    }
    browser.press(".pay").await;
    browser.sees("#orders", "Paid").await;
    assert!(shop.log().contains("authorise 1999 USD") && shop.log().contains("capture payment-"));
    assert_eq!(stack.rows("s").await[0].buyer, "customer-1");
    browser.close().await;
}

#[tokio::test]
async fn the_console_runs_a_sale_and_sums_the_instances() {
    let mut stack = crate::stack().await;
    let shop = stack.serve(&[DEMO, ("ROLE", "page,orders")]).await;
    let api = stack
        .serve(&[("ROLE", "admin,writer"), ("DEMO_URL", &shop.url), ("PEERS", &shop.admin_url)])
        .await;
    let browser = Browser::open(&stack).await;
    browser.device(1440, 810, "dark").await;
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
async fn a_size_is_chosen_before_the_opening_and_one_that_sells_out_offers_the_rest() {
    let sizes = [(40, 0), (41, 1), (42, 5), (43, 5), (44, 2)].map(|(size, stock)| json!({ "id": size.to_string(), "label": format!("EU {size}"), "stock": stock }));
    let sale = json!({ "title": "Runner One", "variants": sizes, "opens_at": in_seconds(3600) });
    let (stack, api) = shop(0, sale, &[DEMO]).await;
    let browser = Browser::open(&stack).await;
    let choose = async |size: &str| {
        let input = browser.page.find(Locator::Css(&format!("#variants [value='{size}']"))).await;
        input.unwrap().click().await.unwrap();
    };
    browser.device(390, 844, "light").await;
    browser.page.goto(&format!("{}/sales/s", api.url)).await.unwrap();
    browser.sees("#variants .gone", "EU 40").await;
    choose("41").await;
    browser.page.refresh().await.unwrap();
    browser.sees("#variants :checked + span", "EU 41").await;

    api.edit("s", json!({ "opens_at": in_seconds(-1) })).await.is(200);
    browser.sees("#buy", "Buy now").await;
    api.order_variant("s", "quicker", Some("41"), 1, "k").await.is(202);
    browser.sees("#message", "EU 41 has sold out. Still available: EU 42, EU 43, EU 44.").await;
    browser.photograph("sizes-phone").await;
    api.admin_post("sales/s/variants", json!({ "id": "45", "label": "<b>45</b>", "stock": 1 }))
        .await
        .is(201);
    browser.sees("#message", "EU 44, <b>45</b>.").await;
    choose("42").await;
    browser.press("#buy").await;
    browser.sees("#orders", "EU 42 · Quantity 1").await;
    browser.device(1280, 800, "dark").await;
    browser.photograph("sizes").await;
    assert_eq!(stack.written("s", 2).await[0].variant.as_deref(), Some("42"));
    browser.close().await;
}

#[tokio::test]
async fn the_console_creates_and_restocks_sizes_and_says_when_no_writer_runs() {
    let stack = crate::stack().await;
    let (api, browser) = tokio::join!(stack.serve(&[crate::NO_WRITER]), Browser::open(&stack));
    browser.device(1440, 900, "light").await;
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
