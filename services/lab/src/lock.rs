use std::time::Duration;

use anyhow::{Result, bail};
use detail_page::cache::{Attempt, Lock, Locks};
use ledger::Link;
use sandbox::{Flow, Proxy, RedisServer};
use topology::Durability;

use crate::bench::{Bench, client, pause};
use crate::report::Expect::{self, Fails, Holds};
use crate::report::Report;

const LEASE: u64 = 600;

pub async fn run() -> Result<Vec<Report>> {
    let bench = Bench::start().await?;
    let mut reports = one_node(&bench).await?;
    reports.extend([lost_node(&bench).await?, fence(&bench).await?]);
    Ok(reports)
}

async fn locks(urls: &[String]) -> Result<Locks> {
    let mut nodes = Vec::new();
    for url in urls {
        nodes.push(client(url, Durability::None).await?);
    }
    Ok(Locks::new(nodes).with_lease(Duration::from_millis(LEASE)))
}

async fn hold(locks: &Locks, name: &str) -> Result<Lock> {
    let Attempt::Held(lock) = locks.try_acquire(name).await else {
        bail!("the lock {name} was not free")
    };
    Ok(lock)
}

async fn gets(locks: &Locks, name: &str) -> bool {
    matches!(locks.try_acquire(name).await, Attempt::Held(_))
}

/// A holder whose connection can be frozen, as a long pause or a crash would look to Redis.
async fn stallable(bench: &Bench) -> Result<(Proxy, Locks)> {
    let proxy = Proxy::to(bench.server.port).await?;
    let locks =
        locks(&[format!("redis://:{}@127.0.0.1:{}", bench.scratch.password, proxy.port)]).await?;
    Ok((proxy, locks))
}

fn compare(setting: &str, column: &str, good: bool, ways: &[(&str, Expect, bool)]) -> Report {
    let mut report = Report::new(setting, &[column]);
    for (way, expect, seen) in ways {
        report.add(way, *expect, *seen == good, &[&if *seen { "yes" } else { "no" }]);
    }
    report
}

async fn one_node(bench: &Bench) -> Result<Vec<Report>> {
    let server: &RedisServer = &bench.server;
    let (others, (proxy, stalling), lease) =
        (locks(&[server.admin_url()]).await?, stallable(bench).await?, LEASE.to_string());
    let set = async |name: &str, expiry: &[&str]| {
        server.says(&[&["SET", name, "1", "NX"], expiry].concat()).await == "OK"
    };

    set("no-expiry", &[]).await;
    set("no-renewal", &["PX", &lease]).await;
    set("no-token", &["PX", &lease]).await;
    let (_dead, late, _working) = (
        hold(&stalling, "dead").await?,
        hold(&stalling, "late").await?,
        hold(&others, "long").await?,
    );
    proxy.set(Flow::Frozen);
    pause(LEASE * 2).await;
    let after_death = [
        ("SET NX", Fails, set("no-expiry", &[]).await),
        ("SET NX PX (ours)", Holds, gets(&others, "dead").await),
    ];
    let during_work = [
        ("no renewal", Fails, set("no-renewal", &[]).await),
        ("renewal (ours)", Holds, gets(&others, "long").await),
    ];

    set("no-token", &[]).await;
    let _second = hold(&others, "late").await?;
    server.ask::<()>(&["DEL", "no-token"]).await?;
    proxy.set(Flow::Open);
    drop(late);
    pause(LEASE / 2).await;
    let after_release = [
        ("DEL", Fails, set("no-token", &[]).await),
        ("a token (ours)", Holds, gets(&others, "late").await),
    ];
    Ok(vec![
        compare("The holder dies.", "free again", true, &after_death),
        compare("The work outlasts the lease.", "a second holder", false, &during_work),
        compare(
            "A holder stalls past its lease, and then releases.",
            "frees another's lock",
            false,
            &after_release,
        ),
    ])
}

async fn lost_node(bench: &Bench) -> Result<Report> {
    let mut servers = Vec::new();
    for _ in 0..3 {
        servers.push(bench.scratch.redis("appendonly no").await?);
    }
    let urls: Vec<_> = servers.iter().map(RedisServer::admin_url).collect();
    let _held = (
        hold(&locks(&urls[..1]).await?, "single").await?,
        hold(&locks(&urls).await?, "redlock").await?,
    );
    servers[0].daemon.kill();
    servers[0].restart().await?;
    let ways = [
        ("a single node", Fails, gets(&locks(&urls[..1]).await?, "single").await),
        ("Redlock on three (ours)", Holds, gets(&locks(&urls).await?, "redlock").await),
    ];
    Ok(compare("A node restarts empty.", "a second holder", false, &ways))
}

/// Two rebuilders, each with the lock in its turn. The first wakes up last.
async fn fence(bench: &Bench) -> Result<Report> {
    let (sale, (proxy, stalling)) = (bench.sale("lab", 10).await?, stallable(bench).await?);
    let (ledger, terms) = (bench.books.ledger(sale.id), sale.first_terms());
    let begin =
        async |epoch| ledger.begin(epoch, ledger.freeze(epoch).await?, Link::random()).await;

    let _first = hold(&stalling, "rebuild").await?;
    begin(2).await?;
    proxy.set(Flow::Frozen);
    pause(LEASE * 2).await;

    let _second = hold(&locks(&[bench.server.admin_url()]).await?, "rebuild").await?;
    bench.server.ask::<()>(&["SET", "held", "7"]).await?;
    begin(3).await?;
    ledger.open(3, 0, 7, &terms).await?;

    bench.server.ask::<()>(&["SET", "held", "0"]).await?;
    ledger.open(2, 0, 0, &terms).await?;
    let ways = [
        ("the lock alone", Fails, bench.server.says(&["GET", "held"]).await != "7"),
        ("an epoch as a fence (ours)", Holds, ledger.state().await?.held != 7),
    ];
    Ok(compare(
        "A holder stalls past its lease, and then writes.",
        "the late write lands",
        false,
        &ways,
    ))
}
