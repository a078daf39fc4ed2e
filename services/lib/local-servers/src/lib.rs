//! Private Redis and Postgres servers, started from the system's binaries: for `seckill up`,
//! the labs and the tests. None outlives the process that started it.
//!
//! | File | Job |
//! |---|---|
//! | `daemon` | one child process |
//! | `postgres`, `redis` | one server of each kind |
//! | `redis_set` | Redis alone, with Sentinels, or as a Cluster |
//! | `files` | private folders, files and secrets |
//! | `ports` | a port for each server, the same after a restart |
//! | `proxy` | a connection that can be cut |

mod daemon;
mod files;
mod ports;
mod postgres;
mod proxy;
mod redis;
mod redis_set;

use std::time::{Duration, Instant};

pub use daemon::{Daemon, Signal};
pub use files::{private_folder, secret, write_private};
pub use ports::free_port;
pub use postgres::Postgres;
pub use proxy::{Flow, HeldReply, Proxy};
pub use redis::{Host, RedisServer};
pub use redis_set::{RedisSet, Topology};

/// Polls until `probe` has something, for at most a minute.
pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> anyhow::Result<T> {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = probe().await {
            return Ok(found);
        }
        anyhow::ensure!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
