//! Whatever gathers while one call to the ledger is under way becomes the next call. There is no
//! timer: a lone buyer waits for nothing, and a crowd shares one script run and one sync.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use domain::{Code, Error, Outcome, Purchase, Result, SaleId};
use foldhash::HashMap;
use ledger::{Ledger, MAX_BATCH};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use topology::Redis;

struct Waiter {
    purchase: Purchase,
    answer: oneshot::Sender<Result<(Purchase, Outcome)>>,
}

#[derive(Default)]
struct Queue {
    /// Each thread batches its own requests, so one's call overlaps another's parsing. A lane
    /// exists for as long as a task is draining it.
    lanes: HashMap<ThreadId, VecDeque<Waiter>>,
    /// Each request holds a clone until it has its outcome, so the count includes those in a call.
    place: Arc<()>,
}

pub struct Batcher {
    redis: Redis,
    queues: Mutex<HashMap<SaleId, Queue>>,
    max_queue: usize,
    max_backlog: u64,
}

impl Batcher {
    pub fn new(redis: Redis, max_queue: usize, max_backlog: u64) -> Arc<Self> {
        Arc::new(Self { redis, queues: Mutex::default(), max_queue, max_backlog })
    }

    /// Hands the purchase back with its outcome.
    pub async fn reserve(
        self: &Arc<Self>,
        sale: SaleId,
        purchase: Purchase,
    ) -> Result<(Purchase, Outcome)> {
        let (answer, answered) = oneshot::channel();
        let _place = self.enqueue(sale, Waiter { purchase, answer })?;
        answered.await.unwrap_or_else(|_| Err(Error::unavailable("The service is stopping.")))
    }

    fn enqueue(self: &Arc<Self>, sale: SaleId, waiter: Waiter) -> Result<Arc<()>> {
        let mut queues = self.queues.lock();
        let queue = queues.entry(sale).or_default();
        if Arc::strong_count(&queue.place) > self.max_queue {
            return Err(Error::new(Code::Overloaded, "Too many buyers are waiting for this sale."));
        }
        let start_draining = |lane: &ThreadId| {
            tokio::spawn(self.clone().drain(sale, *lane));
            VecDeque::new()
        };
        queue
            .lanes
            .entry(thread::current().id())
            .or_insert_with_key(start_draining)
            .push_back(waiter);
        Ok(queue.place.clone())
    }

    async fn drain(self: Arc<Self>, sale: SaleId, lane: ThreadId) {
        let ledger = Ledger::new(&self.redis, sale);
        while let Some(batch) = self.next_batch(sale, lane).await {
            let purchases: Vec<_> = batch.iter().map(|waiter| &waiter.purchase).collect();
            // A buyer who has hung up hears nothing, and finds the order by retrying.
            match ledger.reserve(&purchases, self.max_backlog).await {
                Ok(outcomes) => {
                    count(&outcomes);
                    for (waiter, outcome) in batch.into_iter().zip(outcomes) {
                        let _ = waiter.answer.send(Ok((waiter.purchase, outcome)));
                    }
                }
                Err(error) => batch
                    .into_iter()
                    .for_each(|waiter| drop(waiter.answer.send(Err(error.clone())))),
            }
        }
    }

    async fn next_batch(&self, sale: SaleId, lane: ThreadId) -> Option<Vec<Waiter>> {
        // Lets the requests that have already arrived join first.
        tokio::task::yield_now().await;
        let mut queues = self.queues.lock();
        let lanes = &mut queues.get_mut(&sale)?.lanes;
        let queue = lanes.get_mut(&lane)?;
        let waiting =
            std::iter::from_fn(|| queue.pop_front()).filter(|waiter| !waiter.answer.is_closed());
        let batch: Vec<_> = waiting.take(MAX_BATCH).collect();
        if batch.is_empty() && lanes.remove(&lane).is_some() && lanes.is_empty() {
            queues.remove(&sale);
        }
        (!batch.is_empty()).then_some(batch)
    }
}

fn count(outcomes: &[Outcome]) {
    metrics::histogram!("seckill_batch_size").record(outcomes.len() as f64);
    for alike in outcomes.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
        let outcome: &'static str = (&alike[0]).into();
        metrics::counter!("seckill_purchases_total", "outcome" => outcome)
            .increment(alike.len() as u64);
    }
}
