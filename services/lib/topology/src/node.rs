use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use breaker::Breaker;
use deadpool::managed::{self, Metrics, Object, Pool, PoolError, RecycleResult};
use parking_lot::Mutex;
use redis::aio::{MultiplexedConnection, PubSub};
use redis::{Cmd, ConnectionInfo, FromRedisValue, Pipeline, RedisError, Value};

use crate::{Call, Durability, Error, Policy};

/// Past this a call's outcome is unknown, and its buyers are told to retry.
const RESPONSE_TIMEOUT: Duration = Duration::from_millis(1500);
const WAIT_MILLISECONDS: u64 = 700;
/// A call has a connection to itself, because `WAIT` blocks it.
const CONNECTIONS: usize = 32;
/// A connection that worked this recently is handed out without a ping.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub(crate) fn parse(text: &str, default_port: u16) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, port.parse().ok()?),
            _ => (text, default_port),
        };
        Some(Self { host: host.trim_matches(['[', ']']).into(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// The reply to `INFO`, or to `CONFIG GET`.
#[derive(Default)]
pub struct Info(pub HashMap<String, String>);

impl Info {
    pub fn parse(text: &str) -> Self {
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Self(fields.map(|(name, value)| (name.into(), value.into())).collect())
    }

    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn number(&self, name: &str) -> f64 {
        self.text(name).parse().unwrap_or(0.0)
    }

    pub fn online_replicas(&self) -> usize {
        self.0.values().filter(|value| value.contains("state=online")).count()
    }
}

/// deadpool-redis, without its round trip on every checkout.
struct Manager(deadpool_redis::Manager);

impl managed::Manager for Manager {
    type Type = MultiplexedConnection;
    type Error = RedisError;

    async fn create(&self) -> Result<Self::Type, RedisError> {
        self.0.create().await
    }

    async fn recycle(&self, link: &mut Self::Type, age: &Metrics) -> RecycleResult<RedisError> {
        if age.last_used() < TRUSTED_FOR { Ok(()) } else { self.0.recycle(link, age).await }
    }
}

/// One Redis server.
pub struct Node {
    pub address: Address,
    info: ConnectionInfo,
    pool: Pool<Manager>,
    breaker: Breaker,
    policy: Policy,
    /// Rises as soon as a replica is seen, and falls only when the watcher says so: a replica
    /// that vanishes may just have been promoted.
    pub(crate) replicas: AtomicUsize,
    pub(crate) risk: Mutex<Option<String>>,
}

impl Node {
    pub(crate) fn new(address: Address, info: ConnectionInfo, policy: Policy) -> Self {
        let manager = deadpool_redis::Manager::new(info.clone()).expect("the address is parsed");
        let pool = Pool::builder(Manager(manager))
            .max_size(CONNECTIONS)
            .wait_timeout(Some(RESPONSE_TIMEOUT))
            .runtime(deadpool::Runtime::Tokio1)
            .build()
            .expect("a runtime is set");
        let breaker = Breaker::new(policy.store, &address.to_string());
        let risk = policy.durability.ne(&Durability::None).then(|| crate::safety::UNCHECKED.into());
        Self { address, info, pool, breaker, policy, replicas: 1.into(), risk: Mutex::new(risk) }
    }

    pub fn is_up(&self) -> bool {
        !self.breaker.is_open()
    }

    pub(crate) fn check_safe(&self) -> Result<(), Error> {
        self.risk.lock().clone().map_or(Ok(()), |risk| Err(Error::Unsafe(risk)))
    }

    /// Sends one command even when the breaker is open, which makes it the breaker's probe.
    pub async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, Error> {
        self.with_connection(async |link| Ok(command.query_async(link).await?)).await
    }

    pub async fn info(&self, sections: &[&str]) -> Result<Info, Error> {
        Ok(Info::parse(&self.ask::<String>(redis::cmd("INFO").arg(sections)).await?))
    }

    /// `None` where `CONFIG` is not allowed, as on managed Redis.
    pub async fn config(&self, names: &[&str]) -> Result<Option<Info>, Error> {
        match self.ask(redis::cmd("CONFIG").arg("GET").arg(names)).await {
            Ok(values) => Ok(Some(Info(values))),
            Err(error) if matches!(error.code(), Some("ERR" | "NOPERM")) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn subscribe(&self, channel: &str) -> Result<PubSub, Error> {
        let subscribed = tokio::time::timeout(RESPONSE_TIMEOUT, async {
            let mut subscription =
                redis::Client::open(self.info.clone())?.get_async_pubsub().await?;
            subscription.subscribe(channel).await?;
            Ok(subscription)
        });
        subscribed.await.unwrap_or(Err(Error::Busy))
    }

    pub(crate) async fn run(&self, call: &Call<'_>, asking: bool) -> Result<Value, Error> {
        if self.breaker.is_open() {
            return Err(Error::BreakerOpen);
        }
        if call.sells {
            self.check_safe()?;
        }
        self.with_connection(async |link| {
            match self.send(link, call, &call.command, asking).await {
                Err(error) if error.code() == Some("NOSCRIPT") => {
                    self.send(link, call, &call.with_source(), asking).await
                }
                reply => reply,
            }
        })
        .await
    }

    /// One round trip: the script and, for replicas, the wait for them.
    async fn send(
        &self,
        link: &mut MultiplexedConnection,
        call: &Call<'_>,
        script: &Cmd,
        asking: bool,
    ) -> Result<Value, Error> {
        let replicated = call.durable && self.policy.durability == Durability::Replica;
        if !replicated && !asking {
            return Ok(script.query_async(link).await?);
        }
        let mut pipeline = Pipeline::new();
        let mut add_keyed = |command: Cmd| {
            if asking {
                pipeline.cmd("ASKING");
            }
            pipeline.add_command(command);
        };
        add_keyed(script.clone());
        if replicated {
            add_keyed(call.touch());
            pipeline.cmd("WAIT").arg(self.replicas.load(Relaxed)).arg(WAIT_MILLISECONDS);
            pipeline.cmd("INFO").arg("replication");
        }
        let replies: Vec<Value> = pipeline.ignore_errors().query_async(link).await?;
        let mut replies =
            replies.into_iter().map(Value::extract_error).collect::<Result<Vec<_>, _>>()?;
        if replicated && let [.., Value::Int(acknowledged), Value::BulkString(info)] = &replies[..]
        {
            let online = Info::parse(&String::from_utf8_lossy(info)).online_replicas();
            self.confirm(link, *acknowledged as usize, online).await?;
        } else if replicated {
            return Err(Error::NotReplicated { acknowledged: 0, required: 1 });
        }
        Ok(replies.swap_remove(usize::from(asking)))
    }

    /// Any replica may be the one that is promoted, so all of them must have the write.
    async fn confirm(
        &self,
        link: &mut MultiplexedConnection,
        mut acknowledged: usize,
        online: usize,
    ) -> Result<(), Error> {
        let known = self.replicas.fetch_max(online, Relaxed);
        if online > known && acknowledged < online {
            let mut wait = redis::cmd("WAIT");
            acknowledged = wait.arg(online).arg(WAIT_MILLISECONDS).query_async(link).await?;
        }
        match known.max(online) {
            required if acknowledged < required => {
                Err(Error::NotReplicated { acknowledged, required })
            }
            _ => Ok(()),
        }
    }

    async fn with_connection<T>(
        &self,
        work: impl AsyncFnOnce(&mut MultiplexedConnection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut link = match self.pool.get().await {
            Ok(link) => link,
            Err(PoolError::Backend(error)) => {
                self.breaker.failed(&error);
                return Err(error.into());
            }
            Err(_) => return Err(Error::Busy),
        };
        link.set_response_timeout(RESPONSE_TIMEOUT);
        let result = work(&mut link).await;
        match &result {
            Err(Error::Redis(error)) if matches!(error.code(), None | Some("LOADING" | "BUSY")) => {
                drop(Object::take(link));
                // The idle connections most likely died with this one.
                self.pool.retain(|_, _| false);
                self.breaker.failed(error);
            }
            _ => self.breaker.succeeded(),
        }
        result
    }
}
