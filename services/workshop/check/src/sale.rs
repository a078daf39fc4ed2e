//! One sale on the service, and every request about it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::history::{Answer, Exchange, Failure, Fault, Order, Purchase};
use crate::report::printable;
use crate::service::Service;
use crate::{Outcome, judge};

/// For how long a buyer sends a request again.
const GIVE_UP_AFTER: Duration = Duration::from_secs(20);
/// A service may list an order, or put a unit back on sale, a little later.
pub const CATCH_UP_WITHIN: Duration = Duration::from_secs(8);
const LONGEST_ANSWER: usize = 1 << 20;

pub struct Sale<'a> {
    pub service: &'a Service,
    pub stock: i64,
    pub limit: i64,
    slug: String,
    pub http: reqwest::Client,
    /// Statuses that count as "try again", besides 429 and 503.
    pub excused: fn(u16) -> bool,
    pub history: Mutex<Vec<Exchange>>,
    faults: Mutex<Vec<Fault>>,
    names_used: AtomicUsize,
}

/// A status and a body, or why there was none.
type Reply = Result<(u16, String), &'static str>;

async fn fetch(request: RequestBuilder) -> Reply {
    let why = |error: reqwest::Error| match error {
        _ if error.is_timeout() => "no answer in 10 s",
        _ if error.is_connect() => "no connection",
        _ => "no answer: the connection broke, or the reply was not HTTP",
    };
    let (mut response, mut body) = (request.send().await.map_err(why)?, Vec::new());
    while body.len() < LONGEST_ANSWER
        && let Some(piece) = response.chunk().await.map_err(why)?
    {
        body.extend(piece);
    }
    Ok((response.status().as_u16(), String::from_utf8_lossy(&body).into()))
}

fn order(json: &Value) -> Option<Order> {
    let id =
        json["id"].as_str().map(printable).or(json["id"].as_number().map(ToString::to_string))?;
    Some(Order {
        id,
        quantity: json["quantity"].as_i64().filter(|units| (1..1 << 32).contains(units))?,
    })
}

impl<'a> Sale<'a> {
    /// Through the first copy. Returns once each of the first `copies` knows it.
    pub async fn create(
        service: &'a Service,
        stock: i64,
        limit: i64,
        copies: usize,
    ) -> Outcome<Self> {
        let began = Instant::now();
        let slug = loop {
            // Each try has its own slug, since one that got no answer may have worked.
            let slug = format!("check-{:08x}", fastrand::u32(..));
            let sale = json!({ "slug": slug, "stock": stock, "per_buyer_limit": limit, "title": slug, "price_minor": 100, "currency": "USD", "pay_within_seconds": 3600 });
            let request =
                service.http.post(format!("http://{}/admin/sales", service.copies[0].admin_listen));
            match fetch(request.bearer_auth(&service.admin_token).json(&sale)).await {
                Ok((201, _)) => break slug,
                Ok((429 | 500.., _)) | Err(_) if began.elapsed() < GIVE_UP_AFTER => {
                    sleep(Duration::from_millis(200)).await
                }
                reply => {
                    let heard = reply.map_or_else(String::from, |(status, body)| {
                        format!("{status} {}", printable(&body))
                    });
                    return Err(Failure::plain(format!(
                        "POST /admin/sales at SECKILL_ADMIN_LISTEN must answer 201. The checker got: {heard}"
                    )));
                }
            }
        };
        let (history, faults, names_used) = Default::default();
        let mut sale = Self {
            service,
            stock,
            limit,
            slug,
            http: service.http.clone(),
            excused: |status| status == 404 || status >= 500,
            history,
            faults,
            names_used,
        };
        for copy in 0..copies {
            sale.until_answered("nobody", None, copy).await?;
        }
        sale.excused = |_| false;
        Ok(sale)
    }

    /// While the checker breaks things, any server error says that the outcome is unknown.
    pub fn with_faults(self) -> Self {
        Self { excused: |status| status >= 500, ..self }
    }

    pub fn note_fault(&self, what: impl Into<String>) {
        self.faults.lock().push(Fault { at: Instant::now(), what: what.into() });
    }

    pub fn new_buyer(&self) -> String {
        format!("buyer-{}", self.names_used.fetch_add(1, Relaxed) + 1)
    }

    pub fn new_purchase(&self, quantity: i64) -> Purchase {
        Purchase { key: format!("{:08x}", fastrand::u32(..)), quantity }
    }

    /// One request: a purchase, or else the list of the buyer's orders.
    pub async fn send(
        &self,
        buyer: &str,
        purchase: Option<&Purchase>,
        copy: usize,
    ) -> Outcome<Exchange> {
        let claims = json!({ "sub": buyer, "exp": get_current_timestamp() + 3600 });
        let key = EncodingKey::from_secret(self.service.jwt_secret.as_bytes())
            .expect("the secret is long enough");
        let token = jsonwebtoken::encode(&Header::default(), &claims, &key)
            .expect("the key suits the algorithm");
        let url =
            format!("http://{}/api/sales/{}/orders", self.service.copies[copy].listen, self.slug);
        let request = match purchase {
            Some(Purchase { key, quantity }) => self
                .http
                .post(url)
                .header("Idempotency-Key", key)
                .json(&json!({ "quantity": quantity })),
            None => self.http.get(url),
        };
        let began = Instant::now();
        let answer = self.read(fetch(request.bearer_auth(token)).await, purchase);
        let exchange = Exchange {
            buyer: buyer.into(),
            purchase: purchase.cloned(),
            copy,
            time: began..Instant::now(),
            answer,
        };
        self.history.lock().push(exchange.clone());
        let Answer::Nonsense(_) = exchange.answer else { return Ok(exchange) };
        let rule = match purchase {
            Some(_) => {
                r#"A purchase must get 202 with {"id": …, "quantity": what was asked for}, 409 with {"code": "sold_out" or "limit_reached"}, 429 or 503."#
            }
            None => {
                r#"The list of a buyer's orders must be 200 with {"items": [{"id": …, "quantity": …}]}, also when it is empty."#
            }
        };
        Err(self.with_its_faults(Failure { proof: vec![exchange], ..Failure::plain(rule) }))
    }

    fn read(&self, reply: Reply, purchase: Option<&Purchase>) -> Answer {
        let (status, body) = match reply {
            Ok(reply) => reply,
            Err(why) => return Answer::Unknown(why.into()),
        };
        let (json, text): (Value, _) = (serde_json::from_str(&body).unwrap_or_default(), || {
            format!("{status} {}", printable(&body))
        });
        let answer = match (status, purchase, json["code"].as_str()) {
            (202, Some(asked), _) => {
                order(&json).filter(|order| order.quantity == asked.quantity).map(Answer::Accepted)
            }
            (409, Some(_), Some("sold_out")) => Some(Answer::SoldOut),
            (409, Some(_), Some("limit_reached")) => Some(Answer::LimitReached),
            (200, None, _) => json["items"]
                .as_array()
                .and_then(|items| items.iter().map(order).collect())
                .map(Answer::Orders),
            _ => (matches!(status, 429 | 503) || (self.excused)(status))
                .then(|| Answer::Unknown(text())),
        };
        answer.unwrap_or_else(|| Answer::Nonsense(text()))
    }

    /// Sends the same request again until there is a yes or a no, as a buyer's page does.
    pub async fn until_answered(
        &self,
        buyer: &str,
        purchase: Option<&Purchase>,
        copy: usize,
    ) -> Outcome<Exchange> {
        let began = Instant::now();
        loop {
            let exchange = self.send(buyer, purchase, copy).await?;
            if !matches!(exchange.answer, Answer::Unknown(_)) {
                return Ok(exchange);
            } else if began.elapsed() > GIVE_UP_AFTER {
                let summary = format!(
                    "The same request was sent for {GIVE_UP_AFTER:?}, and never got a yes or a no. This was the last try."
                );
                return Err(self.with_its_faults(Failure {
                    proof: vec![exchange],
                    ..Failure::plain(summary)
                }));
            }
            sleep((began.elapsed() / 4).clamp(Duration::from_millis(30), Duration::from_secs(1)))
                .await;
        }
    }

    pub async fn buy(&self, buyer: &str, purchase: &Purchase, copy: usize) -> Outcome<Exchange> {
        self.until_answered(buyer, Some(purchase), copy).await
    }

    pub async fn buy_as_new_buyer(&self, quantity: i64, copy: usize) -> Outcome<Exchange> {
        self.buy(&self.new_buyer(), &self.new_purchase(quantity), copy).await
    }

    pub fn judge(&self, promise: impl FnOnce(&[Exchange]) -> Outcome) -> Outcome {
        promise(&self.history.lock()).map_err(|failure| self.with_its_faults(failure))
    }

    pub fn with_its_faults(&self, failure: Failure) -> Failure {
        Failure { faults: self.faults.lock().clone(), ..failure }
    }

    /// Lists these buyers' orders, until none is missing or the service has had its time.
    pub async fn read_back(&self, buyers: BTreeSet<String>, copy: usize) -> Outcome {
        let began = Instant::now();
        let read = async |buyer: &String| {
            let is_whole = |history: &[Exchange]| {
                judge::never_lost(
                    &history.iter().filter(|one| one.buyer == *buyer).cloned().collect::<Vec<_>>(),
                )
            };
            loop {
                self.until_answered(buyer, None, copy).await?;
                match self.judge(is_whole) {
                    Err(_) if began.elapsed() < CATCH_UP_WITHIN => {
                        sleep(Duration::from_millis(300)).await
                    }
                    verdict => return verdict,
                }
            }
        };
        stream::iter(&buyers).map(read).buffer_unordered(8).try_collect().await
    }

    /// Every promise, on what the buyers were told and what they can read at that copy.
    pub async fn judge_all(&self, copy: usize) -> Outcome {
        let by_answers = |history: &[Exchange]| {
            judge::retries_are_safe(history)
                .and(judge::never_oversold(history, self.stock, self.limit))
        };
        self.judge(by_answers)?;
        let buyers = self
            .history
            .lock()
            .iter()
            .filter(|one| one.purchase.is_some())
            .map(|one| one.buyer.clone())
            .collect();
        self.read_back(buyers, copy).await?;
        self.judge(|history| {
            judge::no_order_is_unexplained(history)
                .and(by_answers(history))
                .and(judge::refusals_are_true(history, self.stock, self.limit))
        })
    }
}
