use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU32;
use std::sync::{Arc, Weak};
use std::time::Duration;

use domain::{Code, Error, Result};
use foldhash::fast::RandomState;
use governor::clock::DefaultClock;
use governor::state::keyed::DashMapStateStore;
use governor::{Quota, RateLimiter};

type Limiter = RateLimiter<u64, DashMapStateStore<u64, RandomState>, DefaultClock>;

const FORGET_EVERY: Duration = Duration::from_secs(1);

/// So many requests a second for each key, in bursts of twice that. Keys are kept as hashes, and
/// only until their allowance is full again, so memory follows the last seconds' traffic.
pub struct RateLimit {
    limiter: Arc<Limiter>,
    hasher: foldhash::quality::RandomState,
    refusal: &'static str,
}

impl RateLimit {
    pub fn new(per_second: NonZeroU32, refusal: &'static str) -> Self {
        let quota =
            Quota::per_second(per_second).allow_burst(per_second.saturating_add(per_second.get()));
        let limiter = Arc::new(RateLimiter::new(
            quota,
            DashMapStateStore::default(),
            DefaultClock::default(),
        ));
        tokio::spawn(keep_forgetting(Arc::downgrade(&limiter)));
        Self { limiter, hasher: Default::default(), refusal }
    }

    pub fn check(&self, key: impl Hash) -> Result<()> {
        let allowed = self.limiter.check_key(&self.hasher.hash_one(key));
        allowed.map_err(|_| Error::new(Code::RateLimited, self.refusal))
    }
}

async fn keep_forgetting(limiter: Weak<Limiter>) {
    loop {
        tokio::time::sleep(FORGET_EVERY).await;
        let Some(limiter) = limiter.upgrade() else { return };
        limiter.retain_recent();
    }
}
