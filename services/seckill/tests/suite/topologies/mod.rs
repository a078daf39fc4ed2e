//! Sentinel and Cluster, under the chaos test's load and checker. Nothing here has an amnesty.

mod split_brain;

use std::process::Command;
use std::time::Instant;

use harness::{Instance, Ran, Stack, crowd, eventually, pause};
use local_servers::{RedisServer, Signal, Topology};

use crate::chaos::{Load, setting, spread};
use crate::{DEFAULTS, NO_WRITER, WRITER, stack_of};

async fn is_primary(server: &RedisServer) -> bool {
    server.says(&["INFO", "replication"]).await.contains("role:master")
}

/// The server that holds a sale's ledger as a primary.
async fn primary_of(stack: &Stack, slug: &str) -> usize {
    let key = stack.key(slug, "state").await;
    for (number, server) in stack.redis.servers.iter().enumerate() {
        if is_primary(server).await && server.ask(&["EXISTS", &key]).await == Ok(true) {
            return number;
        }
    }
    panic!("no primary has {slug}");
}

async fn under_load(topology: Topology, pairs: usize) -> (Stack, [Instance; 2], Load) {
    let stack = stack_of(topology).await;
    let instances = [stack.serve(&[]).await, stack.serve(&[]).await];
    let load = Load::start(
        &stack,
        instances.iter().map(|instance| instance.api.clone()).collect(),
        pairs,
        1,
    )
    .await;
    (stack, instances, load)
}

async fn fail_over(topology: Topology) {
    let (mut stack, instances, load) = under_load(topology, 2).await;
    let mut resumed = Vec::new();
    for turn in 0..setting("CHAOS_FAILOVERS", 2) {
        pause(500).await;
        let old = primary_of(&stack, "plenty-0").await;
        // A frozen primary comes back believing that it still is one.
        let (frozen, servers) = (turn % 2 == 1, &mut stack.redis.servers);
        if frozen {
            servers[old].daemon.signal(Signal::STOP)
        } else {
            servers[old].daemon.kill()
        }
        let [one, other] = [1, 2].map(|next| &servers[old / 3 * 3 + (old + next) % 3]);
        eventually("a promotion", async || is_primary(one).await || is_primary(other).await).await;
        resumed.push(load.recovery(&stack, Instant::now()).await.0);
        let server = &mut stack.redis.servers[old];
        if frozen {
            server.daemon.signal(Signal::CONT)
        } else {
            server.restart().await.unwrap()
        }
        stack.redis.settle().await.unwrap();
    }
    load.finish(&stack).await;
    println!(
        "{topology}: {} failovers; selling again after {} s (median / worst)",
        resumed.len(),
        spread(resumed)
    );
    drop(instances);
}

#[tokio::test(flavor = "multi_thread")]
async fn sentinel_failovers_lose_nothing() {
    fail_over(Topology::Sentinel).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn cluster_failovers_lose_nothing() {
    fail_over(Topology::Cluster).await;
}

#[tokio::test]
async fn neither_a_buyer_nor_the_writer_goes_ahead_of_any_replica() {
    let stack = stack_of(Topology::Sentinel).await;
    let api = stack.serve(&[NO_WRITER]).await;
    let _writer = stack.serve(&[WRITER]).await;
    api.create("s", 5, DEFAULTS).await;
    stack.redis.servers[2].daemon.signal(Signal::STOP);
    for _retry in 0..2 {
        api.buy("s", "a").await.refused(503, "unavailable");
    }
    assert!(stack.rows("s").await.is_empty());
    // Once the primary has dropped the silent replica, the other is enough.
    api.buy_until_answered("s", "a").await.is(202);
    stack.redis.servers[2].daemon.signal(Signal::CONT);
    stack.written("s", 1).await;

    stack.ask_redis(&["CONFIG", "SET", "min-replicas-to-write", "0"]).await;
    assert!(api.run(&["doctor"]).await.ok().contains("CONFIG SET min-replicas-to-write 1"));
}

#[tokio::test(flavor = "multi_thread")]
async fn selling_goes_on_through_a_reshard() {
    let (stack, instances, load) = under_load(Topology::Cluster, 4).await;
    let servers = &stack.redis.servers;
    let cli = ["redis-cli", "valkey-cli"]
        .into_iter()
        .find(|name| Command::new(name).arg("--version").output().is_ok())
        .unwrap();
    let password = servers[0].admin_url().split([':', '@']).nth(2).unwrap().to_owned();
    let accepted = load.accepted();
    // Each shard gives all that it began with to the one before.
    // The short run empties one shard, and the long one all three.
    let moves = [(0, 6, 5461), (3, 0, 5461), (6, 3, 10_923)];
    for (from, to, slots) in moves.into_iter().take(setting("CHAOS_RESHARDS", 1) as usize) {
        let (from, to) = (
            servers[from].says(&["CLUSTER", "MYID"]).await,
            servers[to].says(&["CLUSTER", "MYID"]).await,
        );
        let mut reshard = Command::new(cli);
        reshard.args([
            "-a",
            &password,
            "--cluster",
            "reshard",
            &servers[0].address(),
            "--cluster-yes",
        ]);
        reshard.args([
            "--cluster-from",
            &from,
            "--cluster-to",
            &to,
            "--cluster-slots",
            &slots.to_string(),
        ]);
        eventually("the nodes to agree", async || {
            let mut check = Command::new(cli);
            check.args(["-a", &password, "--cluster", "check", &servers[0].address()]);
            Ran::of(check).await.succeeded
        })
        .await;
        Ran::of(reshard).await.ok();
    }
    assert!(load.accepted() > accepted + 100);
    load.finish(&stack).await;
    instances[0].run(&["audit"]).await.ok();
    assert_eq!(
        instances[0].metric("rebuilds_total").await + instances[1].metric("rebuilds_total").await,
        0.0
    );
}

#[tokio::test]
async fn a_dead_shard_stops_only_its_own_sales() {
    let mut stack = stack_of(Topology::Cluster).await;
    let api = stack.serve(&[]).await;
    let mut shards = Vec::new();
    for n in 0..30 {
        api.create(&format!("s{n}"), 100, DEFAULTS).await;
        shards.push(primary_of(&stack, &format!("s{n}")).await);
    }
    let on_first = shards.iter().filter(|shard| **shard == 0).count();
    assert!(
        api.run(&["doctor"])
            .await
            .ok()
            .contains(&format!("{}: {on_first} of 30 sales", stack.redis.servers[0].address()))
    );
    stack.redis.servers[..3].iter_mut().for_each(|server| server.daemon.kill());
    for round in 0..4 {
        let statuses = crowd(30, 30, async |n| {
            (n, api.buy(&format!("s{n}"), &format!("b{round}")).await.status)
        })
        .await;
        assert!(
            statuses.iter().all(|(n, status)| *status == if shards[*n] == 0 { 503 } else { 202 }),
            "{statuses:?}"
        );
        pause(1000).await;
    }
    assert_eq!(api.metric(r#"breaker_open{store="redis""#).await, 3.0);
    api.get("/readyz").await.is(200);
    stack.written(&format!("s{}", shards.iter().position(|shard| *shard != 0).unwrap()), 4).await;
}
