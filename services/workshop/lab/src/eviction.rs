use anyhow::Result;
use redis::AsyncTypedCommands;
use redis::aio::MultiplexedConnection;
use redis_client::Info;

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{TemporaryFolder, pause};

const PAGE: [u8; 2_000] = [b'x'; 2_000];
const HOT_PAGES: usize = 200;

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// Also try this `maxmemory-policy` on the stock
    #[arg(long, value_parser = ["volatile-lru", "volatile-lfu", "volatile-ttl", "allkeys-lfu", "allkeys-random"])]
    policy: Option<String>,
    /// Give the stock's key a lifetime of a day, as a tidy colleague might
    #[arg(long)]
    expire_stock: bool,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let temporary = TemporaryFolder::new()?;
    let mut reports = stock_key(&temporary, flags).await?;
    reports.extend([crawler(&temporary).await?, fragmentation(&temporary).await?]);
    Ok(reports)
}

/// Writes pages until Redis has taken them all, or refuses. Returns whether it took them.
async fn flood(redis: &mut MultiplexedConnection) -> bool {
    // Its LRU clock ticks once a second.
    pause(2_100).await;
    for chunk in 0..600 {
        let pages: Vec<_> =
            (0..20).map(|number| (format!("crawled-{chunk}-{number}"), &PAGE[..])).collect();
        if redis.mset(&pages).await.is_err() {
            return false;
        }
    }
    true
}

async fn stock_key(temporary: &TemporaryFolder, flags: &Flags) -> Result<Vec<Report>> {
    let mut report = Report::new(
        "A sale waits for its opening while other data fills Redis.",
        &["stock afterwards"],
    );
    let mut titles = [
        "The failure: Redis makes room by dropping what was not used lately.",
        "The fix: the same steps, with noeviction.",
    ]
    .into_iter();
    let (ways, mut reports) = (
        [("allkeys-lru", "allkeys-lru", Fails), ("noeviction (ours)", "noeviction", Holds)],
        Vec::new(),
    );
    for (way, policy, expect) in
        ways.into_iter().chain(flags.policy.as_deref().map(|policy| ("your policy", policy, Holds)))
    {
        let server = temporary
            .redis(&format!("appendonly no\nmaxmemory 6mb\nmaxmemory-policy {policy}"))
            .await?;
        let mut redis = server.connect().await?;
        redis.set("stock", 100).await?;
        if flags.expire_stock {
            redis.expire("stock", 86_400).await?;
        }
        let (took_all, stock) = (flood(&mut redis).await, redis.get("stock").await?);
        let shown = stock.as_deref().unwrap_or("gone");
        if let Some(mut steps) = titles.next().map(Report::steps) {
            steps.step("the shop", "SET stock 100", "OK");
            steps.step(
                "a crawler",
                "fills Redis with pages",
                if took_all { "OK, with no warning" } else { "refused: out of memory" },
            );
            steps.step("a buyer", "GET stock", shown);
            reports.push(steps);
        }
        report.add(way, expect, stock.is_some(), &[&shown]);
    }
    reports.push(report);
    Ok(reports)
}

async fn crawler(temporary: &TemporaryFolder) -> Result<Report> {
    let setting = format!(
        "{HOT_PAGES} pages are read often; then a crawler reads 12,000 others once. A way holds if 90% stay."
    );
    let mut report = Report::new(setting, &["hot pages kept"]);
    let hot: Vec<_> = (0..HOT_PAGES).map(|number| format!("hot-{number}")).collect();
    for (policy, expect) in [("allkeys-lru", Fails), ("allkeys-lfu", Holds)] {
        let server = temporary
            .redis(&format!("appendonly no\nmaxmemory 6mb\nmaxmemory-policy {policy}"))
            .await?;
        let mut redis = server.connect().await?;
        redis.mset(&hot.iter().map(|key| (key, &PAGE[..])).collect::<Vec<_>>()).await?;
        for _ in 0..200 {
            redis::cmd("TOUCH").arg(&hot).exec_async(&mut redis).await?;
        }
        flood(&mut redis).await;
        let kept: usize = redis::cmd("EXISTS").arg(&hot).query_async(&mut redis).await?;
        report.add(&format!("Redis, {policy}"), expect, kept >= HOT_PAGES * 9 / 10, &[&kept]);
    }

    let memory = detail_page::cache::bounded(4 << 20, |page: &&[u8]| page.len());
    let crawled: Vec<_> = (0..12_000).map(|number| format!("crawled-{number}")).collect();
    let warm_up = crawled[..2_000].iter().chain(hot.iter().cycle().take(HOT_PAGES * 20));
    for key in warm_up.chain(&crawled[2_000..]) {
        memory.get_with_by_ref(key, || &PAGE[..]);
    }
    memory.run_pending_tasks();
    let kept = hot.iter().filter(|key| memory.contains_key(*key)).count();
    report.add("memory, TinyLFU (ours)", Holds, kept >= HOT_PAGES * 9 / 10, &[&kept]);
    Ok(report)
}

async fn fragmentation(temporary: &TemporaryFolder) -> Result<Report> {
    let setting = "Of 80 MB in small keys, 90% are deleted. A way holds if Redis then takes under half of that.";
    let mut report = Report::new(setting, &["MB in use", "MB taken"]);
    let keys: Vec<_> = (0..80_000).map(|number| format!("order-{number}")).collect();
    for (way, expect, restarts) in
        [("leave it", Fails, false), ("restart between sales", Holds, true)]
    {
        let mut server = temporary.redis("appendonly no").await?;
        let mut redis = server.connect().await?;
        for chunk in keys.chunks(1_000) {
            redis.mset(&chunk.iter().map(|key| (key, &PAGE[..900])).collect::<Vec<_>>()).await?;
        }
        for chunk in keys.chunks(1_000) {
            redis.del(chunk.chunks(10).flat_map(|ten| &ten[1..]).collect::<Vec<_>>()).await?;
        }
        if restarts {
            server.ask::<()>(&["SAVE"]).await?;
            server.daemon.kill();
            server.restart().await?;
        }
        pause(300).await;
        let info = Info::parse(&server.says(&["INFO", "memory"]).await);
        let [used, taken] =
            ["used_memory", "used_memory_rss"].map(|name| (info.number(name) / 1e6).round());
        report.add(way, expect, taken < 40.0, &[&used, &taken]);
    }
    Ok(report)
}
