use std::time::{Duration, Instant};

use fastrand::Rng;
use harness::{Api, Instance, Stack, eventually, pause};
use local_servers::{Flow, Proxy, RedisServer, Signal};

use super::Load;
use crate::{NO_WRITER, WRITER};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillApi,
    KillWriters,
    KillRedis,
    CrashPostgres,
    FreezeApi,
    FreezeWriter,
    FreezeRedis,
    FreezePostgres,
    CutRedisReplies,
    CutPostgresReplies,
    FillRedis,
    WipeRedis,
    RollBackRedis,
    FlushRedis,
    CrowdOutLedgers,
    FailOverAndKill,
    FailOverAndDemote,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setup {
    /// It syncs its log. Orders are excused only where that log is destroyed on purpose.
    Durable,
    // None of these is trusted, so no order is ever excused.
    NoPersistence,
    Evicting,
    BehindOneAddress,
}

impl Setup {
    pub fn faults(self) -> Vec<Fault> {
        let of_processes =
            [KillApi, KillWriters, CrashPostgres, CutRedisReplies, CutPostgresReplies];
        let own: &[Fault] = match self {
            Self::Durable => &[
                KillRedis,
                FreezeApi,
                FreezeWriter,
                FreezeRedis,
                FreezePostgres,
                FillRedis,
                WipeRedis,
                RollBackRedis,
            ],
            Self::NoPersistence => &[KillRedis, FlushRedis, FreezeWriter],
            Self::Evicting => &[KillRedis, FillRedis, CrowdOutLedgers],
            Self::BehindOneAddress => &[FailOverAndKill, FailOverAndDemote, FlushRedis],
        };
        [&of_processes, own].concat()
    }
}

use Fault::*;

/// Two APIs and two writers, which reach both stores through proxies.
pub struct World {
    apis: [Instance; 2],
    writers: [Instance; 2],
    to_redis: Proxy,
    to_postgres: Proxy,
    /// With the link over which it follows the primary.
    replica: Option<(RedisServer, Proxy)>,
    pub stack: Stack,
}

impl World {
    pub async fn start(setup: Setup) -> Self {
        let (mut stack, mut replica) = (crate::stack().await, None);
        match setup {
            Setup::Durable => {}
            Setup::NoPersistence => stack.reconfigure_redis("appendonly no").await,
            Setup::Evicting => stack.reconfigure_redis("maxmemory-policy allkeys-lru").await,
            Setup::BehindOneAddress => replica = Some(add_replica(&stack).await),
        }
        let to_redis = Proxy::to(stack.redis.servers[0].port).await.unwrap();
        let to_postgres = Proxy::to(stack.postgres.port).await.unwrap();
        let (redis, postgres) =
            (stack.redis.url_at(to_redis.port), stack.postgres.url_at(to_postgres.port));
        let serve = async |role| {
            stack.serve(&[role, ("REDIS_URL", &redis), ("DATABASE_URL", &postgres)]).await
        };
        let (apis, writers) = (
            [serve(NO_WRITER).await, serve(NO_WRITER).await],
            [serve(WRITER).await, serve(WRITER).await],
        );
        Self { apis, writers, to_redis, to_postgres, replica, stack }
    }

    pub fn apis(&self) -> Vec<Api> {
        self.apis.iter().map(|instance| instance.api.clone()).collect()
    }

    /// Returns how long selling and writing took to resume, from the end of the fault.
    pub async fn inject(
        &mut self,
        fault: Fault,
        random: &mut Rng,
        load: &Load,
    ) -> (Duration, Duration) {
        pause(random.u64(100..400)).await;
        if matches!(fault, WipeRedis | RollBackRedis) {
            return self.lose_data(fault, load).await;
        }
        if matches!(fault, FailOverAndKill | FailOverAndDemote) {
            return self.fail_over(fault, load).await;
        }
        // Some outlast the clients' timeouts, and some don't.
        let (one, lasting) = (
            random.usize(..2),
            pause(if random.bool() { random.u64(50..600) } else { random.u64(1500..3500) }),
        );
        let Self { apis, writers, to_redis, to_postgres, stack, .. } = self;
        let cut = |proxy: &Proxy| proxy.set(Flow::CutAfterWrite);
        match fault {
            KillApi => apis[one].daemon.kill(),
            KillWriters => writers.iter_mut().for_each(|writer| writer.daemon.kill()),
            KillRedis => stack.server().daemon.kill(),
            CrashPostgres => stack.postgres.crash(),
            FreezeApi => apis[one].daemon.signal(Signal::STOP),
            FreezeWriter => writers[one].daemon.signal(Signal::STOP),
            FreezeRedis => stack.server().daemon.signal(Signal::STOP),
            FreezePostgres => to_postgres.set(Flow::Frozen),
            CutRedisReplies => cut(to_redis),
            CutPostgresReplies => cut(to_postgres),
            FlushRedis => stack.ask_redis(&["FLUSHALL"]).await,
            CrowdOutLedgers => crowd_out_ledgers(stack).await,
            _ => stack.ask_redis(&["CONFIG", "SET", "maxmemory", "1"]).await,
        }
        lasting.await;
        match fault {
            KillApi => apis[one].start().await,
            KillWriters => {
                writers[0].start().await;
                writers[1].start().await;
            }
            KillRedis => stack.server().restart().await.unwrap(),
            CrashPostgres => stack.postgres.restart().await.unwrap(),
            FreezeApi => apis[one].daemon.signal(Signal::CONT),
            FreezeWriter => writers[one].daemon.signal(Signal::CONT),
            FreezeRedis => stack.server().daemon.signal(Signal::CONT),
            FillRedis | CrowdOutLedgers => {
                stack.ask_redis(&["CONFIG", "SET", "maxmemory", "0"]).await
            }
            _ => [to_redis, to_postgres].iter().for_each(|proxy| proxy.set(Flow::Open)),
        }
        load.recovery(stack, Instant::now()).await
    }

    /// The replica has missed the last half second when it takes over the address.
    async fn fail_over(&mut self, fault: Fault, load: &Load) -> (Duration, Duration) {
        let (replica, link) = self.replica.take().unwrap();
        link.set(Flow::Frozen);
        pause(500).await;
        replica.ask::<()>(&["REPLICAOF", "NO", "ONE"]).await.unwrap();
        let mut old = std::mem::replace(self.stack.server(), replica);
        let port = self.stack.server().port;
        if fault == FailOverAndKill {
            old.daemon.kill();
        } else {
            old.ask::<()>(&["REPLICAOF", "127.0.0.1", &port.to_string()]).await.unwrap();
        }
        self.to_redis.point_at(port);
        let recovered = load.recovery(&self.stack, Instant::now()).await;
        // A replica that is writing its first log ignores SIGTERM.
        old.daemon.kill();
        self.replica = Some(add_replica(&self.stack).await);
        recovered
    }

    async fn lose_data(&mut self, fault: Fault, load: &Load) -> (Duration, Duration) {
        let backup = (fault == RollBackRedis).then(|| self.stack.back_up_redis());
        pause(500).await;
        let epochs = "SELECT sum(epoch) FROM seckill.stream_cursors";
        let (before, data_loss) =
            (self.stack.number(epochs).await, load.begin_data_loss(&self.stack).await);
        self.stack.roll_back_redis(backup.as_ref()).await;
        let back = Instant::now();
        eventually("a rebuild", async || self.stack.number(epochs).await > before).await;
        let recovered = load.recovery(&self.stack, back).await;
        let audit =
            async || self.apis[0].admin_get("sales/scarce-0/audit").await.json["balanced"] == true;
        eventually("the other sale to be rebuilt", audit).await;
        load.end_data_loss(data_loss);
        recovered
    }
}

async fn add_replica(stack: &Stack) -> (RedisServer, Proxy) {
    stack.ask_redis(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]).await;
    let link = Proxy::to(stack.redis.servers[0].port).await.unwrap();
    let (folder, settings) = (
        stack.folder.path().join(link.port.to_string()),
        format!("replicaof 127.0.0.1 {}", link.port),
    );
    let replica = RedisServer::start(&folder, stack.redis.password(), &settings).await.unwrap();
    eventually("the replica", async || {
        replica.says(&["INFO", "replication"]).await.contains("link_status:up")
    })
    .await;
    (replica, link)
}

/// Another program writes far more than fits, so that even keys in use are evicted.
async fn crowd_out_ledgers(stack: &Stack) {
    stack.ask_redis(&["CONFIG", "SET", "maxmemory", "6mb"]).await;
    let page = "x".repeat(100_000);
    for n in 0..300 {
        let _ = stack.redis.servers[0].ask::<()>(&["SET", &format!("page-{n}"), &page]).await;
    }
}
