//! Gives a task to each sale whose ledger calls for a writer, for as long as it has orders queued.

use std::sync::Arc;
use std::time::Duration;

use batch::{Batcher, Limits};
use breaker::Outage;
use domain::{Result, SaleId};
use foldhash::HashMap;
use operations::Stores;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::optimistic::take_optimistic_steps;
use crate::{Progress, ROUND, Step, write, write_together};

/// Of each kind, so that rebuilds never keep other sales' orders waiting.
const STEPS_AT_ONCE: usize = 2;
const SALES_PER_STEP: Limits = Limits::new(32, 2);
/// A busy sale lets orders gather between its steps, and for longer the more sales are busy. That
/// leaves the cores to the buyers, and the writer well under a second behind.
const PAUSE: Duration = Duration::from_millis(50);
const PAUSE_PER_BUSY_SALE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(300);
/// It doubles for as long as another writer has the sale.
const FIRST_PAUSE_WHEN_LOCKED: Duration = Duration::from_millis(2);

pub struct Dispatcher {
    stores: Stores,
    /// The sales that have a task, and whether they called again since its last step began.
    awake: Mutex<HashMap<SaleId, bool>>,
    alone: Semaphore,
    together: Arc<Batcher<(), SaleId, Step>>,
    shared: Arc<SharedSteps>,
    /// When optimistic steps may next be tried. The one sale that takes them holds the lock.
    optimistic_from: tokio::sync::Mutex<Instant>,
}

/// The connections that busy sales share, and a turn for each.
struct SharedSteps {
    stores: Stores,
    turns: Semaphore,
}

impl Dispatcher {
    pub fn new(stores: Stores, for_shared_steps: Stores) -> Arc<Self> {
        let turns = Semaphore::new(STEPS_AT_ONCE);
        let shared = Arc::new(SharedSteps { stores: for_shared_steps, turns });
        let for_batches = shared.clone();
        let together = Batcher::new(SALES_PER_STEP, move |(), sales: Vec<_>| {
            let shared = for_batches.clone();
            async move {
                let _turn = shared.turns.acquire().await;
                Ok(write_together(&shared.stores, &sales).await)
            }
        });
        Arc::new(Self {
            stores,
            awake: Mutex::default(),
            alone: Semaphore::new(STEPS_AT_ONCE),
            together,
            shared,
            optimistic_from: Instant::now().into(),
        })
    }

    /// Calls `connected` each time that it may have missed some calls.
    pub async fn listen(self: &Arc<Self>, connected: impl Fn()) {
        ledger::listen_for_wakes(&self.stores.redis, connected, |sale| self.wake(sale)).await
    }

    pub fn wake(self: &Arc<Self>, sale: SaleId) {
        if self.awake.lock().insert(sale, true).is_none() {
            tokio::spawn(self.clone().process_sale(sale));
        }
    }

    /// Returns false if the sale has no task.
    pub fn wake_if_busy(&self, sale: SaleId) -> bool {
        self.awake.lock().get_mut(&sale).map(|called| *called = true).is_some()
    }

    async fn process_sale(self: Arc<Self>, sale: SaleId) {
        static OUTAGE: Outage = Outage::new("writing orders");
        let (mut alone, mut failing, mut when_locked) = (false, false, FIRST_PAUSE_WHEN_LOCKED);
        loop {
            self.awake.lock().insert(sale, false);
            let step = self.step(sale, alone).await;
            // Only a sale that failed can end the outage, or a dead shard would fill the log.
            if std::mem::replace(&mut failing, step.is_err()) || failing {
                OUTAGE.observe(step.as_ref());
            }
            let progress = step.as_ref().map(|step| step.progress).ok();
            alone = matches!(progress, Some(Progress::Behind) | None);
            match step {
                Err(_) => sleep(ROUND).await,
                Ok(Step { progress: Progress::Locked, .. }) => {
                    sleep(when_locked).await;
                    when_locked = ROUND.min(when_locked * 2);
                    continue;
                }
                Ok(Step { progress: Progress::Busy, awaited: true }) => {
                    self.try_optimistic_steps(sale).await
                }
                Ok(Step { progress: Progress::Behind, .. } | Step { awaited: true, .. }) => {}
                Ok(_) => sleep(self.pause()).await,
            }
            when_locked = FIRST_PAUSE_WHEN_LOCKED;
            let mut awake = self.awake.lock();
            if progress == Some(Progress::Idle) && awake.get(&sale) == Some(&false) {
                awake.remove(&sale);
                return;
            }
        }
    }

    async fn step(&self, sale: SaleId, alone: bool) -> Result<Step> {
        if !alone {
            return self.together.submit((), sale).await;
        }
        let _turn = self.alone.acquire().await;
        // Boxed, so that a task which only waits is small.
        Box::pin(write(&self.stores, sale)).await
    }

    /// A full step follows in any case, and reports any error. A try that writes nothing has only
    /// kept buyers waiting, so the next one comes later.
    async fn try_optimistic_steps(&self, sale: SaleId) {
        if let Ok(mut from) = self.optimistic_from.try_lock()
            && *from <= Instant::now()
            && let Ok(_turn) = self.shared.turns.try_acquire()
            && !Box::pin(take_optimistic_steps(&self.shared.stores, sale)).await.unwrap_or(false)
        {
            *from = Instant::now() + ROUND;
        }
    }

    fn pause(&self) -> Duration {
        (PAUSE + PAUSE_PER_BUSY_SALE * self.awake.lock().len() as u32).min(LONGEST_PAUSE)
    }
}
