use std::time::Duration;

use anyhow::Result;
use detail_page::cache::lifetime::jittered;
use futures_util::future::try_join_all;
use redis::AsyncTypedCommands;

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, draft, pause};

const PAGES: usize = 400;
const LIFETIME: Duration = Duration::from_secs(4);

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// Also try lifetimes that differ by up to so many percent; ours differ by 50
    #[arg(long, value_parser = 0..=90)]
    spread: Option<i64>,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let lab = LabStores::start().await?;
    let slugs: Vec<_> = (0..PAGES).map(|number| format!("sale-{number}")).collect();
    lab.stores
        .create(&slugs.iter().map(|slug| draft(slug, 1)).collect::<Result<Vec<_>>>()?)
        .await?;
    let setting = format!(
        "{PAGES} pages are cached together, and all are read in waves. A way holds if no wave reloads a third."
    );
    let mut report = Report::new(setting, &["Postgres reads", "in the worst wave"]);

    let spread = |longest: Duration| {
        longest.mul_f64(1.0 - fastrand::f64() * flags.spread.unwrap_or(0) as f64 / 100.0)
    };
    let ways: [(_, _, &dyn Fn(Duration) -> Duration); _] = [
        ("one lifetime", Fails, &|same| same),
        ("jittered (ours)", Holds, &jittered),
        ("your spread", Holds, &spread),
    ];
    let mut titles = [
        "The failure: pages that were cached together expire together.",
        "The fix: the same pages, each with a lifetime of its own.",
    ]
    .into_iter();
    let mut reports = Vec::new();
    for (way, expect, lifetime) in ways.into_iter().take(2 + usize::from(flags.spread.is_some())) {
        let (mut redis, mut warm_up) = (lab.server.connect().await?, redis::pipe());
        warm_up.flushall();
        for slug in &slugs {
            warm_up.pset_ex(slug, "page", lifetime(LIFETIME).as_millis() as u64);
        }
        warm_up.exec_async(&mut redis).await?;

        if let Some(mut steps) = titles.next().map(Report::steps) {
            for slug in &slugs[..4] {
                steps.step(
                    "the cache",
                    format!("keeps {slug}"),
                    format!("it expires in {} ms", redis.pttl(slug).await?.raw()),
                );
            }
            reports.push(steps);
        }

        let mut waves = Vec::new();
        while waves.iter().sum::<usize>() < PAGES {
            let cached = redis.mget(&slugs).await?;
            let reloads = slugs.iter().zip(cached).filter(|(_, page)| page.is_none()).map(
                async |(slug, _)| {
                    lab.read_postgres(slug).await?;
                    anyhow::Ok(redis.clone().set(slug, "page").await?)
                },
            );
            try_join_all(reloads).await?;
            waves.push(lab.reads());
            pause(50).await;
        }
        let worst = waves.iter().copied().max().unwrap_or(0);
        report.add(way, expect, worst < PAGES / 3, &[&waves.iter().sum::<usize>(), &worst]);
    }
    reports.push(report);
    Ok(reports)
}
