//! Sends order events at least once, as Standard Webhooks describes.
//!
//! | File | Job |
//! |---|---|
//! | here | one sender for each webhook |
//! | `sender` | which events to send and when, also to a receiver that is down |
//! | `request` | one signed request, and what its answer means |

mod concurrency;
mod request;
mod sender;

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use breaker::Outage;
use database::{Database, Webhook};
use foldhash::HashMap;
use tokio_util::task::AbortOnDropHandle;

const LOOK_FOR_WEBHOOKS_EVERY: Duration = Duration::from_millis(500);
/// Longer than a transaction that began before the removal can take to add its events.
const CLEAN_UP_AFTER_REMOVAL: Duration = Duration::from_secs(60);

pub async fn send_webhooks(database: Database) {
    let (outage, mut senders) = (Outage::new("listing webhooks"), HashMap::default());
    let mut removed_at = None;
    loop {
        let listed = async {
            if removed_at
                .take_if(|at: &mut Instant| at.elapsed() > CLEAN_UP_AFTER_REMOVAL)
                .is_some()
            {
                database
                    .connection()
                    .await?
                    .with_long_timeout()
                    .drop_events_of_removed_webhooks()
                    .await?;
            }
            database.connection().await?.webhooks().await
        };
        if let Some(webhooks) = outage.observe(listed.await) {
            let before = senders.len();
            senders.retain(|id, _| webhooks.iter().any(|webhook| webhook.id == *id));
            if senders.len() < before {
                removed_at = Some(Instant::now());
            }
            let disabled = webhooks.iter().filter(|webhook| webhook.disabled).count();
            metrics::gauge!("seckill_webhooks_disabled").set(disabled as f64);
            for webhook in webhooks {
                let (current, _) =
                    senders.entry(webhook.id).or_insert_with(|| start(&database, &webhook));
                current.store(Arc::new(webhook));
            }
        }
        tokio::time::sleep(LOOK_FOR_WEBHOOKS_EVERY).await;
    }
}

/// The sender reads its webhook anew for each request, and so follows a rotation of the secret.
fn start(database: &Database, webhook: &Webhook) -> (Arc<ArcSwap<Webhook>>, AbortOnDropHandle<()>) {
    let current = Arc::new(ArcSwap::from_pointee(webhook.clone()));
    (current.clone(), AbortOnDropHandle::new(tokio::spawn(sender::run(database.clone(), current))))
}
