//! The one place that knows whether Redis is a single server, a Sentinel set or a Cluster.
//!
//! | File | Job |
//! |---|---|
//! | `url` | what `SECKILL_REDIS_URL` may say |
//! | `node` | one server: its breaker, and `WAIT` |
//! | `address`, `connections`, `info` | where it is, the way there, and what it says of itself |
//! | `script` | a Lua script and one call of it |
//! | `watch` | keeps the map of primaries fresh, with `sentinel` or `cluster` |
//! | `safety` | whether a server can lose what it acknowledged |
//!
//! The `redis` crate's own Cluster client has only one connection per node, which `WAIT` would
//! block for every sale, and hides which shard failed. So calls are routed here.

mod address;
mod cluster;
mod connections;
mod info;
mod node;
pub mod safety;
mod script;
mod sentinel;
mod slot_map;
mod url;

use std::sync::Arc;
use std::time::Duration;

use domain::Code;
use redis::FromRedisValue;

pub use address::Address;
pub use cluster::slot_of;
pub use info::Info;
pub use node::Node;
pub use safety::{Durability, Policy};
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

impl From<Error> for domain::Error {
    fn from(error: Error) -> Self {
        Self::new(Code::Unavailable, "Redis is unavailable. Send the same request again.")
            .because(error)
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

    /// Succeeds when every primary answers and keeps what it acknowledges.
    pub async fn check(&self) -> Result<(), Error> {
        self.map.refresh().await?;
        self.primaries().iter().try_for_each(|node| node.check_safe())
    }

    /// Whether any primary can take orders.
    pub fn can_sell(&self) -> bool {
        self.primaries().iter().any(|node| node.is_up() && node.check_safe().is_ok())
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

    /// Subscribes on a primary that answers; a Cluster passes messages to all of its nodes.
    pub async fn subscribe(&self, channel: &str) -> Result<(Arc<Node>, redis::aio::PubSub), Error> {
        let node = self.primaries().into_iter().find(|node| node.is_up());
        let node = node.ok_or(Error::BreakerOpen)?;
        let subscription = node.subscribe(channel).await?;
        Ok((node, subscription))
    }
}
