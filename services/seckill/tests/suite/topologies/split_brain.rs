//! Two network namespaces, each with an API, a writer and part of a Sentinel set or a Cluster. Clients and
//! Postgres reach both sides throughout.

use std::process::Command;
use std::time::Instant;

use harness::{Instance, Stack, eventually, pause};
use local_servers::{Host, Proxy, Topology};

use super::{is_primary, primary_of};
use crate::chaos::Load;
use crate::{DEFAULTS, NO_WRITER, WRITER};

/// Side 0 has the old primary. Addresses are from the range that is set aside for benchmarks.
struct Network(u8);

fn ip(line: &str) {
    let output = Command::new("ip").args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "ip {line}: {}", String::from_utf8_lossy(&output.stderr));
}

impl Network {
    fn new() -> Self {
        let network = Self(fastrand::u8(..));
        for side in 0..2 {
            let (name, outside, inside) =
                (network.name(side), network.address(side, 1), network.address(side, 2));
            ip(&format!("netns add {name}"));
            ip(&format!("link add {name} type veth peer name uplink netns {name}"));
            ip(&format!("address add {outside}/24 dev {name}"));
            ip(&format!("link set {name} up"));
            ip(&format!("-n {name} address add {inside}/24 dev uplink"));
        }
        ip(&format!(
            "-n {} link add across type veth peer name across netns {}",
            network.name(0),
            network.name(1)
        ));
        for (side, device) in [0, 1]
            .into_iter()
            .flat_map(|side| ["lo", "uplink", "across"].map(|device| (side, device)))
        {
            ip(&format!("-n {} link set {device} up", network.name(side)));
        }
        network.connect(true);
        network
    }

    fn name(&self, side: usize) -> String {
        format!("seckill-{}-{side}", self.0)
    }

    fn address(&self, side: usize, last: u8) -> String {
        format!("198.{}.{}.{last}", 18 + side, self.0)
    }

    fn host(&self, side: usize) -> Host {
        Host {
            address: self.address(side, 2),
            through: ["ip", "netns", "exec", &self.name(side)].map(String::from).into(),
        }
    }

    /// Not started yet. The proxy is its way to Postgres.
    async fn instance(
        &self,
        stack: &Stack,
        side: usize,
        setting: (&str, &str),
    ) -> (Proxy, Instance) {
        let outside = self.address(side, 1);
        let proxy = Proxy::on(&outside, stack.postgres.port).await.unwrap();
        let postgres = stack.postgres.url_at(proxy.port).replace("127.0.0.1", &outside);
        (proxy, stack.instance_on(&self.host(side), &[("DATABASE_URL", &postgres), setting]))
    }

    fn connect(&self, connected: bool) {
        for side in 0..2 {
            let other = self.address(1 - side, 2);
            let route = if connected {
                format!("{other} dev across src {}", self.address(side, 2))
            } else {
                format!("blackhole {other}")
            };
            ip(&format!("-n {} route replace {route}", self.name(side)));
        }
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for side in 0..2 {
            let _ = Command::new("ip").args(["netns", "delete", &self.name(side)]).status();
        }
    }
}

/// `sides` places the three servers. One Sentinel stays with the old primary.
async fn split(sides: [usize; 3]) {
    let network = Network::new();
    let hosts: Vec<_> = sides.into_iter().chain([0, 1, 1]).map(|side| network.host(side)).collect();
    let stack = Stack::start(&crate::binary(), Topology::Sentinel, &hosts, &[]).await;
    let (mut instances, mut proxies) = (Vec::new(), Vec::new());
    for side in 0..2 {
        let (proxy, instance) = network.instance(&stack, side, ("ROLE", "")).await;
        proxies.push(proxy);
        instances.push(instance);
        instances[side].start().await;
    }
    let load =
        Load::start(&stack, instances.iter().map(|instance| instance.api.clone()).collect(), 1, 1)
            .await;
    pause(1000).await;

    network.connect(false);
    let servers = &stack.redis.servers;
    eventually("a promotion", async || {
        is_primary(&servers[1]).await || is_primary(&servers[2]).await
    })
    .await;
    // Long enough for the old primary to give up on the replicas that it lost.
    for n in 0..16 {
        assert!(is_primary(&servers[0]).await);
        instances[0].buy("plenty-0", &format!("stranded-{n}")).await.refused(503, "unavailable");
        pause(500).await;
    }
    if sides[1] == 1 {
        let accepted = load.accepted();
        eventually("the other side to sell", async || load.accepted() > accepted).await;
    }
    network.connect(true);
    stack.redis.settle().await.unwrap();
    load.recovery(&stack, Instant::now()).await;
    load.finish(&stack).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs root, for network namespaces"]
async fn a_primary_that_is_cut_off_alone_accepts_nothing_that_is_lost() {
    split([0, 1, 1]).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs root, for network namespaces"]
async fn a_primary_that_is_cut_off_with_a_replica_accepts_nothing_that_is_lost() {
    split([0, 0, 1]).await;
}

/// With Redis's default timeout, the primary forgets the far replica ten seconds before it stops.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs root, for network namespaces"]
async fn a_cluster_that_is_slow_to_notice_a_split_accepts_nothing_that_is_lost() {
    let network = Network::new();
    let hosts: Vec<_> = [0, 0, 1, 1, 1, 1, 1, 1, 1].map(|side| network.host(side)).into();
    let stack = Stack::start(&crate::binary(), Topology::Cluster, &hosts, &[]).await;
    for server in &stack.redis.servers {
        server.ask::<()>(&["CONFIG", "SET", "cluster-node-timeout", "15000"]).await.unwrap();
    }
    let (_first, mut named) = network.instance(&stack, 0, ("DURABILITY", "replica")).await;
    assert!(named.try_start().await.unwrap_err().contains("repl-timeout 24"));
    let (_second, mut api) = network.instance(&stack, 0, NO_WRITER).await;
    let (_third, mut writer) = network.instance(&stack, 1, WRITER).await;
    tokio::join!(api.start(), writer.start());
    let mut slug = String::new();
    for n in 0.. {
        slug = format!("s{n}");
        api.create(&slug, 10_000, DEFAULTS).await;
        if primary_of(&stack, &slug).await == 0 {
            break;
        }
    }
    let mut told = vec![api.buy_until_answered(&slug, "before").await.id()];

    network.connect(false);
    for n in 0..500 {
        let answer = api.buy(&slug, &format!("b{n}")).await;
        told.extend((answer.status == 202).then(|| answer.id()));
        if is_primary(&stack.redis.servers[2]).await {
            break;
        }
        pause(100).await;
    }
    assert!(is_primary(&stack.redis.servers[2]).await);
    network.connect(true);
    told.push(api.buy_until_answered(&slug, "after").await.id());
    let rows = stack.rows(&slug).await;
    assert!(told.iter().all(|id| rows.iter().any(|row| row.id == *id && row.status == "unpaid")));
}
