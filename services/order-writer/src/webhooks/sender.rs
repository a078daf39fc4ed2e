//! One receiver's task. It holds no connection to Postgres while it waits for an answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use backon::{BackoffBuilder, ExponentialBuilder};
use breaker::Outage;
use database::{Connection, Database, Delivery, Result, Webhook};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::concurrency::Concurrency;
use super::request::{self, Failure};
use crate::ROUND;

/// After so many failures in a row, a receiver counts as down, and gets one request at a time.
const DOWN_AFTER: usize = 32;
const LEASE: Duration = Duration::from_secs(30);
const LONGEST_DELAY: Duration = Duration::from_secs(6 * 3600);
/// One second, three, nine and so on: sixteen attempts in about a day and a half. Jitter makes a
/// delay up to twice as long.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_factor(3.0)
    .with_max_delay(Duration::from_secs(LONGEST_DELAY.as_secs() / 2))
    .with_max_times(15)
    .with_jitter();
/// Between requests to a receiver that is down: one second, two, four, up to half a minute.
const PROBES: ExponentialBuilder =
    ExponentialBuilder::new().with_max_delay(Duration::from_secs(30)).without_max_times();

/// A success says how long the answer took.
type Attempt = (Delivery, Result<Duration, Failure>);

/// Each answer makes room for another event, so a slow one holds up no other.
struct Sender {
    id: Uuid,
    database: Database,
    client: reqwest::Client,
    webhook: Arc<ArcSwap<Webhook>>,
    under_way: JoinSet<Attempt>,
    concurrency: Concurrency,
    failed_in_a_row: usize,
    /// How often it has been paused since it was found to be down.
    probes: usize,
}

pub async fn run(database: Database, webhook: Arc<ArcSwap<Webhook>>) {
    let client = match request::client() {
        Ok(client) => client,
        Err(cause) => return tracing::error!(%cause, "webhooks can't be sent"),
    };
    let (id, under_way) = (webhook.load().id, JoinSet::new());
    let mut sender = Sender {
        id,
        database,
        client,
        webhook,
        under_way,
        concurrency: Concurrency::new(),
        failed_in_a_row: 0,
        probes: 0,
    };
    let outage = Outage::new("sending webhooks");
    loop {
        if outage.observe(sender.step().await) != Some(true) {
            sleep(ROUND).await;
        }
    }
}

impl Sender {
    fn is_down(&self) -> bool {
        self.failed_in_a_row >= DOWN_AFTER
    }

    /// Returns false when nothing is due.
    async fn step(&mut self) -> Result<bool> {
        self.start_due().await?;
        let Ok(first) = timeout(ROUND, self.under_way.join_next()).await else { return Ok(true) };
        let others = std::iter::from_fn(|| self.under_way.try_join_next());
        let ended: Vec<_> = first.into_iter().chain(others).flatten().collect();
        if ended.is_empty() {
            // What a receiver could take in the last rush says nothing about the next.
            self.concurrency = Concurrency::new();
            return Ok(false);
        }
        self.record(ended).await.map(|()| true)
    }

    async fn start_due(&mut self) -> Result<()> {
        let limit = if self.is_down() { 1 } else { self.concurrency.limit() };
        let room = limit.saturating_sub(self.under_way.len());
        if room == 0 {
            return Ok(());
        }
        let mut connection = self.database.connection().await?;
        let mut due = connection.claim_deliveries(self.id, room as i64, LEASE).await?;
        while due.len() < room && connection.unpack_next_batch(self.id).await? {
            due.extend(
                connection.claim_deliveries(self.id, (room - due.len()) as i64, LEASE).await?,
            );
        }
        for delivery in due {
            let (client, webhook) = (self.client.clone(), self.webhook.load_full());
            self.under_way.spawn(async move {
                let began = Instant::now();
                let result = request::send(&client, &webhook, &delivery).await;
                (delivery, result.map(|()| began.elapsed()))
            });
        }
        Ok(())
    }

    async fn record(&mut self, attempts: Vec<Attempt>) -> Result<()> {
        let (mut connection, mut sent) = (self.database.connection().await?, Vec::new());
        for (delivery, result) in attempts {
            let outcome = if result.is_ok() { "sent" } else { "failed" };
            metrics::counter!("seckill_webhooks_total", "outcome" => outcome).increment(1);
            match result {
                Ok(took) => {
                    self.concurrency.succeeded(took);
                    if self.failed_in_a_row > 0 && self.probes > 0 {
                        tracing::info!(webhook = %self.id, "a webhook's receiver answers again");
                    }
                    (self.failed_in_a_row, self.probes) = (0, 0);
                    sent.push(delivery.id);
                }
                Err(failure) => self.record_failure(&mut connection, &delivery, failure).await?,
            }
        }
        if self.is_down() && self.under_way.is_empty() {
            let pause = PROBES.build().nth(self.probes.min(10)).unwrap_or_default();
            self.probes += 1;
            connection.pause_webhook(self.id, pause).await?;
        }
        connection.finish_deliveries(&sent).await
    }

    async fn record_failure(
        &mut self,
        connection: &mut Connection,
        delivery: &Delivery,
        failure: Failure,
    ) -> Result<()> {
        let (webhook, error) = (self.id, &failure.text);
        self.concurrency.failed();
        self.failed_in_a_row += 1;
        if self.failed_in_a_row == DOWN_AFTER {
            tracing::warn!(%webhook, error, "a webhook's receiver is down; its events are kept");
        }
        if failure.is_gone && connection.disable_webhook(webhook).await? {
            tracing::warn!(%webhook, error, "a webhook is disabled until its events are replayed");
        }
        if let Some(pause) = failure.pause {
            connection.pause_webhook(webhook, pause.min(LONGEST_DELAY)).await?;
        }
        let retry_in = RETRIES.build().nth(delivery.attempts as usize - 1);
        connection.fail_delivery(delivery.id, error, retry_in).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_retry_waits_longer_than_the_manual_says() {
        for seed in 0..100 {
            let delays: Vec<_> = RETRIES.with_jitter_seed(seed).build().collect();
            assert_eq!(delays.len(), 15);
            assert!(delays.iter().all(|delay| *delay <= LONGEST_DELAY), "{delays:?}");
        }
    }
}
