use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use breaker::Breaker;
use parking_lot::Mutex;
use redis::aio::{MultiplexedConnection, PubSub};
use redis::{Cmd, ConnectionInfo, FromRedisValue, Pipeline, Value};

use crate::connections::{Connections, RESPONSE_TIMEOUT, Use};
use crate::{Address, Call, Durability, Error, Info, Policy};

const WAIT_MILLISECONDS: u64 = 700;

/// One Redis server.
pub struct Node {
    pub address: Address,
    connections: Connections,
    breaker: Breaker,
    policy: Policy,
    /// Rises as soon as a replica is seen, and falls only when the watcher says so: a replica
    /// that vanishes may just have been promoted.
    pub(crate) replicas: AtomicUsize,
    pub(crate) risk: Mutex<Option<String>>,
}

impl Node {
    pub(crate) fn new(address: Address, info: ConnectionInfo, policy: Policy) -> Self {
        let connections = Connections::new(info);
        let breaker = Breaker::new(policy.store, &address.to_string());
        let risk = policy.durability.ne(&Durability::None).then(|| crate::safety::UNCHECKED.into());
        Self { address, connections, breaker, policy, replicas: 1.into(), risk: Mutex::new(risk) }
    }

    pub fn is_up(&self) -> bool {
        !self.breaker.is_open()
    }

    pub(crate) fn check_safe(&self) -> Result<(), Error> {
        self.risk.lock().clone().map_or(Ok(()), |risk| Err(Error::Unsafe(risk)))
    }

    /// Sends one command even when the breaker is open, which makes it the breaker's probe.
    pub async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, Error> {
        self.with_connection(Use::Probing, async |link| Ok(command.query_async(link).await?)).await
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
                redis::Client::open(self.connections.info.clone())?.get_async_pubsub().await?;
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
        let how = if self.waits_for_replicas(call) { Use::Waiting } else { Use::Shared };
        self.with_connection(how, async |link| {
            match self.send(link, call, &call.command, asking).await {
                Err(error) if error.code() == Some("NOSCRIPT") => {
                    self.send(link, call, &call.with_source(), asking).await
                }
                reply => reply,
            }
        })
        .await
    }

    fn waits_for_replicas(&self, call: &Call<'_>) -> bool {
        call.durable && self.policy.durability == Durability::Replica
    }

    /// One round trip: the script and, for replicas, the wait for them.
    async fn send(
        &self,
        link: &mut MultiplexedConnection,
        call: &Call<'_>,
        script: &Cmd,
        asking: bool,
    ) -> Result<Value, Error> {
        let replicated = self.waits_for_replicas(call);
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
        how: Use,
        work: impl AsyncFnOnce(&mut MultiplexedConnection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut lease = self.connections.lease(how).await.inspect_err(|error| {
            if let Error::Redis(error) = error {
                self.breaker.failed(error);
            }
        })?;
        let result = work(&mut lease.link).await;
        match &result {
            Err(Error::Redis(error)) if matches!(error.code(), None | Some("LOADING" | "BUSY")) => {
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
