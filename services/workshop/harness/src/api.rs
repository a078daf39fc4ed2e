use std::time::Duration;

use jsonwebtoken::{EncodingKey, Header};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::eventually;

pub const JWT_SECRET: &str = "the-buyers-secret-of-32-bytes-or-more";
pub const ADMIN_TOKEN: &str = "the-operators-token";

pub fn sign(claims: &Value, secret: &str) -> String {
    jsonwebtoken::encode(
        &Header::default(),
        claims,
        &EncodingKey::from_secret(secret.as_bytes()).unwrap(),
    )
    .unwrap()
}

pub fn token(buyer: &str) -> String {
    sign(&json!({ "sub": buyer, "exp": jsonwebtoken::get_current_timestamp() + 3600 }), JWT_SECRET)
}

/// Status 0 is no answer.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let Ok(response) = request.send().await else { return Self::default() };
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let Ok(text) = response.text().await else { return Self::default() };
        Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    pub fn field(&self, name: &str) -> &str {
        self.json[name].as_str().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> Self {
        assert_eq!((self.status, self.field("code")), (status, code), "{}", self.text);
        assert_eq!(self.header("content-type"), "application/problem+json");
        assert_eq!(self.headers.contains_key("retry-after"), matches!(status, 429 | 503));
        self
    }

    /// The ID of an accepted order.
    #[track_caller]
    pub fn id(self) -> String {
        self.is(202).field("id").into()
    }
}

/// One instance's two listeners.
#[derive(Clone)]
pub struct Api {
    pub http: reqwest::Client,
    pub url: String,
    pub admin_url: String,
}

impl Api {
    pub fn new(url: String, admin_url: String) -> Self {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none());
        let http =
            http.timeout(Duration::from_secs(60)).pool_idle_timeout(Duration::from_millis(800));
        Self { http: http.build().unwrap(), url, admin_url }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    pub fn purchase(&self, slug: &str, token: &str, quantity: i64, key: &str) -> RequestBuilder {
        let request =
            self.request(Method::POST, &format!("/api/sales/{slug}/orders")).bearer_auth(token);
        request.header("idempotency-key", key).json(&json!({ "quantity": quantity }))
    }

    pub async fn order(&self, slug: &str, buyer: &str, quantity: i64, key: &str) -> Answer {
        Answer::to(self.purchase(slug, &token(buyer), quantity, key)).await
    }

    pub async fn order_variant(
        &self,
        slug: &str,
        buyer: &str,
        variant: Option<&str>,
        quantity: i64,
        key: &str,
    ) -> Answer {
        let body = json!({ "quantity": quantity, "variant": variant });
        Answer::to(self.purchase(slug, &token(buyer), quantity, key).json(&body)).await
    }

    /// Buys, or else joins the line.
    pub async fn wait(
        &self,
        slug: &str,
        buyer: &str,
        variant: Option<&str>,
        quantity: i64,
        key: &str,
    ) -> Answer {
        let body = json!({ "quantity": quantity, "variant": variant, "wait": true });
        Answer::to(self.purchase(slug, &token(buyer), quantity, key).json(&body)).await
    }

    /// Waits until a buyer's order has this status, and returns it.
    pub async fn becomes(&self, slug: &str, buyer: &str, id: &str, status: &str) -> Value {
        let read = async || {
            let order = self.read(buyer, &format!("{slug}/orders/{id}")).await;
            (order.field("status") == status).then_some(order.json)
        };
        local_servers::until(&format!("{buyer}'s order to be {status}"), read).await.unwrap()
    }

    pub async fn buy(&self, slug: &str, buyer: &str) -> Answer {
        self.order(slug, buyer, 1, "first").await
    }

    /// Retries as a client should, until the answer is a yes or a no.
    pub async fn buy_until_answered(&self, slug: &str, buyer: &str) -> Answer {
        crate::until_answered(async || self.buy(slug, buyer).await).await
    }

    /// `path` follows `/api/sales/`.
    pub async fn read(&self, buyer: &str, path: &str) -> Answer {
        Answer::to(
            self.request(Method::GET, &format!("/api/sales/{path}")).bearer_auth(token(buyer)),
        )
        .await
    }

    pub async fn cancel(&self, slug: &str, buyer: &str, id: &str) -> Answer {
        Answer::to(
            self.request(Method::POST, &format!("/api/sales/{slug}/orders/{id}/cancel"))
                .bearer_auth(token(buyer)),
        )
        .await
    }

    pub fn as_admin(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.admin_url)).bearer_auth(ADMIN_TOKEN)
    }

    pub async fn admin_get(&self, path: &str) -> Answer {
        Answer::to(self.as_admin(Method::GET, &format!("/admin/{path}"))).await
    }

    pub async fn admin_post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.as_admin(Method::POST, &format!("/admin/{path}")).json(&body)).await
    }

    pub async fn edit(&self, slug: &str, patch: Value) -> Answer {
        Answer::to(self.as_admin(Method::PATCH, &format!("/admin/sales/{slug}")).json(&patch)).await
    }

    pub async fn restock(&self, slug: &str, units: i64, key: &str) -> Answer {
        let request = self.as_admin(Method::POST, &format!("/admin/sales/{slug}/restock"));
        Answer::to(request.header("idempotency-key", key).json(&json!({ "units": units }))).await
    }

    /// `pay` or `refund`.
    pub async fn settle(&self, slug: &str, id: &str, step: &str, reference: &str) -> Answer {
        self.admin_post(
            &format!("sales/{slug}/orders/{id}/{step}"),
            json!({ "reference": reference }),
        )
        .await
    }

    /// `stock` counts only without `variants` among the fields.
    pub async fn create(&self, slug: &str, stock: i64, fields: Value) {
        let mut sale = json!({ "slug": slug, "title": slug, "price_minor": 1999, "currency": "USD", "stock": stock });
        sale.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
        if fields["variants"].is_array() {
            sale["stock"].take();
        }
        self.admin_post("sales", sale).await.is(201);
    }

    /// Waits until this instance has heard of a sale.
    pub async fn knows(&self, slug: &str) {
        eventually("an instance to know the sale", async || {
            self.read("looker", &format!("{slug}/orders")).await.status == 200
        })
        .await;
    }

    pub async fn reaches(&self, slug: &str, state: &str, available: i64) {
        eventually(&format!("{slug} to be {state} with {available} units"), async || {
            let status = self.get(&format!("/api/sales/{slug}/status")).await;
            status.field("state") == state && status.json["available"] == available
        })
        .await;
    }

    /// Available, queued, unpaid and paid units, of books that must balance.
    pub async fn books(&self, slug: &str) -> [i64; 4] {
        let audit = self.admin_get(&format!("sales/{slug}/audit")).await.is(200);
        assert_eq!(audit.json["balanced"], true, "{}", audit.text);
        ["available", "queued", "unpaid", "paid"].map(|term| audit.json[term].as_i64().unwrap())
    }

    /// The units of each variant that the status shows as available.
    pub async fn available_by_variant(&self, slug: &str) -> Vec<i64> {
        let status = self.get(&format!("/api/sales/{slug}/status")).await.json;
        status["variants"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|one| one["available"].as_i64())
            .collect()
    }

    /// The sum of the series that contain `pattern`.
    pub async fn metric(&self, pattern: &str) -> f64 {
        let text = Answer::to(self.as_admin(Method::GET, "/metrics")).await.is(200).text;
        let lines = text.lines().filter(|line| !line.starts_with('#') && line.contains(pattern));
        lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
    }
}
