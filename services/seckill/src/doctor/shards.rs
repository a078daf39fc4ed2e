use std::sync::Arc;

use domain::SaleId;
use redis_client::Redis;

use super::Report;
use super::Severity::Warning;

/// Below these, uneven shares are chance and do no harm.
const MANY_SALES: f64 = 30.0;
const MUCH_MEMORY: f64 = 256.0;

pub async fn examine(report: &mut Report, redis: &Redis, sales: &[SaleId]) {
    let owners: Vec<_> = sales
        .iter()
        .filter_map(|sale| redis.primary_of(&ledger::keys::of(*sale)[0]).ok())
        .collect();
    let mut shards = Vec::new();
    for node in redis.primaries() {
        let megabytes =
            node.info(&["memory"]).await.unwrap_or_default().number("used_memory_dataset")
                / 1024.0
                / 1024.0;
        shards.push((
            owners.iter().filter(|owner| Arc::ptr_eq(owner, &node)).count() as f64,
            megabytes,
            node,
        ));
    }
    let (all_sales, all_megabytes) =
        (owners.len() as f64, shards.iter().map(|shard| shard.1).sum::<f64>());
    let is_skewed = |part: f64, whole: f64, enough: f64| {
        whole >= enough && part > 1.6 * whole / shards.len() as f64
    };
    for (sales, megabytes, node) in &shards {
        let skewed = is_skewed(*sales, all_sales, MANY_SALES)
            || is_skewed(*megabytes, all_megabytes, MUCH_MEMORY);
        report.check(
            !skewed,
            Warning,
            format!(
                "{}: {sales} of {all_sales} sales, {megabytes:.0} of {all_megabytes:.0} MB",
                node.address
            ),
            "this is skew, and this shard will be the first to run out of memory or time",
            "move slots away from it with redis-cli --cluster reshard, between sales; one sale is never split",
        );
    }
}
