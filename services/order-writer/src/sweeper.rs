//! The work that no buyer has asked for: changes in Postgres's outbox, and a sweep of every ledger
//! for whatever the wake channel missed. It reads a page of sales and takes two steps at a time,
//! however many sales need one, so it costs bounded memory and never crowds out the dispatcher.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use breaker::Outage;
use domain::{Result, SaleId};
use foldhash::HashMap;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use ledger::{Phase, State};
use operations::Stores;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::dispatcher::Dispatcher;
use crate::{Progress, ROUND, diagnosis, repeat, write};

const STEPS_AT_ONCE: usize = 2;
const SALES_PER_PAGE: i64 = 100;
const BEFORE_EVERY_SALE: SaleId = SaleId(i64::MIN);

pub struct Sweeper {
    stores: Stores,
    dispatcher: Arc<Dispatcher>,
    turns: Semaphore,
    must_hurry: AtomicBool,
}

impl Sweeper {
    pub fn new(stores: Stores, dispatcher: Arc<Dispatcher>) -> Self {
        Self { stores, dispatcher, turns: Semaphore::new(STEPS_AT_ONCE), must_hurry: false.into() }
    }

    /// Any ledger may be wrong now, so the sweep starts over, and makes no pauses.
    pub fn hurry(&self) {
        self.must_hurry.store(true, Relaxed);
    }

    pub async fn run(&self) {
        let sweep = async {
            let outage = Outage::new("checking ledgers");
            loop {
                // A store that was away may come back with less than it had.
                if outage.observe(self.sweep().await).is_none() {
                    self.hurry();
                }
                sleep(ROUND).await;
            }
        };
        tokio::join!(
            sweep,
            // Apart, so that a pause of one sale never waits for thousands that have just closed.
            repeat("delivering changes", || self.deliver_changes(false)),
            repeat("delivering closed sales' changes", || self.deliver_changes(true)),
            repeat("looking for stopped sales", || self.look_for_stopped_sales()),
        );
    }

    async fn look_for_stopped_sales(&self) -> Result<u64> {
        let mut connection = self.stores.database.connection().await?;
        metrics::gauge!("seckill_sales_stopped")
            .set(connection.stopped_sales().await?.len() as f64);
        connection
            .sales_to_recover()
            .await?
            .into_iter()
            .for_each(|sale| self.dispatcher.wake(sale));
        Ok(0)
    }

    async fn deliver_changes(&self, closed: bool) -> Result<u64> {
        let mut after = BEFORE_EVERY_SALE;
        loop {
            let mut connection = self.stores.database.connection().await?;
            let sales =
                connection.sales_with_undelivered_changes(after, closed, SALES_PER_PAGE).await?;
            drop(connection);
            let Some(last) = sales.last().copied() else { return Ok(0) };
            self.step_each(sales).await;
            after = last;
        }
    }

    /// Open sales come first.
    async fn sweep(&self) -> Result<()> {
        let hurrying = self.must_hurry.swap(false, Relaxed);
        for open in [true, false] {
            let mut after = BEFORE_EVERY_SALE;
            while !self.must_hurry.load(Relaxed) {
                let mut connection = self.stores.database.connection().await?;
                let sales = connection.live_sales_after(after, open, SALES_PER_PAGE).await?;
                drop(connection);
                if self.check_ledgers(&sales).await? && !hurrying {
                    self.hurry();
                }
                let Some(last) = sales.get(SALES_PER_PAGE as usize - 1) else { break };
                after = *last;
                if !hurrying {
                    sleep(ROUND).await;
                }
            }
        }
        Ok(())
    }

    /// Returns whether a ledger was missing, which is seldom the only one.
    async fn check_ledgers(&self, sales: &[SaleId]) -> Result<bool> {
        let read =
            async |sale: &SaleId| Some((*sale, self.stores.ledger(*sale).state().await.ok()?));
        let states: HashMap<SaleId, State> =
            join_all(sales.iter().map(read)).await.into_iter().flatten().collect();
        if states.is_empty() {
            return Ok(false);
        }
        let asked: Vec<_> =
            states.iter().map(|(sale, state)| (*sale, Some(state.applied))).collect();
        let all_totals = self.stores.database.connection().await?.totals_of(&asked).await?;
        let (mut to_step, mut any_missing) = (Vec::new(), false);
        for totals in
            all_totals.iter().filter(|totals| !diagnosis::is_at_rest(totals, &states[&totals.id]))
        {
            let state = &states[&totals.id];
            if state.phase == Phase::Ready && state.backlog() > 0 {
                self.dispatcher.wake(totals.id);
            } else {
                to_step.push(totals.id);
                any_missing |= state.phase == Phase::Missing && state.format <= ledger::FORMAT;
            }
        }
        self.step_each(to_step).await;
        Ok(any_missing)
    }

    async fn step_each(&self, sales: Vec<SaleId>) {
        stream::iter(sales).for_each_concurrent(STEPS_AT_ONCE, |sale| self.step(sale)).await;
    }

    /// A sale that is not done after this is found again.
    async fn step(&self, sale: SaleId) {
        static OUTAGE: Outage = Outage::new("bringing a ledger up to date");
        if self.dispatcher.wake_if_busy(sale) {
            return;
        }
        let _turn = self.turns.acquire().await;
        let step = OUTAGE.observe(write(&self.stores, sale).await);
        if step.is_some_and(|step| step.progress == Progress::Behind) {
            self.dispatcher.wake(sale);
        }
    }
}
