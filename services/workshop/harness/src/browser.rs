//! A headless Chromium. Photographs go to target/tmp.

use std::path::PathBuf;
use std::sync::LazyLock;

use fantoccini::{Client, ClientBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use local_servers::{Daemon, free_port};
use serde_json::{Value, json};

use crate::{Answer, Api, Stack, eventually, token};

pub const PHONE: (u32, u32) = (390, 780);
pub const DESKTOP: (u32, u32) = (1280, 860);

/// The axe accessibility checker, from the Python package that `scripts/test` installs.
static AXE: LazyLock<String> = LazyLock::new(|| {
    let print = "import importlib.resources as r; print(r.files('axe_playwright_python').joinpath('axe.min.js').read_text('utf-8'))";
    let output =
        std::process::Command::new("python3").args(["-X", "utf8", "-c", print]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
});

pub struct Browser {
    pub page: Client,
    /// The folder that photographs go to.
    pub photographs: PathBuf,
    driver: Api,
    _daemon: Daemon,
}

impl Browser {
    pub async fn open(stack: &Stack) -> Self {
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
        let photographs = std::env::current_exe().unwrap().ancestors().nth(3).unwrap().join("tmp");
        Self { page, photographs, driver, _daemon: daemon }
    }

    async fn ask_driver(&self, path: &str, body: Value) -> Value {
        let path = format!("/session/{}/{path}", self.page.session_id().await.unwrap().unwrap());
        Answer::to(self.driver.request(reqwest::Method::POST, &path).json(&body)).await.is(200).json
            ["value"]
            .take()
    }

    pub async fn devtools(&self, command: &str, parameters: Value) {
        self.ask_driver("goog/cdp/execute", json!({ "cmd": command, "params": parameters })).await;
    }

    pub async fn device(&self, (width, height): (u32, u32), scheme: &str) {
        let size = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500 });
        self.devtools("Emulation.setDeviceMetricsOverride", size).await;
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        )
        .await;
    }

    pub async fn before_each_page(&self, source: &str) {
        self.devtools("Page.addScriptToEvaluateOnNewDocument", json!({ "source": source })).await;
    }

    pub async fn visit(&self, api: &Api, path: &str) {
        self.page.goto(&format!("{}{path}", api.url)).await.unwrap();
    }

    /// Opens the sale `s`, signed in.
    pub async fn visit_as(&self, api: &Api, buyer: &str) {
        self.visit(api, &format!("/sales/s#token={}", token(buyer))).await;
        self.sees("#buyer", "Is that you?").await;
        self.press("#sign-in").await;
        self.sees("#buyer", &format!("Signed in as {buyer}")).await;
    }

    /// `root` is the page, or the buy box that it embeds.
    pub async fn evaluate(&self, expression: &str) -> Value {
        let script = format!(
            "const root = document.querySelector('seckill-buy-box')?.shadowRoot ?? document; return {expression}"
        );
        self.page.execute(&script, vec![]).await.unwrap_or_default()
    }

    pub async fn text(&self, selector: &str) -> String {
        self.evaluate(&format!("root.querySelector({selector:?})?.innerText"))
            .await
            .as_str()
            .unwrap_or_default()
            .into()
    }

    pub async fn sees(&self, selector: &str, text: &str) {
        let shown = async || self.text(selector).await.contains(text).then_some(());
        if local_servers::until(text, shown).await.is_err() {
            panic!("{selector} does not show {text:?} in: {}", self.text("body, #box").await);
        }
    }

    pub async fn fill(&self, within: &str, name: &str, text: &str) {
        self.focus(&format!("{within} [name={name}]")).await;
        self.page.active_element().await.unwrap().send_keys(text).await.unwrap();
    }

    /// With the keyboard.
    pub async fn press(&self, selector: &str) {
        self.focus(&format!("{selector}:not([aria-disabled=true])")).await;
        self.type_key("\u{e007}").await;
    }

    pub async fn focus(&self, selector: &str) {
        let focus = format!(
            "(root.querySelector({selector:?})?.focus(), root.activeElement?.matches({selector:?}))"
        );
        if local_servers::until(selector, async || {
            self.evaluate(&focus).await.as_bool().filter(|has| *has)
        })
        .await
        .is_err()
        {
            panic!("{selector} can't be reached in: {}", self.text("main, #box").await);
        }
    }

    pub async fn type_key(&self, key: &str) {
        let actions = ["keyDown", "keyUp"].map(|action| json!({ "type": action, "value": key }));
        self.ask_driver(
            "actions",
            json!({ "actions": [{ "type": "key", "id": "keys", "actions": actions }] }),
        )
        .await;
    }

    pub async fn choose(&self, size: &str) {
        self.focus(&format!("#variants [value='{size}']")).await;
        self.type_key(" ").await;
    }

    pub async fn until(&self, expression: &str) {
        eventually(expression, async || self.evaluate(expression).await == true).await;
    }

    /// A photograph, of a page in which axe finds nothing.
    pub async fn inspect(&self, name: &str) {
        self.photograph(name).await;
        let run = "axe.run({ rules: { 'target-size': { enabled: true } } }).then((found) => arguments[0](found.violations.map((one) => [one.id, one.nodes.map((node) => node.html + node.failureSummary)])))";
        assert_eq!(
            self.page.execute_async(&format!("{};{run}", *AXE), vec![]).await.unwrap(),
            json!([]),
            "in {name}"
        );
    }

    pub async fn photograph(&self, name: &str) {
        let fits = self
            .page
            .execute("return document.documentElement.scrollWidth <= innerWidth", vec![])
            .await;
        assert_eq!(fits.unwrap(), true, "{name} scrolls sideways");
        std::fs::write(
            self.photographs.join(format!("{name}.png")),
            self.page.screenshot().await.unwrap(),
        )
        .unwrap();
    }

    /// A refused request is no fault of the page, but a script error or a blocked resource is.
    pub async fn close(self) {
        let log = self.ask_driver("se/log", json!({ "type": "browser" })).await;
        assert!(log.as_array().unwrap().iter().all(|line| line["source"] == "network"), "{log}");
        self.page.close().await.unwrap();
    }
}
