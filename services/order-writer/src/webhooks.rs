//! Sends order events at least once, signed as Standard Webhooks. Each receiver has its own task,
//! which holds no connection to Postgres while it waits for an answer.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use breaker::Outage;
use chrono::Utc;
use database::{Database, Delivery, Webhook};
use domain::Result;
use foldhash::HashMap;
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::ROUND;

/// Requests that one writer has under way to one receiver.
const AT_ONCE: usize = 32;
const TIMEOUT: Duration = Duration::from_secs(15);
const LEASE: Duration = Duration::from_secs(30);
const LOOK_FOR_WEBHOOKS_EVERY: Duration = Duration::from_millis(500);
/// One second, three, nine and so on: sixteen attempts in about a day and a half.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_factor(3.0)
    .with_max_delay(Duration::from_secs(6 * 3600))
    .with_max_times(15);

pub async fn run(database: Database) {
    let (outage, mut senders) = (Outage::new("listing webhooks"), HashMap::default());
    loop {
        if let Some(webhooks) =
            outage.observe(async { database.connection().await?.webhooks().await }.await)
        {
            senders.retain(|id, _| webhooks.iter().any(|webhook| webhook.id == *id));
            for webhook in webhooks {
                let start = || {
                    AbortOnDropHandle::new(tokio::spawn(serve(database.clone(), webhook.clone())))
                };
                senders.entry(webhook.id).or_insert_with(start);
            }
        }
        sleep(LOOK_FOR_WEBHOOKS_EVERY).await;
    }
}

async fn serve(database: Database, webhook: Webhook) {
    let client =
        reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
    let client = match client.build() {
        Ok(client) => client,
        Err(cause) => return tracing::error!(%cause, "webhooks can't be sent"),
    };
    let (webhook, under_way) = (webhook.into(), JoinSet::new());
    let mut sender = Sender { database, client, webhook, under_way, failed_in_a_row: 0 };
    let outage = Outage::new("sending webhooks");
    loop {
        if outage.observe(sender.step().await) != Some(true) {
            sleep(ROUND).await;
        }
    }
}

type Attempt = (Delivery, anyhow::Result<()>);

/// Each answer makes room for another event, so a slow one holds up no other.
struct Sender {
    database: Database,
    client: reqwest::Client,
    webhook: Arc<Webhook>,
    under_way: JoinSet<Attempt>,
    failed_in_a_row: usize,
}

impl Sender {
    /// Returns false when it is time for a pause: nothing is due, or the receiver only fails.
    async fn step(&mut self) -> Result<bool> {
        self.start_due().await?;
        let Ok(first) = timeout(ROUND, self.under_way.join_next()).await else { return Ok(true) };
        let others = std::iter::from_fn(|| self.under_way.try_join_next());
        let ended: Vec<_> = first.into_iter().chain(others).flatten().collect();
        if ended.is_empty() {
            return Ok(false);
        }
        for (_, result) in &ended {
            self.failed_in_a_row = if result.is_ok() { 0 } else { self.failed_in_a_row + 1 };
        }
        record(&self.database, ended).await?;
        Ok(self.failed_in_a_row < AT_ONCE)
    }

    async fn start_due(&mut self) -> Result<()> {
        let room = (AT_ONCE - self.under_way.len()) as i64;
        let mut db = self.database.connection().await?;
        for delivery in db.claim_deliveries(self.webhook.id, room, LEASE).await? {
            let (client, webhook) = (self.client.clone(), self.webhook.clone());
            self.under_way.spawn(async move {
                let result = send(&client, &webhook, &delivery).await;
                (delivery, result)
            });
        }
        Ok(())
    }
}

async fn record(database: &Database, attempts: Vec<Attempt>) -> Result<()> {
    let (mut db, mut sent) = (database.connection().await?, Vec::new());
    for (delivery, result) in attempts {
        let outcome = if result.is_ok() { "sent" } else { "failed" };
        metrics::counter!("seckill_webhooks_total", "outcome" => outcome).increment(1);
        match result {
            Ok(()) => sent.push(delivery.id),
            Err(error) => {
                let retry_in = RETRIES.with_jitter().build().nth(delivery.attempts as usize - 1);
                db.fail_delivery(delivery.id, &format!("{error:#}"), retry_in).await?;
            }
        }
    }
    db.finish_deliveries(&sent).await
}

async fn send(
    client: &reqwest::Client,
    webhook: &Webhook,
    delivery: &Delivery,
) -> anyhow::Result<()> {
    let (id, now) = (delivery.id.to_string(), Utc::now().timestamp());
    let body =
        json!({ "type": delivery.event, "timestamp": delivery.happened_at, "data": delivery.data });
    let body = body.to_string();
    let signature =
        standardwebhooks::Webhook::new(&webhook.secret)?.sign(&id, now, body.as_bytes())?;
    let request = client
        .post(&webhook.url)
        .header("content-type", "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", now)
        .header("webhook-signature", signature);
    let status = request.body(body).send().await.map_err(reqwest::Error::without_url)?.status();
    anyhow::ensure!(status.is_success(), "the receiver answered {status}");
    Ok(())
}
