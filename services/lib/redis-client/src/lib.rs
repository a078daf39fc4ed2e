//! The one place that knows whether Redis is a single server, a Sentinel set or a Cluster.
//!
//! | File | Job |
//! |---|---|
//! | `url` | what `SECKILL_REDIS_URL` may say |
//! | `node` | one server: its breaker, and `WAIT` |
//! | `address`, `connections`, `info` | where it is, the way there, and what it says of itself |
//! | `script` | a Lua script and one call of it |
//! | `subscription` | the messages of one channel |
//! | `slot_map`, `probe` | keep the map of primaries fresh, with `sentinel` or `cluster` |
//! | `durability`, `risks`, `level` | the levels; what a server can lose; the level in force on it |
//!
//! The `redis` crate's own Cluster client has only one connection per node, which `WAIT` would
//! block for every sale, and hides which shard failed. So calls are routed here.

mod address;
mod cluster;
mod connections;
mod durability;
mod info;
mod level;
mod node;
mod probe;
mod risks;
mod script;
mod sentinel;
mod slot_map;
mod subscription;
mod url;

use std::sync::Arc;
use std::time::Duration;

use redis::FromRedisValue;

pub use address::Address;
pub use cluster::slot_of;
pub use durability::{Assessment, Durability, Policy, Risk};
pub use info::Info;
pub use node::Node;
pub use script::{Call, Script};
use slot_map::SlotMap;
pub use url::{Kind, RedisUrl};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Redis(#[from] redis::RedisError),
    #[error("no connection came free in time")]
    Busy,
    #[error("the circuit breaker is open")]
    BreakerOpen,
    #[error("no primary is confirmed: {0}")]
    NoPrimary(String),
    #[error("{acknowledged} of {required} replicas acknowledged the write")]
    NotReplicated { acknowledged: usize, required: usize },
    #[error("{0}")]
    Unsafe(String),
}

impl Error {
    /// The server's error code. Valkey words its messages differently, but keeps the codes.
    pub fn code(&self) -> Option<&str> {
        if let Self::Redis(error) = self { error.code() } else { None }
    }

    /// Whether waiting may help, as it does not with a wrong password or an unsafe setting.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Redis(error) => error.is_io_error() || error.code() == Some("LOADING"),
            error => !matches!(error, Self::Unsafe(_)),
        }
    }
}

/// A slot's keys move in milliseconds; this many tries cover a few hundred.
const REDIRECTIONS: usize = 40;
const REDIRECTION_PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Redis {
    map: Arc<SlotMap>,
}

impl Redis {
    /// Looks for the primaries once, then keeps watching them for as long as a handle lives.
    /// It succeeds even when Redis is down; `check` tells.
    pub async fn connect(url: RedisUrl, policy: Policy) -> Self {
        Self { map: SlotMap::watch(url, policy).await }
    }

    /// Succeeds when every primary answers, and can keep the level of durability.
    pub async fn check(&self) -> Result<(), Error> {
        self.map.refresh().await?;
        self.primaries().iter().try_for_each(|node| node.is_trusted().map(drop))
    }

    /// What `policy` would make of a primary as it is now.
    pub async fn assess(&self, node: &Node, policy: Policy) -> Result<Assessment, Error> {
        risks::assess(node, policy, self.map.failover()).await
    }

    /// Whether any primary can take orders.
    pub fn can_sell(&self) -> bool {
        self.primaries().iter().any(|node| node.is_up() && node.is_trusted().is_ok())
    }

    pub fn primaries(&self) -> Vec<Arc<Node>> {
        self.map.primaries()
    }

    pub fn primary_of(&self, key: &str) -> Result<Arc<Node>, Error> {
        self.map.owner(key)
    }

    /// Runs a script on the primary that owns its keys, following a slot that is on the move.
    /// An error leaves the outcome unknown, so every script must be safe to repeat.
    pub async fn run<T: FromRedisValue>(&self, call: &Call<'_>) -> Result<T, Error> {
        let (mut node, mut asking) = (self.map.owner(call.first_key())?, false);
        for tries_left in (0..REDIRECTIONS).rev() {
            let error = match node.run(call, asking).await {
                Ok(reply) => {
                    return Ok(T::from_redis_value(reply).map_err(redis::RedisError::from)?);
                }
                Err(Error::Redis(error)) if tries_left > 0 => error,
                Err(error) => return Err(error),
            };
            (node, asking) = match (error.code(), error.redirect_node()) {
                (Some("ASK"), Some((to, _))) => (self.map.redirected(to, &node)?, true),
                (Some("MOVED"), Some((to, _))) if !asking => {
                    (self.map.redirected(to, &node)?, false)
                }
                (Some("TRYAGAIN" | "MOVED"), _) => {
                    tokio::time::sleep(REDIRECTION_PAUSE).await;
                    (self.map.owner(call.first_key())?, false)
                }
                _ => return Err(error.into()),
            };
        }
        unreachable!("the last try returns")
    }
}
