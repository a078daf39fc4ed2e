//! The background role: everything that happens to an order with no request waiting for it.
//! Any number of writers may run, and any may be killed at any moment.
//!
//! | File | Job |
//! |---|---|
//! | `writer` | one step: a stream's new orders into Postgres |
//! | `work` | what a step has to write for one sale |
//! | `optimistic` | shorter steps, for a rush whose buyers wait for them |
//! | `remaining` | the stock and the buyer's limit, checked again against the rows |
//! | `dispatcher` | steps for the sales that have buyers |
//! | `sweeper` | steps for all other sales, a few at a time |
//! | `diagnosis` | whether a ledger and Postgres still agree |
//! | `rebuilder`, `salvage` | a new ledger, when Redis lost data |
//! | `recovery` | the rows back, when Postgres lost data |
//! | `drawer` | a draw, once all of its entries are written |
//! | `expirer` | unpaid orders back on sale |
//! | `archiver` | finished sales out of Redis |
//! | `webhooks/` | events to the shop |

mod archiver;
mod diagnosis;
mod dispatcher;
mod drawer;
mod expirer;
mod optimistic;
mod rebuilder;
mod recovery;
mod remaining;
mod salvage;
mod sweeper;
mod webhooks;
mod work;
mod writer;

use std::time::Duration;

use breaker::Outage;
use domain::{Result, SaleId};
use operations::Stores;

pub use archiver::archive;
pub use drawer::draw_due_sales;
pub use expirer::expire;
pub use optimistic::optimistic_step;
pub use webhooks::send_webhooks;
pub use writer::{Progress, Step, write, write_together};

/// Two for the dispatcher's steps on one sale, two for the sweeper's, and three for the other loops.
pub const CONNECTIONS: u32 = 7;
/// The steps that busy sales share keep to connections of their own. A pool takes turns among its
/// connections, and each Postgres backend pays anew for the first touch of every shared page.
pub const SHARED_STEP_CONNECTIONS: u32 = 2;
pub const WEBHOOK_CONNECTIONS: u32 = 2;
const ROUND: Duration = Duration::from_millis(200);

/// Everything but the webhooks.
pub async fn run(stores: Stores, for_shared_steps: Stores, archive_after: Duration) {
    metrics::gauge!("seckill_writer_running").set(1);
    let dispatcher = dispatcher::Dispatcher::new(stores.clone(), for_shared_steps);
    let sweeper = sweeper::Sweeper::new(stores.clone(), dispatcher.clone());
    tokio::join!(
        dispatcher.listen(|| sweeper.hurry()),
        sweeper.run(),
        repeat("expiring orders", || expire(&stores)),
        repeat("holding draws", || draw_due_sales(&stores)),
        // Apart, so that a million who have lost never keep a winner waiting.
        repeat("serving lines", || move_lines(&stores, false)),
        repeat("ending closed sales' lines", || move_lines(&stores, true)),
        repeat("archiving sales", || archive(&stores, archive_after)),
    );
}

/// Most orders leave a line with the request that frees their units. This takes the others: those
/// that joined while units were free, and all that one transaction had no room for.
pub async fn move_lines(stores: &Stores, closed: bool) -> Result<u64> {
    let sales = stores.database.connection().await?.sales_with_lines_to_move(closed).await?;
    count_each(sales, |sale| stores.move_lines(sale)).await
}

/// Takes a step for each sale, and adds up what they did. It fails only if nothing was done.
async fn count_each<F: Future<Output = Result<usize>>>(
    sales: Vec<SaleId>,
    step: impl Fn(SaleId) -> F,
) -> Result<u64> {
    let (mut done, mut failure) = (0, None);
    for sale in sales {
        match step(sale).await {
            Ok(count) => done += count as u64,
            Err(error) => failure = Some(error),
        }
    }
    failure.filter(|_| done == 0).map_or(Ok(done), Err)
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
