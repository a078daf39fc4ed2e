//! Sends order events at least once, signed as Standard Webhooks. Each receiver has its own task,
//! which holds no connection to Postgres while it waits for an answer.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use breaker::Outage;
use chrono::Utc;
use domain::Result;
use foldhash::HashMap;
use futures_util::future::join_all;
use serde_json::json;
use store::{Delivery, Store, Webhook};
use tokio_util::task::AbortOnDropHandle;

use crate::repeat;

const AT_ONCE: i64 = 32;
const TIMEOUT: Duration = Duration::from_secs(15);
const LEASE: Duration = Duration::from_secs(30);
const LOOK_FOR_WEBHOOKS_EVERY: Duration = Duration::from_millis(500);
/// One second, three, nine and so on: sixteen attempts in about a day and a half.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_factor(3.0)
    .with_max_delay(Duration::from_secs(6 * 3600))
    .with_max_times(15);

pub async fn run(store: Store) {
    let (outage, mut senders) = (Outage::new("listing webhooks"), HashMap::default());
    loop {
        if let Some(webhooks) = outage.observe(async { store.db().await?.webhooks().await }.await) {
            senders.retain(|id, _| webhooks.iter().any(|webhook| webhook.id == *id));
            for webhook in webhooks {
                let start =
                    || AbortOnDropHandle::new(tokio::spawn(serve(store.clone(), webhook.clone())));
                senders.entry(webhook.id).or_insert_with(start);
            }
        }
        tokio::time::sleep(LOOK_FOR_WEBHOOKS_EVERY).await;
    }
}

async fn serve(store: Store, webhook: Webhook) {
    let client =
        reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
    match client.build() {
        Ok(client) => repeat("sending webhooks", || send_due(&store, &client, &webhook)).await,
        Err(cause) => tracing::error!(%cause, "webhooks can't be sent"),
    }
}

async fn send_due(store: &Store, client: &reqwest::Client, webhook: &Webhook) -> Result<u64> {
    let due = store.db().await?.claim_deliveries(webhook.id, AT_ONCE, LEASE).await?;
    if due.is_empty() {
        return Ok(0);
    }
    let results = join_all(due.iter().map(|delivery| send(client, webhook, delivery))).await;
    let (mut db, mut sent) = (store.db().await?, Vec::new());
    for (delivery, result) in due.iter().zip(results) {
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
    db.finish_deliveries(&sent).await?;
    Ok(sent.len() as u64)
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
