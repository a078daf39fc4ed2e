//! Every instance measures the backlog for itself, so the gauges move even when no writer runs.
//! It looks at every ledger once, and from then on at those that have called for a writer.

use std::sync::Arc;
use std::time::Duration;

use domain::SaleId;
use foldhash::HashSet;
use futures_util::{StreamExt, stream};
use ledger::{Backlog, Ledger};
use parking_lot::Mutex;
use redis_client::Redis;
use tokio::time::sleep;

use crate::Catalog;

const MEASURE_EVERY: Duration = Duration::from_secs(2);
const READS_AT_ONCE: usize = 8;

pub async fn report_backlog(redis: Redis, catalog: Arc<Catalog>) {
    let maybe_queued = Mutex::new(HashSet::default());
    let listen = ledger::listen_for_wakes(
        &redis,
        || maybe_queued.lock().extend(catalog.live_sales().iter().map(|sale| sale.id)),
        |sale| maybe_queued.lock().extend([sale]),
    );
    let measure = async {
        loop {
            let sales = std::mem::take(&mut *maybe_queued.lock());
            let (total, still_queued) = measure(&redis, sales).await;
            maybe_queued.lock().extend(still_queued);
            metrics::gauge!("seckill_backlog_orders").set(total.orders as f64);
            metrics::gauge!("seckill_backlog_age_seconds").set(total.age);
            sleep(MEASURE_EVERY).await;
        }
    };
    tokio::join!(listen, measure);
}

async fn measure(redis: &Redis, sales: HashSet<SaleId>) -> (Backlog, Vec<SaleId>) {
    let read = |sale| async move { (sale, Ledger::new(redis, sale).backlog().await) };
    let mut backlogs = stream::iter(sales).map(read).buffer_unordered(READS_AT_ONCE);
    let (mut total, mut still_queued) = (Backlog::default(), Vec::new());
    while let Some((sale, backlog)) = backlogs.next().await {
        match backlog {
            Ok(backlog) if backlog.orders <= 0 => continue,
            Ok(backlog) => total += backlog,
            Err(_) => {}
        }
        still_queued.push(sale);
    }
    (total, still_queued)
}
