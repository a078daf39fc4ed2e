//! What must hold before the first request. A store that is still starting gets some time.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use backon::{ConstantBuilder, Retryable};
use database::Database;
use redis_client::{Durability, Kind, Policy, Redis, RedisUrl};

const WAIT_FOR_STORES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(200)).with_max_times(100);
const WAY_OUT: &str = "For an experiment that may lose orders, set SECKILL_DURABILITY=none.";

pub async fn redis(url: RedisUrl, policy: Policy) -> Result<Redis> {
    let redis = Redis::connect(url.clone(), policy).await;
    let checked = (|| redis.check())
        .retry(WAIT_FOR_STORES)
        .when(redis_client::Error::may_pass)
        .notify(say_once("Redis"));
    match checked.await {
        Err(redis_client::Error::Unsafe(risk)) => bail!(
            "{risk}\nOr leave SECKILL_DURABILITY unset: buyers then wait for Postgres, and nothing is lost."
        ),
        checked => checked.map_err(|error| anyhow!("can't use Redis at {url}: {error}"))?,
    }
    for node in redis.primaries() {
        let info = node.info(&["server", "cluster"]).await?;
        let major = info
            .text("redis_version")
            .split('.')
            .next()
            .and_then(|major| major.parse::<u32>().ok());
        ensure!(major >= Some(7), "Redis at {} is older than 7.0", node.address);
        ensure!(
            info.text("cluster_enabled") != "1" || url.kind == Kind::Cluster,
            "Redis at {url} is a Cluster: use redis+cluster://"
        );
    }
    Ok(redis)
}

pub async fn postgres(store: &Database, durability: Durability) -> Result<()> {
    let migrated = (|| store.migrate())
        .retry(WAIT_FOR_STORES)
        .when(Database::may_pass)
        .notify(say_once("Postgres"));
    migrated.await.map_err(|error| anyhow!("can't use Postgres: {error}"))?;
    let settings = store.connection().await?.server_settings().await?;
    ensure!(
        settings.takes_any_name(),
        "the database's encoding is {}; buyers' names need UTF8",
        settings.encoding
    );
    ensure!(
        settings.fsync || durability == Durability::None,
        "Postgres can lose a committed order. Set fsync = on in postgresql.conf, reload it, and run sync on its machine.\n{WAY_OUT}"
    );
    Ok(())
}

fn say_once<E: Display>(store: &'static str) -> impl FnMut(&E, Duration) {
    let mut said = false;
    move |cause, _| {
        if !std::mem::replace(&mut said, true) {
            tracing::warn!(%cause, "waiting for {store}");
        }
    }
}
