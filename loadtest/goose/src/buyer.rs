use std::time::{Duration, Instant};

use goose::prelude::*;
use serde_json::{Value, json};

use crate::sale::Sale;

const GIVE_UP_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Visit {
    /// One in a hundred buys as well.
    Look,
    Buy {
        times: usize,
    },
    /// Looks, buys, and then pays, cancels or walks away.
    Journey,
}

type Outcome<T> = Result<T, Box<TransactionError>>;

pub async fn visit(user: &mut GooseUser, sale: &Sale, visit: Visit) -> TransactionResult {
    let mut buyer = Buyer { token: sale.new_token(), user, sale };
    match visit {
        Visit::Look => {
            buyer.look().await?;
            if fastrand::u8(..100) == 0 {
                buyer.buy(1).await?;
            }
        }
        Visit::Buy { times } => drop(buyer.buy(times).await?),
        Visit::Journey => {
            buyer.look().await?;
            if let Some(id) = buyer.buy(1).await? {
                buyer.settle(id).await?;
            }
        }
    }
    Ok(())
}

struct Buyer<'a> {
    user: &'a mut GooseUser,
    sale: &'a Sale,
    token: String,
}

impl Buyer<'_> {
    async fn look(&mut self) -> Outcome<()> {
        let slug = &self.sale.slug;
        for (name, path) in
            [("page", format!("/sales/{slug}")), ("status", format!("/api/sales/{slug}/status"))]
        {
            if let Ok(response) = self.user.get_named(&path, name).await?.response {
                // Reading the body frees the connection for the next request.
                let _ = response.bytes().await;
            }
        }
        Ok(())
    }

    async fn buy(&mut self, times: usize) -> Outcome<Option<String>> {
        let (path, body) = (
            format!("/api/sales/{}/orders", self.sale.slug),
            json!({ "quantity": 1, "variant": self.sale.choose_size() }),
        );
        let order = self.send_until_answered("buy", &path, &body).await?;
        let Some(id) = order["id"].as_str() else {
            self.sale.history().refused += 1;
            return Ok(None);
        };
        self.sale.history().orders.insert(id.into(), "unpaid".into());
        if order["variant"] != body["variant"] {
            self.sale.history().problems.push(format!("order {id} is for another size"));
        }
        for _ in 1..times {
            if self.send_until_answered("retry", &path, &body).await?["id"] != id {
                self.sale
                    .history()
                    .problems
                    .push(format!("a retry of order {id} got another answer"));
            }
        }
        Ok(Some(id.into()))
    }

    async fn settle(&mut self, id: String) -> Outcome<()> {
        let order = format!("sales/{}/orders/{id}", self.sale.slug);
        let answer = match fastrand::u8(..10) {
            0..6 => {
                self.token = self.sale.admin_token.clone();
                self.send_until_answered(
                    "pay",
                    &format!("{}/admin/{order}/pay", self.sale.admin),
                    &json!({ "reference": id }),
                )
                .await?
            }
            6..9 => {
                self.send_until_answered("cancel", &format!("/api/{order}/cancel"), &json!({}))
                    .await?
            }
            _ => return Ok(()),
        };
        self.sale
            .history()
            .orders
            .insert(id, answer["status"].as_str().unwrap_or("refused").into());
        Ok(())
    }

    /// Repeats a POST until the answer is a yes or a no, as a real client must.
    async fn send_until_answered(&mut self, name: &str, url: &str, body: &Value) -> Outcome<Value> {
        let began = Instant::now();
        loop {
            let request = self.user.get_request_builder(&GooseMethod::Post, url)?;
            let request =
                request.bearer_auth(&self.token).header("idempotency-key", "1").json(body);
            let request = GooseRequest::builder()
                .method(GooseMethod::Post)
                .name(name)
                .set_request_builder(request);
            let mut sent = self.user.request(request.build()).await?;
            let status = sent.request.status_code;
            if let (200 | 202 | 409, Ok(response)) = (status, sent.response) {
                self.user.set_success(&mut sent.request)?;
                if let Ok(answer) = response.json().await {
                    return Ok(answer);
                }
            } else if !matches!(status, 0 | 429 | 500..) || began.elapsed() > GIVE_UP_AFTER {
                self.sale.history().problems.push(format!("{name} answered {status}"));
                return Ok(Value::Null);
            }
            self.sale.history().retried += 1;
            tokio::time::sleep(Duration::from_millis(fastrand::u64(500..1500))).await;
        }
    }
}
