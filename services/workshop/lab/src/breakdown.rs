use std::sync::Arc;

use anyhow::Result;
use detail_page::cache::{Flights, Locks, SharedCache};

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, crowd, pause};

const VISITORS: usize = 1_000;
/// Long enough for every visitor to arrive meanwhile, also on a busy machine.
const MAKING_MILLISECONDS: u64 = 200;

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// Instances that the visitors are spread over
    #[arg(long, default_value_t = 8, value_parser = 1..=100)]
    instances: i64,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let lab = Arc::new(LabStores::start().await?);
    let (count, mut reports) = (flags.instances as usize, two_visitors(&lab).await?);
    let setting = format!(
        "{VISITORS} visitors at once, over {count} instances, on a cold page that takes {MAKING_MILLISECONDS} ms to make. A way holds with one read."
    );
    let mut report = Report::new(setting, &["Postgres reads"]);
    let ways = [
        ("read through", Fails, false, false),
        ("one load in each process", Fails, true, false),
        ("and a Redis lock (ours)", Holds, true, true),
    ];
    for (number, (way, expect, shares_loads, locks)) in ways.into_iter().enumerate() {
        let slug = lab.sale(&format!("sale-{number}"), 1).await?.slug.to_string();
        let instances: Vec<Flights<(), bool>> = (0..count).map(|_| Flights::default()).collect();
        crowd(VISITORS, VISITORS, async |visitor| {
            let load = || load(lab.clone(), slug.clone(), locks);
            if shares_loads {
                instances[visitor % count].join((), load).await?
            } else {
                load().await?
            };
            Ok(true)
        })
        .await?;
        let reads = lab.reads();
        report.add(way, expect, reads == 1, &[&reads]);
    }
    reports.push(report);
    Ok(reports)
}

async fn two_visitors(lab: &Arc<LabStores>) -> Result<Vec<Report>> {
    let mut reports = Vec::new();
    for (title, locks) in [
        ("The failure: Bob comes while Ann's page is still being made.", false),
        ("The fix: the same two, with a lock on the page.", true),
    ] {
        let (mut steps, slug) =
            (Report::steps(title), lab.sale(&format!("two-{locks}"), 1).await?.slug.to_string());
        let visit = async |after| {
            pause(after).await;
            load(lab.clone(), slug.clone(), locks).await
        };
        let (ann, bob) = tokio::try_join!(visit(0), visit(MAKING_MILLISECONDS / 4))?;
        for (name, has_read) in [("Ann", ann), ("Bob", bob)] {
            steps.step(
                name,
                "asks for the page",
                if has_read { "reads Postgres" } else { "waits, and gets the cached page" },
            );
        }
        reports.push(steps);
        lab.reads();
    }
    Ok(reports)
}

/// Returns whether it read Postgres.
async fn load(lab: Arc<LabStores>, slug: String, with_lock: bool) -> domain::Result<bool> {
    let shared = SharedCache::new(lab.stores.redis.clone());
    let turn = match with_lock {
        true => {
            Locks::new(vec![lab.stores.redis.clone()])
                .acquire_unless(&slug, || shared.get(&slug))
                .await
        }
        false => shared.get(&slug).await.map_or(Ok(None), Err),
    };
    if let Ok(_lock) = turn
        && let Some(sale) = lab.read_postgres(&slug).await?
    {
        pause(MAKING_MILLISECONDS).await;
        shared.put(&sale).await;
        return Ok(true);
    }
    Ok(false)
}
