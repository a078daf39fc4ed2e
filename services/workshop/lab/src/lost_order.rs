//! The crash is a task that is dropped at whatever await it has reached, as a killed process
//! stops between any two commands.

use std::time::Duration;

use anyhow::Result;
use redis::AsyncTypedCommands;

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, buy, crowd, pause};

const STOCK: usize = 1_000_000;
const CRASHES: usize = 40;
const BUYERS_PER_LIFE: usize = STOCK / CRASHES;

pub async fn run() -> Result<Vec<Report>> {
    let lab = LabStores::start().await?;
    let setting = format!(
        "A busy seller crashes {CRASHES} times. A way holds if every unit taken has its order."
    );
    let mut report = Report::new(setting, &["units taken", "orders queued", "lost"]);

    let mut redis = lab.server.connect().await?;
    redis.set("stock", STOCK).await?;
    crash_repeatedly(async |buyer| {
        redis.clone().decr("stock", 1).await?;
        Ok(redis.clone().rpush("queue", buyer).await? > 0)
    })
    .await?;
    let (taken, queued) =
        (STOCK - redis.get_int("stock").await?.unwrap_or(0) as usize, redis.llen("queue").await?);
    report.add(
        "decrement, then publish",
        Fails,
        taken == queued,
        &[&taken, &queued, &(taken - queued)],
    );

    let sale = lab.sale("lab", STOCK).await?.id;
    let ledger = lab.stores.ledger(sale);
    crash_repeatedly(async |buyer| buy(&ledger, sale, buyer).await).await?;
    let units = lab.stores.balance(sale).await?.units;
    let taken = units.stock - units.available;
    report.add(
        "one script (ours)",
        Holds,
        taken == units.queued && taken > 0,
        &[&taken, &units.queued, &(taken - units.queued)],
    );
    Ok(vec![report])
}

async fn crash_repeatedly(sell: impl AsyncFn(usize) -> Result<bool>) -> Result<()> {
    for life in 0..CRASHES {
        let selling =
            crowd(BUYERS_PER_LIFE, 16, async |buyer| sell(life * BUYERS_PER_LIFE + buyer).await);
        if let Ok(finished) =
            tokio::time::timeout(Duration::from_millis(fastrand::u64(10..30)), selling).await
        {
            finished?;
        }
    }
    // Commands that were already sent still arrive.
    pause(200).await;
    Ok(())
}
