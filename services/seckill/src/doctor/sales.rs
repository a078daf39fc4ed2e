//! Trouble that shows only when Postgres's sales are held against Redis's ledgers.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use database::Database;
use domain::SaleId;
use futures_util::{StreamExt, stream};
use ledger::{Backlog, Ledger, keys};
use redis_client::Redis;

use super::Report;
use super::Severity::Warning;

const TOLERABLE_BACKLOG: Duration = Duration::from_secs(2);
/// Of `SCAN`, on each primary: about a million keys.
const SCAN_STEPS: usize = 1_000;

/// Returns the sales that have a ledger.
pub async fn examine(
    report: &mut Report,
    redis: &Redis,
    database: &Database,
) -> Result<Vec<SaleId>> {
    let mut connection = database.connection().await?.with_long_timeout();
    let settings = connection.server_settings().await?;
    if !settings.is_migrated {
        report.check(
            true,
            Warning,
            "not examined: `seckill serve` has yet to migrate this database",
            "",
            "",
        );
        return Ok(Vec::new());
    }
    let mut sales = Vec::new();
    for open in [true, false] {
        sales.extend(connection.live_sales_after(SaleId(i64::MIN), open, i64::MAX).await?);
    }
    let has_writer = settings.writer_connections > 0;
    report.check(
        has_writer,
        Warning,
        if has_writer { "a writer is connected" } else { "no writer is connected" },
        "without one, orders stay queued and none expires",
        "start an instance with the role writer",
    );

    let read = |sale| async move { Ledger::new(redis, sale).backlog().await.unwrap_or_default() };
    let backlogs: Vec<_> =
        stream::iter(sales.clone()).map(read).buffer_unordered(32).collect().await;
    let mut backlog = Backlog::default();
    backlogs.into_iter().for_each(|one| backlog += one);
    report.check(
        backlog.age < TOLERABLE_BACKLOG,
        Warning,
        format!(
            "backlog: {} orders queued, the oldest for {:.1} s",
            backlog.orders,
            backlog.age.as_secs_f64()
        ),
        "a queued order can't be paid for",
        "check that a writer runs, and read its log",
    );

    let stopped = connection.stopped_sales().await?;
    report.check(
        stopped.is_empty(),
        Warning,
        format!(
            "stopped sales: {}",
            if stopped.is_empty() { "none".into() } else { stopped.join(", ") }
        ),
        "Postgres was restored, and these neither sell nor take payments",
        "run `seckill sale recover SLUG` for each",
    );
    let disabled = connection.webhooks().await?.iter().filter(|webhook| webhook.disabled).count();
    report.check(
        disabled == 0,
        Warning,
        format!("disabled webhooks: {disabled}"),
        "their receivers answered 410, and their events pile up",
        "run `seckill webhook replay ID` once the receiver is back, or `seckill webhook remove ID`",
    );

    let mut strangers = 0;
    let known: HashSet<_> = sales.iter().collect();
    for sale in ledgers_in(redis).await.into_iter().filter(|sale| !known.contains(sale)) {
        let has_orders = Ledger::new(redis, sale).state().await.is_ok_and(|state| state.buyers > 0);
        strangers += usize::from(has_orders && connection.sale_by_id(sale).await.is_err());
    }
    report.check(
        strangers == 0,
        Warning,
        format!("ledgers with orders whose sale is not in this database: {strangers}"),
        "Postgres was restored to before these sales, or another database shares this Redis",
        "after a restore, find their payments at your payment provider, or restore a later backup",
    );
    Ok(sales)
}

async fn ledgers_in(redis: &Redis) -> HashSet<SaleId> {
    let mut sales = HashSet::new();
    for node in redis.primaries() {
        let mut position = 0;
        for _ in 0..SCAN_STEPS {
            let mut scan = redis::cmd("SCAN");
            scan.arg((position, "MATCH", keys::ANY_STATE, "COUNT", 1000));
            let found: Vec<String>;
            (position, found) = node.ask::<(u64, _)>(&scan).await.unwrap_or_default();
            sales.extend(found.iter().filter_map(|key| keys::sale_of(key)));
            if position == 0 {
                break;
            }
        }
    }
    sales
}
