//! Keeps a listener under its limit of connections. At the limit, those that have been idle the
//! longest are closed, so a crowd that only holds connections can't keep a buyer out. A connection
//! counts as idle until a request's whole head has come, and again once it has no request under way.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use metrics::{Counter, Gauge};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// Any sooner, and a new connection's first request or an answer's last bytes may be on their way.
const IDLE_AT_LEAST: Duration = Duration::from_millis(100);
/// One search makes room for this share of the limit, so that searches are rare.
const SHARE_CLOSED_AT_ONCE: usize = 32;
const WARN_EVERY: Duration = Duration::from_secs(60);

pub struct OpenConnections {
    listener: &'static str,
    limit: u32,
    places: Arc<Semaphore>,
    by_number: Mutex<HashMap<u64, Arc<Activity>>>,
    next_number: AtomicU64,
    began: Instant,
    warned: Mutex<Option<Instant>>,
    open: Gauge,
    closed: Counter,
}

pub struct Activity {
    began: Instant,
    /// HTTP/2 has many at once.
    requests: AtomicU32,
    /// When its last request ended, in milliseconds since the listener began.
    idle_since: AtomicU64,
    /// Dropped to close the connection.
    keep_open: Mutex<Option<oneshot::Sender<()>>>,
}

impl Activity {
    fn close(&self) {
        self.keep_open.lock().take();
    }

    pub fn begin_request(self: &Arc<Self>) -> RequestUnderWay {
        self.requests.fetch_add(1, Relaxed);
        RequestUnderWay(self.clone())
    }

    pub fn is_busy(&self) -> bool {
        self.requests.load(Relaxed) > 0
    }
}

/// Dropped when the request is answered, or its client gives it up.
pub struct RequestUnderWay(Arc<Activity>);

impl Drop for RequestUnderWay {
    fn drop(&mut self) {
        self.0.idle_since.store(self.0.began.elapsed().as_millis() as u64, Relaxed);
        self.0.requests.fetch_sub(1, Relaxed);
    }
}

/// One connection's place. Dropping it frees the place.
pub struct Place {
    pub activity: Arc<Activity>,
    /// Resolves when the connection is to close.
    pub closing: oneshot::Receiver<()>,
    all: Arc<OpenConnections>,
    number: u64,
    _permit: OwnedSemaphorePermit,
}

impl OpenConnections {
    pub fn new(listener: &'static str, limit: u32) -> Arc<Self> {
        Arc::new(Self {
            listener,
            limit,
            places: Arc::new(Semaphore::new(limit as usize)),
            by_number: Mutex::default(),
            next_number: 0.into(),
            began: Instant::now(),
            warned: Mutex::default(),
            open: metrics::gauge!("seckill_connections_open", "listener" => listener),
            closed: metrics::counter!("seckill_connections_evicted_total", "listener" => listener),
        })
    }

    /// Waits only while every connection is at work on a request.
    pub async fn make_room(self: &Arc<Self>) -> Place {
        let _permit = loop {
            if self.places.available_permits() == 0 {
                self.close_longest_idle();
            }
            if let Ok(permit) =
                tokio::time::timeout(IDLE_AT_LEAST, self.places.clone().acquire_owned()).await
            {
                break permit.expect("the semaphore is never closed");
            }
        };
        let (keep_open, closing) = oneshot::channel();
        let activity = Activity {
            began: self.began,
            requests: 0.into(),
            idle_since: (self.began.elapsed().as_millis() as u64).into(),
            keep_open: Some(keep_open).into(),
        };
        let (activity, number) = (Arc::new(activity), self.next_number.fetch_add(1, Relaxed));
        self.by_number.lock().insert(number, activity.clone());
        self.open.increment(1);
        Place { activity, closing, all: self.clone(), number, _permit }
    }

    /// Asks every connection to close, and returns once all have.
    pub async fn close_all(&self) {
        self.by_number.lock().values().for_each(|activity| activity.close());
        let _ = self.places.acquire_many(self.limit).await;
    }

    /// One look at all of them each second costs less than a timer for every request.
    pub async fn keep_closing_idle(&self, after: Duration) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.idle_for(after).iter().for_each(|(_, activity)| activity.close());
        }
    }

    /// Each with the time since which it has been idle.
    fn idle_for(&self, time: Duration) -> Vec<(u64, Arc<Activity>)> {
        let latest = self.began.elapsed().saturating_sub(time).as_millis() as u64;
        let if_idle = |activity: &Arc<Activity>| {
            let since = activity.idle_since.load(Relaxed);
            (since < latest && !activity.is_busy()).then(|| (since, activity.clone()))
        };
        self.by_number.lock().values().filter_map(if_idle).collect()
    }

    fn close_longest_idle(&self) {
        let mut idle = self.idle_for(IDLE_AT_LEAST);
        idle.sort_unstable_by_key(|(since, _)| *since);
        idle.truncate((self.limit as usize).div_ceil(SHARE_CLOSED_AT_ONCE));
        idle.iter().for_each(|(_, activity)| activity.close());
        self.closed.increment(idle.len() as u64);

        let mut warned = self.warned.lock();
        if warned.is_none_or(|at| at.elapsed() > WARN_EVERY) {
            *warned = Some(Instant::now());
            tracing::warn!(
                listener = self.listener,
                limit = self.limit,
                "connections are at their limit; closing idle ones"
            );
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.all.by_number.lock().remove(&self.number);
        self.all.open.decrement(1);
    }
}
