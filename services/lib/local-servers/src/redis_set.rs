use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use crate::files::{private_folder, secret};
use crate::redis::Part;
use crate::{Host, RedisServer, until};

const REPLICATED: &str = include_str!("../config/replicated.conf");
/// A shard that is down must not stop the others, and any replica may be promoted: each has
/// every acknowledged order.
const CLUSTERED: &str = "cluster-enabled yes\ncluster-require-full-coverage no
cluster-replica-validity-factor 0\ncluster-allow-replica-migration no";
/// With two replicas, the one that is promoted still has a replica, and can sell at once.
const COPIES: usize = 3;
const SHARDS: usize = 3;
const SENTINELS: usize = 3;
const PRIMARY_NAME: &str = "seckill";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Topology {
    Standalone,
    Sentinel,
    Cluster,
}

pub struct RedisSet {
    pub topology: Topology,
    /// In a Cluster, each shard's servers are next to each other.
    pub servers: Vec<RedisServer>,
    pub sentinels: Vec<RedisServer>,
    password: String,
}

impl RedisSet {
    pub async fn start(folder: &Path, topology: Topology) -> Result<Self> {
        Self::start_on(folder, topology, &[Host::default()]).await
    }

    /// The servers, then the Sentinels, take the hosts in turn.
    pub async fn start_on(folder: &Path, topology: Topology, hosts: &[Host]) -> Result<Self> {
        private_folder(folder)?;
        let password = secret(&folder.join("password"))?;
        let start = async |part, name: &str, number: usize, settings: &str| {
            let (folder, host) =
                (folder.join(format!("{name}-{number}")), &hosts[number % hosts.len()]);
            RedisServer::start_as(part, &folder, host, &password, settings).await
        };
        let (mut servers, mut sentinels) = (Vec::new(), Vec::new());
        match topology {
            Topology::Standalone => servers.push(start(Part::Alone, "server", 0, "").await?),
            Topology::Sentinel => {
                servers.push(start(Part::InSet, "server", 0, REPLICATED).await?);
                let primary = format!("{} {}", servers[0].host, servers[0].port);
                for number in 1..COPIES {
                    servers.push(
                        start(
                            Part::InSet,
                            "server",
                            number,
                            &format!("{REPLICATED}\nreplicaof {primary}"),
                        )
                        .await?,
                    );
                }
                let settings = format!(
                    "sentinel monitor {PRIMARY_NAME} {primary} 2\nsentinel auth-pass {PRIMARY_NAME} {password}
                    sentinel down-after-milliseconds {PRIMARY_NAME} 1000\nsentinel failover-timeout {PRIMARY_NAME} 3000
                    sentinel parallel-syncs {PRIMARY_NAME} {COPIES}"
                );
                for number in COPIES..COPIES + SENTINELS {
                    sentinels.push(start(Part::Sentinel, "sentinel", number, &settings).await?);
                }
            }
            Topology::Cluster => {
                for number in 0..SHARDS * COPIES {
                    servers.push(
                        start(Part::InSet, "server", number, &format!("{REPLICATED}\n{CLUSTERED}"))
                            .await?,
                    );
                }
                if !folder.join("formed").exists() {
                    form_cluster(&servers).await?;
                    std::fs::write(folder.join("formed"), "")?;
                }
            }
        }
        let set = Self { topology, servers, sentinels, password };
        set.settle().await?;
        Ok(set)
    }

    /// For the service, as its least-privileged user.
    pub fn url(&self) -> String {
        let list = |servers: &[RedisServer]| {
            servers.iter().map(RedisServer::address).collect::<Vec<_>>().join(",")
        };
        let Self { password, servers, sentinels, .. } = self;
        match self.topology {
            Topology::Standalone => self.url_at(servers[0].port),
            Topology::Cluster => format!("redis+cluster://seckill:{password}@{}", list(servers)),
            Topology::Sentinel => {
                format!(
                    "redis+sentinel://seckill:{password}@{}/{PRIMARY_NAME}?sentinel_password={password}",
                    list(sentinels)
                )
            }
        }
    }

    pub fn password(&self) -> &str {
        &self.password
    }

    pub fn url_at(&self, port: u16) -> String {
        format!("redis://seckill:{}@127.0.0.1:{port}", self.password)
    }

    /// Waits until every primary has all of its replicas, and everyone knows everyone.
    pub async fn settle(&self) -> Result<()> {
        until("the Redis servers to find each other", async || {
            self.is_settled().await.then_some(())
        })
        .await
    }

    async fn is_settled(&self) -> bool {
        let (mut online, mut primaries) = (0, Vec::new());
        for server in &self.servers {
            let info = server.says(&["INFO", "replication"]).await;
            online += info.matches("state=online").count();
            primaries.extend(info.contains("role:master").then(|| server.port.to_string()));
            if self.topology == Topology::Cluster {
                let nodes = server.says(&["CLUSTER", "NODES"]).await;
                if nodes.matches("slave").count() != SHARDS * (COPIES - 1)
                    || nodes.contains("fail")
                    || !server.says(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok")
                {
                    return false;
                }
            }
        }
        for sentinel in &self.sentinels {
            let view: HashMap<String, String> =
                sentinel.ask(&["SENTINEL", "MASTER", PRIMARY_NAME]).await.unwrap_or_default();
            let sees = |name, value: &str| view.get(name).is_some_and(|seen| seen == value);
            let sees_all = sees("flags", "master")
                && sees("num-slaves", "2")
                && sees("num-other-sentinels", "2");
            if !sees_all || !primaries.iter().any(|port| sees("port", port)) {
                return false;
            }
        }
        primaries.len() == self.servers.len().div_ceil(COPIES)
            && online + primaries.len() == self.servers.len()
    }
}

async fn form_cluster(servers: &[RedisServer]) -> Result<()> {
    for (number, shard) in servers.chunks(COPIES).enumerate() {
        let [first, last] = [number * 16384 / SHARDS, (number + 1) * 16384 / SHARDS - 1]
            .map(|slot| slot.to_string());
        // Both fail harmlessly where an earlier, interrupted start has done them.
        let _ =
            shard[0].ask::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(number + 1).to_string()]).await;
        let _ = shard[0].ask::<()>(&["CLUSTER", "ADDSLOTSRANGE", &first, &last]).await;
    }
    for (number, server) in servers.iter().enumerate() {
        for other in &servers[..number] {
            server.ask::<()>(&["CLUSTER", "MEET", &other.host, &other.port.to_string()]).await?;
        }
    }
    for shard in servers.chunks(COPIES) {
        let primary = shard[0].says(&["CLUSTER", "MYID"]).await;
        for replica in &shard[1..] {
            until("a replica to meet its primary", async || {
                replica.ask::<()>(&["CLUSTER", "REPLICATE", &primary]).await.ok()
            })
            .await?;
        }
    }
    Ok(())
}
