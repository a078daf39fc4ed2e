use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use local_servers::{RedisSet, Topology};
use redis::cmd;
use redis_client::{Durability, Node, Redis};

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{TemporaryFolder, client, crowd};

const FIELDS: usize = 400_000;
const READS: usize = 6_000;
/// `DEL` blocks, and on a busy machine for long enough to make a primary or a replica look dead.
const SETTINGS: [[&str; 2]; 3] = [
    ["lazyfree-lazy-user-del", "no"],
    ["cluster-node-timeout", "60000"],
    ["min-replicas-to-write", "0"],
];

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// Keys that the second way splits the big one into
    #[arg(long, default_value_t = 200, value_parser = 1..=200)]
    parts: i64,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let temporary = TemporaryFolder::new()?;
    let set = RedisSet::start(temporary.folder.path(), Topology::Cluster).await?;
    for server in &set.servers {
        for [name, value] in SETTINGS {
            server.ask::<()>(&["CONFIG", "SET", name, value]).await?;
        }
    }
    // The default user, since the service's own may not run these commands.
    let redis = client(&set.url().replace("seckill:", ":"), Durability::None).await?;
    let mut reports = big_key(&set, &redis, flags.parts as usize).await?;
    reports.push(hot_key(&redis).await?);
    Ok(reports)
}

/// How much one figure of `INFO` grows on each shard during `work`.
async fn growth(
    redis: &Redis,
    read: impl AsyncFn(&Node) -> Result<f64>,
    work: impl Future<Output = Result<()>>,
) -> Result<Vec<f64>> {
    let read_all = async |nodes: &[Arc<Node>]| {
        futures_util::future::try_join_all(nodes.iter().map(|node| read(node))).await
    };
    let nodes = redis.primaries();
    let before = read_all(&nodes).await?;
    work.await?;
    Ok(read_all(&nodes).await?.iter().zip(before).map(|(after, before)| after - before).collect())
}

fn largest_share(parts: &[f64]) -> f64 {
    (100.0 * parts.iter().copied().fold(0.0, f64::max) / parts.iter().sum::<f64>()).round()
}

/// One counter of a command, from `INFO commandstats`.
async fn command_figure(node: &Node, command: &str, name: &str) -> Result<f64> {
    let info = node.info(&["commandstats"]).await?;
    let mut fields = info.text(&format!("cmdstat_{}", command.to_lowercase())).split(',');
    Ok(fields
        .find_map(|field| field.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
        .unwrap_or(0.0))
}

/// Returns how long a PING right behind the command waits. It goes past the service's client, which
/// would give up on a command that blocks for long.
async fn delete_beside_a_ping(
    set: &RedisSet,
    primary: &Node,
    [delete, key]: [&str; 2],
) -> Result<Duration> {
    let server = set.servers.iter().find(|server| server.address() == primary.address.to_string());
    let (mut connection, began) =
        (server.context("the primary is not of this Cluster")?.connect().await?, Instant::now());
    redis::pipe().cmd(delete).arg(key).cmd("PING").exec_async(&mut connection).await?;
    Ok(began.elapsed())
}

async fn big_key(set: &RedisSet, redis: &Redis, parts: usize) -> Result<Vec<Report>> {
    let mut titles = [
        Some("The failure: Redis does one thing at a time, and DEL frees every field first."),
        None,
        Some("The fix: the same steps, but UNLINK frees the fields in the background."),
    ]
    .into_iter();
    let mut reports = Vec::new();
    let setting = format!(
        "A hash of {FIELDS} buyers is deleted. A way holds if a command blocks its shard for under 10 ms."
    );
    let mut report = Report::new(setting, &["% on the fullest shard", "ms per command"]);
    for (way, expect, parts, delete) in [
        ("whole, DEL", Fails, 1, "DEL"),
        ("in parts, DEL", Holds, parts, "DEL"),
        ("whole, UNLINK (ours)", Holds, 1, "UNLINK"),
    ] {
        let key = |part: usize| format!("buyers-{}", part % parts);
        let filling = async {
            for chunk in 0..FIELDS / 2_000 {
                let fields: Vec<_> =
                    (0..2_000).map(|number| (format!("buyer-{chunk}-{number}"), "x")).collect();
                redis
                    .primary_of(&key(chunk))?
                    .ask::<()>(cmd("HSET").arg(key(chunk)).arg(fields))
                    .await?;
            }
            Ok(())
        };
        let fullest = largest_share(
            &growth(redis, async |node| command_figure(node, "HSET", "calls").await, filling)
                .await?,
        );
        let mut ping_waited = Duration::ZERO;
        let deleting = async {
            for key in (0..parts).map(key) {
                ping_waited =
                    delete_beside_a_ping(set, &*redis.primary_of(&key)?, [delete, &key]).await?;
            }
            Ok(())
        };
        let microseconds =
            growth(redis, async |node| command_figure(node, delete, "usec").await, deleting)
                .await?;
        let blocked = microseconds.iter().sum::<f64>() / 1e3 / parts as f64;
        report.add(way, expect, blocked < 10.0, &[&fullest, &format!("{blocked:.2}")]);
        if let Some(mut steps) = titles.next().flatten().map(Report::steps) {
            steps.step(
                "the shop",
                format!("{delete} buyers"),
                format!("keeps Redis busy for {blocked:.2} ms"),
            );
            steps.step(
                "a buyer",
                "PING, right behind it",
                format!("is answered after {ping_waited:.1?}"),
            );
            reports.push(steps);
        }
    }
    reports.push(report);
    Ok(reports)
}

async fn hot_key(redis: &Redis) -> Result<Report> {
    let setting = format!(
        "One page is read {READS} times. A way holds if no shard serves more than half of that."
    );
    let mut report = Report::new(setting, &["reads on the busiest shard"]);
    for (way, expect, copies, remembers) in [
        ("one key", Fails, 1, false),
        ("60 copies", Holds, 60, false),
        ("a copy in memory (ours)", Holds, 1, true),
    ] {
        let key = |number: usize| format!("page-{}", number % copies);
        for key in (0..copies).map(key) {
            redis.primary_of(&key)?.ask::<()>(cmd("SET").arg(&key).arg("page")).await?;
        }
        let memory = detail_page::cache::bounded(1 << 20, String::len);
        let read = async |number| {
            if memory.get(&key(number)).is_none() {
                let page = redis.primary_of(&key(number))?.ask(cmd("GET").arg(key(number))).await?;
                remembers.then(|| memory.insert(key(number), page));
            }
            Ok(true)
        };
        let reading = async { crowd(READS, 8, read).await.map(drop) };
        let busiest =
            growth(redis, async |node| command_figure(node, "GET", "calls").await, reading)
                .await?
                .into_iter()
                .fold(0.0, f64::max);
        report.add(way, expect, busiest <= READS as f64 / 2.0, &[&busiest]);
    }
    Ok(report)
}
