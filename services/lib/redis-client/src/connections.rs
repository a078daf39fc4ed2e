use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, Pool, PoolError, RecycleResult};
use redis::aio::MultiplexedConnection;
use redis::{ConnectionInfo, RedisError};
use thread_local::ThreadLocal;

use crate::Error;

/// Past this a call's outcome is unknown, and its buyers are told to retry.
pub const RESPONSE_TIMEOUT: Duration = Duration::from_millis(1500);
const CONNECTIONS_FOR_WAITING: usize = 64;
const CONNECTIONS_FOR_PROBING: usize = 4;
/// A connection that worked this recently is handed out without a ping.
const PING_AFTER_IDLE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// The thread's own connection. Its replies wake no other thread, and calls for different
    /// sales leave in one write and share one sync.
    Shared,
    /// `WAIT` blocks its connection, so such a call has one to itself.
    Waiting,
    /// A probe must never queue behind calls that wait for a dead replica.
    Probing,
}

/// The connections to one server.
pub struct Connections {
    pub info: ConnectionInfo,
    shared: ThreadLocal<Pool<Manager>>,
    waiting: Pool<Manager>,
    probing: Pool<Manager>,
    /// How often they have all been discarded.
    generation: AtomicU64,
}

pub struct Lease {
    pub connection: MultiplexedConnection,
    exclusive: Option<Object<Manager>>,
    generation: u64,
}

impl Connections {
    pub fn new(info: ConnectionInfo) -> Self {
        Self {
            shared: ThreadLocal::new(),
            waiting: pool(&info, CONNECTIONS_FOR_WAITING),
            probing: pool(&info, CONNECTIONS_FOR_PROBING),
            generation: 0.into(),
            info,
        }
    }

    pub async fn lease(&self, how: Use) -> Result<Lease, Error> {
        let pool = match how {
            Use::Shared => self.shared.get_or(|| pool(&self.info, 1)),
            Use::Waiting => &self.waiting,
            Use::Probing => &self.probing,
        };
        let pooled = pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => error.into(),
            _ => Error::Busy,
        })?;
        let mut connection = pooled.clone();
        connection.set_response_timeout(RESPONSE_TIMEOUT);
        let generation = self.generation.load(Relaxed);
        Ok(Lease { connection, exclusive: (how != Use::Shared).then_some(pooled), generation })
    }

    /// The other connections most likely died with this one, so they go too. Returns false when
    /// another call has already reported this failure.
    pub fn discard(&self, Lease { exclusive, generation, .. }: Lease) -> bool {
        drop(exclusive.map(Object::take));
        self.discard_generation(generation)
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Relaxed)
    }

    pub fn discard_generation(&self, generation: u64) -> bool {
        for pool in self.shared.iter().chain([&self.waiting, &self.probing]) {
            pool.retain(|_, _| false);
        }
        self.generation.fetch_max(generation + 1, Relaxed) == generation
    }
}

fn pool(info: &ConnectionInfo, size: usize) -> Pool<Manager> {
    let manager = deadpool_redis::Manager::new(info.clone()).expect("the address is parsed");
    Pool::builder(Manager(manager))
        .max_size(size)
        .wait_timeout(Some(RESPONSE_TIMEOUT))
        .runtime(deadpool::Runtime::Tokio1)
        .build()
        .expect("a runtime is set")
}

/// deadpool-redis, without its round trip on every checkout.
struct Manager(deadpool_redis::Manager);

impl managed::Manager for Manager {
    type Type = MultiplexedConnection;
    type Error = RedisError;

    async fn create(&self) -> Result<Self::Type, RedisError> {
        self.0.create().await
    }

    async fn recycle(
        &self,
        connection: &mut Self::Type,
        age: &Metrics,
    ) -> RecycleResult<RedisError> {
        if age.last_used() < PING_AFTER_IDLE {
            Ok(())
        } else {
            self.0.recycle(connection, age).await
        }
    }
}
