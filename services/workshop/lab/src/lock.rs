use std::time::Duration;

use anyhow::{Result, bail};
use detail_page::cache::{Attempt, Lock, Locks};
use ledger::{Change, Link, Loaded};
use local_servers::{Flow, Proxy, RedisServer};
use redis_client::Durability;

use crate::report::Expect::{self, Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, client, pause};

const LEASE: u64 = 600;

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// How many of Redlock's three nodes restart empty
    #[arg(long, default_value_t = 1, value_parser = 1..=3)]
    restarts: i64,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let lab = LabStores::start().await?;
    let mut reports = Vec::from(fence(&lab).await?);
    reports.extend(one_node(&lab).await?);
    reports.push(lost_node(&lab, flags.restarts as usize).await?);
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
async fn stallable(lab: &LabStores) -> Result<(Proxy, Locks)> {
    let proxy = Proxy::to(lab.server.port).await?;
    let locks = locks(&[lab.server.admin_url_at(proxy.port)]).await?;
    Ok((proxy, locks))
}

fn compare(setting: &str, column: &str, good: bool, ways: &[(&str, Expect, bool)]) -> Report {
    let mut report = Report::new(setting, &[column]);
    for (way, expect, seen) in ways {
        report.add(way, *expect, *seen == good, &[&if *seen { "yes" } else { "no" }]);
    }
    report
}

async fn one_node(lab: &LabStores) -> Result<Vec<Report>> {
    let server: &RedisServer = &lab.server;
    let (others, (proxy, stalling), lease) =
        (locks(&[server.admin_url()]).await?, stallable(lab).await?, LEASE.to_string());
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

async fn lost_node(lab: &LabStores, restarts: usize) -> Result<Report> {
    let mut servers = Vec::new();
    for _ in 0..3 {
        servers.push(lab.temporary.redis("appendonly no").await?);
    }
    let urls: Vec<_> = servers.iter().map(RedisServer::admin_url).collect();
    let _held = (
        hold(&locks(&urls[..1]).await?, "single").await?,
        hold(&locks(&urls).await?, "redlock").await?,
    );
    for server in &mut servers[..restarts] {
        server.daemon.kill();
        server.restart().await?;
    }
    let ways = [
        ("a single node", Fails, gets(&locks(&urls[..1]).await?, "single").await),
        ("Redlock on three (ours)", Holds, gets(&locks(&urls).await?, "redlock").await),
    ];
    Ok(compare(&format!("Nodes that restart empty: {restarts}."), "a second holder", false, &ways))
}

/// Two rebuilders, each with the lock in its turn. The first wakes up last.
async fn fence(lab: &LabStores) -> Result<[Report; 3]> {
    let (sale, (proxy, stalling)) = (lab.sale("lab", 10).await?, stallable(lab).await?);
    let (ledger, terms) = (lab.stores.ledger(sale.id), sale.first_terms());
    let begin =
        async |epoch| ledger.begin(epoch, &ledger.freeze(epoch).await?, Link::random()).await;

    let _first = hold(&stalling, "rebuild").await?;
    begin(2).await?;
    proxy.set(Flow::Frozen);
    pause(LEASE * 2).await;

    let _second = hold(&locks(&[lab.server.admin_url()]).await?, "rebuild").await?;
    lab.server.ask::<()>(&["SET", "held", "7"]).await?;
    begin(3).await?;
    ledger
        .open(3, &Loaded { held: vec![7], ..Loaded::nothing(&terms) }, &terms, Change::FIRST)
        .await?;

    lab.server.ask::<()>(&["SET", "held", "0"]).await?;
    let has_opened = ledger.open(2, &Loaded::nothing(&terms), &terms, Change::FIRST).await?;
    let (unfenced, fenced) =
        (lab.server.says(&["GET", "held"]).await, ledger.state().await?.held[0].to_string());

    let steps = |title, late_write: &str, held: &str| {
        let mut steps = Report::steps(title);
        steps.step("A", "takes the lock, counts 0 units held, and stalls", "");
        steps.step("B", "takes the lock when A's has expired, and writes 7", "written");
        steps.step("A", "wakes up, and writes 0", late_write);
        steps.step("a buyer", "reads the units held", held);
        steps
    };
    let ways = [
        ("the lock alone", Fails, unfenced != "7"),
        ("an epoch as a fence (ours)", Holds, fenced != "7"),
    ];
    Ok([
        steps("The failure: a holder stalls for longer than its lock lasts.", "written", &unfenced),
        steps(
            "The fix: the same steps, but each write names its epoch, and A's is older than B's.",
            if has_opened { "written" } else { "refused" },
            &fenced,
        ),
        compare(
            "A holder stalls past its lease, and then writes.",
            "the late write lands",
            false,
            &ways,
        ),
    ])
}
