//! Three things call for a step: a ledger's bell, a change in Postgres's outbox, and a slow
//! sweep that finds whatever those two missed.

use std::sync::Arc;
use std::time::Duration;

use books::Books;
use breaker::Outage;
use domain::{Code, Result, SaleId};
use foldhash::HashMap;
use futures_util::future::join_all;
use ledger::{Bell, Link, Phase};
use parking_lot::Mutex;
use store::Marks;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::{Progress, ROUND, repeat, write};

const STEPS_AT_ONCE: usize = 4;
/// A transaction costs as much as a hundred orders, so a busy sale lets some gather.
const LINGER: Duration = Duration::from_millis(50);
const SALES_PER_SWEEP: i64 = 100;
const BEFORE_EVERY_SALE: SaleId = SaleId(i64::MIN);

struct Dispatcher {
    books: Books,
    /// The sales that have a task, and whether they called again since its last step began.
    awake: Mutex<HashMap<SaleId, bool>>,
    turns: Semaphore,
}

pub async fn run(books: Books) {
    let turns = Semaphore::new(STEPS_AT_ONCE);
    let dispatcher = Arc::new(Dispatcher { books, awake: Mutex::default(), turns });
    let watch_outbox = repeat("reading the outbox", || async {
        let sales = dispatcher.books.store.db().await?.sales_with_undelivered_changes().await?;
        sales.into_iter().for_each(|sale| dispatcher.wake(sale));
        Ok(0)
    });
    tokio::join!(dispatcher.listen(), dispatcher.keep_sweeping(), watch_outbox);
}

impl Dispatcher {
    async fn listen(self: &Arc<Self>) {
        loop {
            if let Ok(mut bell) = Bell::listen(&self.books.redis).await {
                let catch_up = tokio::spawn(self.clone().sweep_all());
                while let Some(sale) = bell.next().await {
                    self.wake(sale);
                }
                catch_up.abort();
            }
            sleep(ROUND).await;
        }
    }

    async fn sweep_all(self: Arc<Self>) {
        let mut after = BEFORE_EVERY_SALE;
        while let Ok(Some(last)) = self.sweep(after).await {
            after = last;
        }
    }

    async fn keep_sweeping(self: &Arc<Self>) {
        let mut after = BEFORE_EVERY_SALE;
        loop {
            sleep(ROUND).await;
            if let Ok(last) = self.sweep(after).await {
                after = last.unwrap_or(BEFORE_EVERY_SALE);
            }
        }
    }

    /// Looks at the next few ledgers. Returns the last, unless no more follow.
    async fn sweep(self: &Arc<Self>, after: SaleId) -> Result<Option<SaleId>> {
        let sales = self.books.store.db().await?.marks_after(after, SALES_PER_SWEEP).await?;
        for few in sales.chunks(10) {
            join_all(few.iter().map(|marks| self.look_at(marks))).await;
        }
        Ok(sales.get(SALES_PER_SWEEP as usize - 1).map(|marks| marks.cursor.sale))
    }

    async fn look_at(self: &Arc<Self>, Marks { cursor, delivered, last_change }: &Marks) {
        let Ok(state) = self.books.ledger(cursor.sale).state().await else { return };
        let at_rest = match cursor.stopped {
            Some(_) => state.phase != Phase::Open,
            None => {
                (state.phase, state.epoch, state.head)
                    == (Phase::Open, cursor.epoch, Link(cursor.link))
                    && (state.backlog(), state.entries) == (0, 0)
                    && (*delivered..=*last_change).contains(&state.applied)
                    && !state.prepared
            }
        };
        if !at_rest {
            self.wake(cursor.sale);
        }
    }

    fn wake(self: &Arc<Self>, sale: SaleId) {
        if self.awake.lock().insert(sale, true).is_none() {
            tokio::spawn(self.clone().tend(sale));
        }
    }

    async fn tend(self: Arc<Self>, sale: SaleId) {
        static OUTAGE: Outage = Outage::new("writing orders");
        let mut failing = false;
        loop {
            let turn = self.turns.acquire().await;
            self.awake.lock().insert(sale, false);
            let progress = match write(&self.books, sale).await {
                // The bell of a ledger that belongs to another database.
                Err(error) if error.code == Code::NotFound => Ok(Progress::Idle),
                progress => progress,
            };
            drop(turn);
            // Only a sale that failed can end the outage, or a dead shard would fill the log.
            if std::mem::replace(&mut failing, progress.is_err()) || failing {
                OUTAGE.observe(progress.as_ref());
            }
            match progress {
                Ok(Progress::Behind) => continue,
                Ok(_) => sleep(LINGER).await,
                Err(_) => sleep(ROUND).await,
            }
            let mut awake = self.awake.lock();
            if matches!(progress, Ok(Progress::Idle)) && awake.get(&sale) == Some(&false) {
                awake.remove(&sale);
                return;
            }
        }
    }
}
