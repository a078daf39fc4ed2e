//! The background role: everything that happens to an order with no request waiting for it.
//! Any number of writers may run, and any may be killed at any moment.
//!
//! | File | Job |
//! |---|---|
//! | `writer` | one step: a stream's new orders into Postgres |
//! | `dispatcher` | which sale gets a step, and when |
//! | `diagnosis` | whether a ledger and Postgres still agree |
//! | `rebuilder`, `salvage` | a new ledger, when they don't |
//! | `expirer` | unpaid orders back on sale |
//! | `archiver` | finished sales out of Redis |
//! | `webhooks` | events to the shop |

mod archiver;
mod diagnosis;
mod dispatcher;
mod expirer;
mod rebuilder;
mod salvage;
mod webhooks;
mod writer;

use std::time::Duration;

use breaker::Outage;
use domain::Result;
use operations::Stores;

pub use archiver::archive;
pub use expirer::expire;
pub use writer::{Progress, write, write_together};

/// Four for steps, and one for each of the other loops.
pub const CONNECTIONS: u32 = 8;
const ROUND: Duration = Duration::from_millis(200);

pub async fn run(stores: Stores, archive_after: Duration) {
    tokio::join!(
        dispatcher::run(stores.clone()),
        repeat("expiring orders", || expire(&stores)),
        repeat("archiving sales", || archive(&stores, archive_after)),
        webhooks::run(stores.database.clone()),
    );
}

/// Repeats a bounded step: at once while it finds work, else after a pause.
async fn repeat<F: Future<Output = Result<u64>>>(work: &'static str, mut step: impl FnMut() -> F) {
    let outage = Outage::new(work);
    loop {
        if outage.observe(step().await).unwrap_or(0) == 0 {
            tokio::time::sleep(ROUND).await;
        }
    }
}
