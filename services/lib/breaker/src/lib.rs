//! What keeps an outage from becoming an avalanche, of calls or of log lines.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// One failure may be a dropped connection; this many in a row are an outage.
const FAILURES_TO_OPEN: u32 = 3;

/// Refuses calls to a store that keeps failing. No request is spent on probing: the breaker's
/// owner probes in the background and reports here, so a refusal never waits for a timeout.
pub struct Breaker {
    store: &'static str,
    name: String,
    failures: AtomicU32,
    gauge: metrics::Gauge,
}

impl Breaker {
    pub fn new(store: &'static str, name: &str) -> Self {
        let gauge =
            metrics::gauge!("seckill_breaker_open", "store" => store, "name" => name.to_owned());
        gauge.set(0);
        Self { store, name: name.to_owned(), failures: AtomicU32::new(0), gauge }
    }

    pub fn is_open(&self) -> bool {
        self.failures.load(Relaxed) >= FAILURES_TO_OPEN
    }

    pub fn succeeded(&self) {
        if self.failures.swap(0, Relaxed) >= FAILURES_TO_OPEN {
            self.gauge.set(0);
            tracing::info!(store = self.store, name = self.name, "circuit breaker closed");
        }
    }

    pub fn failed(&self, cause: &dyn Display) {
        if self.failures.fetch_add(1, Relaxed) + 1 == FAILURES_TO_OPEN {
            self.gauge.set(1);
            tracing::warn!(store = self.store, name = self.name, %cause, "circuit breaker opened");
        }
    }
}

impl Drop for Breaker {
    fn drop(&mut self) {
        self.gauge.set(0);
    }
}

/// Logs when repeated work starts to fail and when it works again, and nothing in between.
pub struct Outage {
    work: &'static str,
    failing: AtomicBool,
}

impl Outage {
    pub const fn new(work: &'static str) -> Self {
        Self { work, failing: AtomicBool::new(false) }
    }

    pub fn observe<T>(&self, result: Result<T, impl Display>) -> Option<T> {
        match (&result, self.failing.swap(result.is_err(), Relaxed)) {
            (Err(cause), false) => tracing::warn!(%cause, "{} failed; retrying", self.work),
            (Ok(_), true) => tracing::info!("{} works again", self.work),
            _ => {}
        }
        result.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opens_on_failures_in_a_row_and_closes_on_a_probe() {
        let breaker = Breaker::new("redis", "test");
        let fail = |times| (0..times).for_each(|_| breaker.failed(&"down"));
        fail(2);
        breaker.succeeded();
        fail(2);
        assert!(!breaker.is_open());
        fail(1);
        assert!(breaker.is_open());
        breaker.succeeded();
        assert!(!breaker.is_open());
    }
}
