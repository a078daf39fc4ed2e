use std::sync::Arc;

use batch::{Batcher, Limits};
use domain::{Outcome, Purchase, SaleId};
use ledger::{Ledger, MAX_BATCH};
use redis_client::Redis;

use crate::confirmation::{Announcement, Announcements};

/// Redis calls under way for one sale on one thread. With several, a purchase that arrives during
/// one disk sync is included in the next.
const CALLS: usize = 4;

pub struct Judged {
    pub purchase: Purchase,
    pub outcome: Outcome,
    /// Set when a winner must wait for Postgres.
    pub announcement: Option<Announcement>,
}

/// Takes a sale's purchases to its ledger, and hands each back with its outcome.
pub type Reserver = Arc<Batcher<SaleId, Purchase, Judged>>;

pub fn reserver(redis: Redis, waiting: usize, max_backlog: u64) -> Reserver {
    let sizes = metrics::histogram!("seckill_batch_size");
    let announcements = Announcements::listen(redis.clone());
    let limits = Limits { batch: MAX_BATCH, calls: CALLS, waiting };
    Batcher::new(limits, move |sale, purchases: Vec<_>| {
        let (ledger, announcements) = (Ledger::new(&redis, sale), announcements.clone());
        sizes.record(purchases.len() as f64);
        async move {
            let reservation = ledger.reservation(max_backlog)?;
            let announcement = reservation.awaited.then(|| announcements.expect(reservation.link));
            let outcomes = ledger.reserve(&purchases, reservation).await?;
            count(&outcomes);
            let judged = |(purchase, outcome)| Judged {
                purchase,
                outcome,
                announcement: announcement.clone(),
            };
            Ok(purchases.into_iter().zip(outcomes).map(judged).collect())
        }
    })
}

fn count(outcomes: &[Outcome]) {
    for alike in outcomes.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
        let outcome: &'static str = (&alike[0]).into();
        metrics::counter!("seckill_purchases_total", "outcome" => outcome)
            .increment(alike.len() as u64);
    }
}
