//! Three things call for a step: a ledger's bell, a change in Postgres's outbox, and a slow
//! sweep that finds whatever those two missed.

use std::sync::Arc;
use std::time::Duration;

use batch::{Batcher, Limits};
use breaker::Outage;
use database::{Cursor, SaleTotals};
use domain::{Result, SaleId};
use foldhash::HashMap;
use futures_util::future::join_all;
use ledger::WakeChannel;
use operations::Stores;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::{Progress, ROUND, diagnosis, repeat, write, write_together};

const STEPS_AT_ONCE: usize = 4;
const SALES_PER_STEP: Limits = Limits::new(32, 2);
/// A busy sale lets orders gather between its steps, and for longer the more sales are busy. That
/// leaves the cores to the buyers, and the writer well under a second behind.
const LINGER: Duration = Duration::from_millis(50);
const LINGER_PER_BUSY_SALE: Duration = Duration::from_micros(500);
const LONGEST_LINGER: Duration = Duration::from_millis(300);
const SALES_PER_SWEEP: i64 = 100;
const BEFORE_EVERY_SALE: SaleId = SaleId(i64::MIN);

struct Dispatcher {
    stores: Stores,
    /// The sales that have a task, and whether they called again since its last step began.
    awake: Mutex<HashMap<SaleId, bool>>,
    turns: Arc<Semaphore>,
    together: Arc<Batcher<(), SaleId, Progress>>,
}

pub async fn run(stores: Stores) {
    let turns = Arc::new(Semaphore::new(STEPS_AT_ONCE));
    let shared = (stores.clone(), turns.clone());
    let together = Batcher::new(SALES_PER_STEP, move |(), sales: Vec<_>| {
        let (stores, turns) = shared.clone();
        async move {
            let _turn = turns.acquire().await;
            Ok(write_together(&stores, &sales).await)
        }
    });
    let dispatcher = Arc::new(Dispatcher { stores, awake: Mutex::default(), turns, together });
    let watch_outbox = repeat("reading the outbox", || async {
        let sales =
            dispatcher.stores.database.connection().await?.sales_with_undelivered_changes().await?;
        sales.into_iter().for_each(|sale| dispatcher.wake(sale));
        Ok(0)
    });
    tokio::join!(dispatcher.listen(), dispatcher.keep_sweeping(), watch_outbox);
}

impl Dispatcher {
    async fn listen(self: &Arc<Self>) {
        loop {
            if let Ok(mut bell) = WakeChannel::listen(&self.stores.redis).await {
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
        let mut db = self.stores.database.connection().await?;
        let cursors = db.cursors_after(after, SALES_PER_SWEEP).await?;
        let sales: Vec<_> = cursors.iter().map(|cursor| cursor.sale).collect();
        let standings = db.standings(&sales).await?;
        drop(db);
        let pairs =
            cursors.iter().filter_map(|cursor| Some((cursor, standings.get(&cursor.sale)?)));
        join_all(pairs.map(|(cursor, sale)| self.look_at(cursor, sale))).await;
        Ok(sales.get(SALES_PER_SWEEP as usize - 1).copied())
    }

    async fn look_at(self: &Arc<Self>, cursor: &Cursor, sale: &SaleTotals) {
        if let Ok(state) = self.stores.ledger(sale.id).state().await
            && !diagnosis::is_at_rest(cursor, sale, &state)
        {
            self.wake(sale.id);
        }
    }

    fn wake(self: &Arc<Self>, sale: SaleId) {
        if self.awake.lock().insert(sale, true).is_none() {
            tokio::spawn(self.clone().process_sale(sale));
        }
    }

    fn linger(&self) -> Duration {
        (LINGER + LINGER_PER_BUSY_SALE * self.awake.lock().len() as u32).min(LONGEST_LINGER)
    }

    async fn process_sale(self: Arc<Self>, sale: SaleId) {
        static OUTAGE: Outage = Outage::new("writing orders");
        let (mut alone, mut failing) = (false, false);
        loop {
            self.awake.lock().insert(sale, false);
            let progress = if alone {
                let _turn = self.turns.acquire().await;
                write(&self.stores, sale).await
            } else {
                self.together.submit((), sale).await
            };
            alone = matches!(progress, Ok(Progress::Behind) | Err(_));
            // Only a sale that failed can end the outage, or a dead shard would fill the log.
            if std::mem::replace(&mut failing, progress.is_err()) || failing {
                OUTAGE.observe(progress.as_ref());
            }
            match progress {
                Ok(Progress::Behind) => continue,
                Ok(_) => sleep(self.linger()).await,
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
