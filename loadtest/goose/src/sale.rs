use std::collections::HashMap;
use std::env::var;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

/// What the buyers were told.
#[derive(Default)]
pub struct History {
    /// Each order's last known status, by ID.
    pub orders: HashMap<String, String>,
    pub refused: u64,
    pub retried: u64,
    pub problems: Vec<String>,
}

pub struct Sale {
    pub slug: String,
    pub shop: String,
    pub admin: String,
    pub admin_token: String,
    /// Empty for a sale without variants.
    sizes: Vec<String>,
    key: EncodingKey,
    history: Mutex<History>,
}

impl Sale {
    /// With `sizes`, each of them has the stock.
    pub async fn create(
        name: &str,
        stock: u64,
        sizes: usize,
        draw_at: Option<DateTime<Utc>>,
    ) -> Result<Self> {
        let setting = |name| var(name).with_context(|| format!("set {name}, or use scripts/load"));
        let sale = Self {
            slug: format!("goose-{name}-{:x}", fastrand::u32(..)),
            shop: setting("SECKILL_URL")?,
            admin: setting("SECKILL_ADMIN_URL")?,
            admin_token: setting("SECKILL_ADMIN_TOKEN")?,
            sizes: (36..).take(sizes).map(|size| size.to_string()).collect(),
            key: EncodingKey::from_secret(setting("SECKILL_JWT_SECRET")?.as_bytes())?,
            history: Mutex::default(),
        };
        let mut draft = json!({
            "slug": sale.slug, "title": format!("goose {name}"), "price_minor": 1999, "currency": "USD",
            "stock": stock, "pay_within_seconds": 86_400, "draw_at": draw_at, "rehearsal": true,
        });
        if sizes > 0 {
            draft["variants"] =
                sale.sizes.iter().map(|id| json!({ "id": id, "stock": stock })).collect();
            draft["stock"].take();
        }
        sale.call(Method::POST, "", draft).await?;
        // By then every instance knows the sale.
        sleep(Duration::from_secs(1)).await;
        Ok(sale)
    }

    /// The first sizes are wanted most.
    pub fn choose_size(&self) -> Option<&String> {
        self.sizes.get((fastrand::f64().powi(2) * self.sizes.len() as f64) as usize)
    }

    pub fn new_token(&self) -> String {
        let claims = json!({ "sub": format!("buyer-{}", fastrand::u64(..)), "exp": get_current_timestamp() + 3600 });
        jsonwebtoken::encode(&Header::default(), &claims, &self.key)
            .expect("the key suits the algorithm")
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().expect("no user panics with the history")
    }

    async fn call(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        let request =
            reqwest::Client::new().request(method, format!("{}/admin/sales{path}", self.admin));
        Ok(request
            .bearer_auth(&self.admin_token)
            .json(&body)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await?)
    }

    async fn read(&self, what: &str) -> Result<Value> {
        self.call(Method::GET, &format!("/{}/{what}", self.slug), Value::Null).await
    }

    pub async fn check(&self) -> Result<()> {
        for _ in 0..60 {
            let is_settled = |audit: Value| {
                audit["queued"] == 0 && (audit["waiting"] == 0 || audit["unpaid"] == audit["stock"])
            };
            if self.read("audit?quick=true").await.is_ok_and(is_settled) {
                break;
            }
            sleep(Duration::from_secs(1)).await;
        }
        let (audit, mut rows, mut cursor) =
            (self.read("audit").await?, HashMap::new(), Some(String::new()));
        while let Some(after) = cursor {
            let page = self.read(&format!("orders?limit=5000{after}")).await?;
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            for order in page["items"].as_array().into_iter().flatten() {
                // In a draw every entry is for one unit, so the first places win.
                if order["place"].as_i64() > audit["stock"].as_i64() {
                    self.history()
                        .orders
                        .entry(text(&order["id"]))
                        .and_modify(|status| *status = "waiting".into());
                }
                rows.insert(text(&order["id"]), text(&order["status"]));
            }
            cursor = page["next_cursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
        }
        self.call(Method::POST, &format!("/{}/close", self.slug), Value::Null).await?;

        let History { orders, refused, retried, problems } = &*self.history();
        println!(
            "accepted {}, refused {refused}, written {}\nretried after no verdict {retried}",
            orders.len(),
            rows.len()
        );
        ensure!(
            problems.is_empty(),
            "{} requests went wrong; the first: {}",
            problems.len(),
            problems[0]
        );
        ensure!(
            audit["balanced"] == true && rows == *orders,
            "the books do not match what the buyers were told: {audit}"
        );
        println!("The books match what the buyers were told.");
        Ok(())
    }
}
