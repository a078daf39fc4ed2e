//! The crash is a task that is dropped at whatever await it has reached, as a killed process
//! stops between any two commands.

use std::time::Duration;

use anyhow::Result;
use redis::{AsyncTypedCommands, Cmd};

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, buy, crowd, pause};

const STOCK: usize = 1_000_000;
const CRASHES: usize = 40;
const BUYERS_PER_LIFE: usize = STOCK / CRASHES;

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// In the naive way, queue the order first, and then take its unit
    #[arg(long)]
    publish_first: bool,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let lab = LabStores::start().await?;
    let setting = format!(
        "A busy seller crashes {CRASHES} times. A way holds if as many orders are queued as units are taken."
    );
    let mut report = Report::new(setting, &["units taken", "orders queued", "difference"]);

    let mut redis = lab.server.connect().await?;
    redis.set("stock", STOCK).await?;
    crash_repeatedly(async |buyer| {
        let mut commands = [Cmd::decr("stock", 1), Cmd::rpush("queue", buyer)];
        commands.rotate_left(flags.publish_first.into());
        for command in commands {
            command.exec_async(&mut redis.clone()).await?;
        }
        Ok(true)
    })
    .await?;
    let (taken, queued) =
        (STOCK - redis.get_int("stock").await?.unwrap_or(0) as usize, redis.llen("queue").await?);
    report.add(
        if flags.publish_first { "publish, then decrement" } else { "decrement, then publish" },
        Fails,
        taken == queued,
        &[&taken, &queued, &(taken as i64 - queued as i64)],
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
    Ok(one_crash(&lab, flags).await?.into_iter().chain([report]).collect())
}

async fn one_crash(lab: &LabStores, flags: &Flags) -> Result<[Report; 2]> {
    let (mut naive, mut redis) = (
        Report::steps("The failure: the seller dies after its first command."),
        lab.server.connect().await?,
    );
    redis.set("last", 1).await?;
    if flags.publish_first {
        redis.rpush("last-queue", 0).await?;
        naive.step("seller", "RPUSH queue order", "");
    } else {
        redis.decr("last", 1).await?;
        naive.step("seller", "DECR stock", "");
    }
    naive.step("seller", "dies", "");
    let (left, queued) =
        (redis.get_int("last").await?.unwrap_or(0), redis.llen("last-queue").await?);
    naive.step("writer", "reads the stock and the queue", format!("{left} left, {queued} queued"));

    let mut ours = Report::steps(
        "The fix: it dies at the same point, but its first command is the whole purchase.",
    );
    let sale = lab.sale("last", 1).await?.id;
    buy(&lab.stores.ledger(sale), sale, 0).await?;
    let units = lab.stores.balance(sale).await?.units;
    ours.step("seller", "EVAL reserve.lua", "");
    ours.step("seller", "dies", "");
    ours.step(
        "writer",
        "reads the stock and the queue",
        format!("{} left, {} queued", units.available, units.queued),
    );
    Ok([naive, ours])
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
