//! A lock in Redis, and Redlock when there are several nodes. It saves work and guards nothing:
//! a holder can stall past its lease, which is why entries carry versions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use redis_client::{Redis, Script};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::lifetime::jittered;

static ACQUIRE: Script = Script::new(include_str!("../../lua/acquire.lua"));
static RENEW: Script = Script::new(include_str!("../../lua/renew.lua"));
static RELEASE: Script = Script::new(include_str!("../../lua/release.lua"));

const LEASE: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
/// Pauses double, so waiters give up after about one lease and a half.
const PAUSES: u32 = 8;

#[derive(Clone)]
pub struct Locks {
    nodes: Arc<[Redis]>,
    lease: Duration,
}

pub enum Attempt {
    Held(Lock),
    Taken,
    /// Too few nodes answered to tell.
    Unreachable,
}

/// Renewed while it lives, and released when it is dropped.
pub struct Lock {
    claim: Claim,
    renewal: JoinHandle<()>,
}

#[derive(Clone)]
struct Claim {
    locks: Locks,
    key: [String; 1],
    /// Tells our lock from the one that someone took after ours expired.
    token: String,
}

impl Locks {
    pub fn new(nodes: Vec<Redis>) -> Self {
        Self { nodes: nodes.into(), lease: LEASE }
    }

    pub fn with_lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    pub async fn try_acquire(&self, name: &str) -> Attempt {
        let claim = Claim {
            locks: self.clone(),
            key: [format!("seckill:lock:{name}")],
            token: Uuid::new_v4().to_string(),
        };
        let (began, majority) = (Instant::now(), self.nodes.len() / 2 + 1);
        let votes = claim.ask_all(&ACQUIRE).await;
        if votes.iter().filter(|granted| **granted).count() >= majority
            && began.elapsed() < self.lease / 2
        {
            return Attempt::Held(Lock {
                renewal: tokio::spawn(claim.clone().keep_renewing()),
                claim,
            });
        }
        if votes.contains(&true) {
            claim.ask_all(&RELEASE).await;
        }
        if votes.len() >= majority { Attempt::Taken } else { Attempt::Unreachable }
    }

    /// Waits for the lock, unless `done` finds that another holder did the work: that is the
    /// `Err`. Without Redis, or after a long wait, the caller goes ahead with no lock.
    pub async fn acquire_unless<T, F>(
        &self,
        name: &str,
        done: impl Fn() -> F,
    ) -> Result<Option<Lock>, T>
    where
        F: Future<Output = Option<T>>,
    {
        for pauses in 0..PAUSES {
            if let Some(found) = done().await {
                return Err(found);
            }
            match self.try_acquire(name).await {
                // The last holder may have finished between the look above and the lock.
                Attempt::Held(lock) => return done().await.map_or(Ok(Some(lock)), Err),
                Attempt::Taken => sleep(jittered(FIRST_PAUSE * (1 << pauses))).await,
                Attempt::Unreachable => break,
            }
        }
        Ok(None)
    }
}

impl Claim {
    /// The answers of the nodes that gave one in time.
    async fn ask_all(&self, script: &Script) -> Vec<bool> {
        let Locks { nodes, lease } = &self.locks;
        let call = script.call(&self.key).arg((&self.token, lease.as_millis() as u64));
        let answers = join_all(nodes.iter().map(|node| timeout(*lease / 4, node.run(&call)))).await;
        answers.into_iter().flatten().flatten().collect()
    }

    async fn keep_renewing(self) {
        loop {
            sleep(self.locks.lease / 3).await;
            self.ask_all(&RENEW).await;
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.renewal.abort();
        let claim = self.claim.clone();
        tokio::spawn(async move { claim.ask_all(&RELEASE).await });
    }
}
