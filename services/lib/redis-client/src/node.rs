use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use breaker::Breaker;
use redis::aio::{MultiplexedConnection, PubSub};
use redis::{Cmd, ConnectionInfo, FromRedisValue, Pipeline, Value};

use crate::connections::{Connections, RESPONSE_TIMEOUT, Use};
use crate::level::Level;
use crate::{Address, Call, Error, Info, Policy};

const WAIT_MILLISECONDS: u64 = 700;

/// One Redis server.
pub struct Node {
    pub address: Address,
    connections: Connections,
    breaker: Breaker,
    pub(crate) level: Level,
    /// True once this address leads to a replica.
    demoted: AtomicBool,
    /// Rises as soon as a replica is seen, and falls only when the probe says so: a replica
    /// that vanishes may just have been promoted.
    pub(crate) replicas: AtomicUsize,
}

impl Node {
    pub(crate) fn new(address: Address, info: ConnectionInfo, policy: Policy) -> Self {
        let connections = Connections::new(info);
        let breaker = Breaker::new(policy.store, &address.to_string());
        let level = Level::new(policy, address.clone());
        Self { address, connections, breaker, level, demoted: false.into(), replicas: 0.into() }
    }

    pub fn is_up(&self) -> bool {
        !self.breaker.is_open() && !self.demoted.load(Relaxed)
    }

    /// Whether an order on this server may be promised. If not, its buyer must wait for Postgres.
    /// An error means that it must not sell at all.
    pub fn is_trusted(&self) -> Result<bool, Error> {
        self.level.trusts_redis(self.generation())
    }

    /// Rises whenever the connections are replaced.
    pub(crate) fn generation(&self) -> u64 {
        self.connections.generation()
    }

    pub(crate) fn replicas_required(&self) -> usize {
        self.replicas.load(Relaxed)
    }

    pub(crate) fn logs_in_as_default(&self) -> bool {
        self.connections.info.redis_settings().username().is_none_or(|name| name == "default")
    }

    /// After a failover behind one address, only new connections reach the new primary.
    pub(crate) fn check_role(&self, replication: &Info) -> Result<(), Error> {
        let is_replica = replication.text("role") == "slave";
        if self.demoted.swap(is_replica, Relaxed) != is_replica {
            tracing::warn!(node = %self.address, is_replica, "Redis has changed its role");
        }
        if is_replica {
            self.connections.discard_generation(self.generation());
            return Err(Error::NoPrimary(format!("{} is a replica", self.address)));
        }
        Ok(())
    }

    /// Sends one command even when the breaker is open, which makes it the breaker's probe.
    pub async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, Error> {
        self.with_connection(Use::Probing, async |connection| {
            Ok(command.query_async(connection).await?)
        })
        .await
    }

    pub async fn info(&self, sections: &[&str]) -> Result<Info, Error> {
        Ok(Info::parse(&self.ask::<String>(redis::cmd("INFO").arg(sections)).await?))
    }

    /// `None` where the command is forbidden or removed, as on managed Redis.
    pub async fn ask_if_allowed<T: FromRedisValue>(
        &self,
        command: &Cmd,
    ) -> Result<Option<T>, Error> {
        match self.ask(command).await {
            Err(error) if matches!(error.code(), Some("ERR" | "NOPERM")) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// `None` unless the server shows every one of these settings.
    pub async fn config(&self, names: &[&str]) -> Result<Option<Info>, Error> {
        let values = self.ask_if_allowed(redis::cmd("CONFIG").arg("GET").arg(names)).await?;
        Ok(values.map(Info).filter(|shown| names.iter().all(|name| shown.0.contains_key(*name))))
    }

    pub(crate) async fn subscribe(&self, channel: &str) -> Result<PubSub, Error> {
        let subscribed = tokio::time::timeout(RESPONSE_TIMEOUT, async {
            let mut subscription =
                redis::Client::open(self.connections.info.clone())?.get_async_pubsub().await?;
            subscription.subscribe(channel).await?;
            Ok(subscription)
        });
        subscribed.await.unwrap_or(Err(Error::Busy))
    }

    /// With `asking`, `ASKING` goes first, as a Cluster requires while a slot moves.
    pub(crate) async fn run(&self, call: &Call<'_>, asking: bool) -> Result<Value, Error> {
        if !self.is_up() {
            return Err(Error::BreakerOpen);
        }
        if call.needs_trust && !self.is_trusted()? {
            return Err(Error::NoPrimary("its level of durability has just changed".into()));
        }
        let replicated = call.durable && self.level.waits_for_replicas();
        let how = if replicated { Use::Waiting } else { Use::Shared };
        self.with_connection(how, async |connection| {
            match self.send(connection, call, &call.command, asking, replicated).await {
                Err(error) if error.code() == Some("NOSCRIPT") => {
                    self.send(connection, call, &call.with_source(), asking, replicated).await
                }
                reply => reply,
            }
        })
        .await
    }

    /// One round trip: the script and, for replicas, the wait for them.
    async fn send(
        &self,
        connection: &mut MultiplexedConnection,
        call: &Call<'_>,
        script: &Cmd,
        asking: bool,
        replicated: bool,
    ) -> Result<Value, Error> {
        if !replicated && !asking {
            return Ok(script.query_async(connection).await?);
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
            pipeline.cmd("WAIT").arg(self.replicas_required().max(1)).arg(WAIT_MILLISECONDS);
            pipeline.cmd("INFO").arg("replication");
        }
        let replies: Vec<Value> = pipeline.ignore_errors().query_async(connection).await?;
        let mut replies =
            replies.into_iter().map(Value::extract_error).collect::<Result<Vec<_>, _>>()?;
        if replicated && let [.., Value::Int(acknowledged), Value::BulkString(info)] = &replies[..]
        {
            let online = Info::parse(&String::from_utf8_lossy(info)).online_replicas();
            self.confirm(connection, *acknowledged as usize, online).await?;
        } else if replicated {
            return Err(Error::NotReplicated { acknowledged: 0, required: 1 });
        }
        Ok(replies.swap_remove(usize::from(asking)))
    }

    /// Any replica may be the one that is promoted, so all of them must have the write.
    async fn confirm(
        &self,
        connection: &mut MultiplexedConnection,
        mut acknowledged: usize,
        online: usize,
    ) -> Result<(), Error> {
        let known = self.replicas.fetch_max(online, Relaxed).max(1);
        if online > known && acknowledged < online {
            let mut wait = redis::cmd("WAIT");
            acknowledged = wait.arg(online).arg(WAIT_MILLISECONDS).query_async(connection).await?;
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
        how: Use,
        work: impl AsyncFnOnce(&mut MultiplexedConnection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut lease = self.connections.lease(how).await.inspect_err(|error| {
            if let Error::Redis(error) = error {
                self.breaker.failed(error);
            }
        })?;
        let result = work(&mut lease.connection).await;
        match &result {
            Err(Error::Redis(error))
                if matches!(error.code(), None | Some("LOADING" | "BUSY" | "READONLY")) =>
            {
                // A dropped connection is one failure, however many calls were on it.
                if self.connections.discard(lease) || !error.is_connection_dropped() {
                    self.breaker.failed(error);
                }
            }
            _ => self.breaker.succeeded(),
        }
        result
    }
}
