use std::sync::Arc;

use batch::{Batcher, Limits};
use domain::{Outcome, Purchase, SaleId};
use ledger::{Ledger, MAX_BATCH};
use redis_client::Redis;

/// With several under way, a buyer who arrives during one sync shares the very next one.
const CALLS: usize = 4;

/// Takes a sale's purchases to its ledger, and hands each back with its outcome.
pub type Reserver = Arc<Batcher<SaleId, Purchase, (Purchase, Outcome)>>;

pub fn reserver(redis: Redis, waiting: usize, max_backlog: u64) -> Reserver {
    let sizes = metrics::histogram!("seckill_batch_size");
    Batcher::new(
        Limits { batch: MAX_BATCH, calls: CALLS, waiting },
        move |sale, purchases: Vec<_>| {
            let ledger = Ledger::new(&redis, sale);
            sizes.record(purchases.len() as f64);
            async move {
                let outcomes = ledger.reserve(&purchases, max_backlog).await?;
                count(&outcomes);
                Ok(purchases.into_iter().zip(outcomes).collect())
            }
        },
    )
}

fn count(outcomes: &[Outcome]) {
    for alike in outcomes.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
        let outcome: &'static str = (&alike[0]).into();
        metrics::counter!("seckill_purchases_total", "outcome" => outcome)
            .increment(alike.len() as u64);
    }
}
