use std::time::Instant;

use anyhow::Result;
use domain::Outcome;
use order_api::reserver;
use redis::{AsyncTypedCommands, pipe};

use crate::report::Expect::{self, Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, buy, crowd, purchase};

const STOCK: usize = 2_000;
const BUYERS: usize = 4_000;
const AT_ONCE: usize = 200;

pub async fn run() -> Result<Vec<Report>> {
    let lab = LabStores::start().await?;
    let (redis, sql) =
        (lab.server.connect().await?, sqlx::PgPool::connect(&lab.postgres.url()).await?);
    let setting = format!(
        "{BUYERS} buyers, {AT_ONCE} at a time, on {STOCK} units. A way holds if it sells the stock and leaves 0."
    );
    let mut report = Report::new(setting, &["sold", "left", "buyers a second"]);
    redis.clone().mset(&[("a", STOCK), ("b", STOCK), ("c", STOCK)]).await?;
    let left = async |key| Ok(redis.clone().get_int(key).await?.unwrap_or(0) as i64);

    let read_modify_write = async |_| {
        let stock = left("a").await?;
        if stock > 0 {
            redis.clone().set("a", stock - 1).await?;
        }
        Ok(stock > 0)
    };
    race(&mut report, "GET, then SET", Fails, read_modify_write, left("a")).await?;

    // A pipeline saves round trips. It can't decide anything between its commands.
    let pipelined = async |buyer| {
        let available = left("b").await? > 0;
        if available {
            pipe().decr("b", 1).rpush("orders", buyer).exec_async(&mut redis.clone()).await?;
        }
        Ok(available)
    };
    race(&mut report, "GET, then a pipeline", Fails, pipelined, left("b")).await?;

    // Atomic, but the losers leave a debt that swallows every unit that comes back.
    let decrement = async |_| Ok(redis.clone().decr("c", 1).await? >= 0);
    race(&mut report, "DECR", Fails, decrement, left("c")).await?;

    sqlx::raw_sql(
        "CREATE TABLE stock (units bigint); CREATE TABLE winners (buyer bigint PRIMARY KEY)",
    )
    .execute(&sql)
    .await?;
    sqlx::query("INSERT INTO stock VALUES ($1)").bind(STOCK as i64).execute(&sql).await?;
    let take = "
        WITH taken AS (UPDATE stock SET units = units - 1 WHERE units > 0 RETURNING units)
        INSERT INTO winners SELECT $1 FROM taken";
    let row_lock = async |buyer| {
        Ok(sqlx::query(take).bind(buyer as i64).execute(&sql).await?.rows_affected() == 1)
    };
    let in_postgres =
        async { Ok(sqlx::query_scalar("SELECT units FROM stock").fetch_one(&sql).await?) };
    race(&mut report, "a Postgres row lock", Holds, row_lock, in_postgres).await?;

    let in_ledger = async |sale| {
        Ok(lab
            .stores
            .ledger(sale)
            .state()
            .await
            .map(|state| state.terms.stock() - state.held[0])?)
    };
    let sale = lab.sale("single", STOCK).await?.id;
    let ledger = lab.stores.ledger(sale);
    let lua = async |buyer| buy(&ledger, sale, buyer).await;
    race(&mut report, "Lua, a call per buyer", Holds, lua, in_ledger(sale)).await?;

    let sale = lab.sale("batched", STOCK).await?.id;
    let reserver = reserver(lab.stores.redis.clone(), BUYERS, u64::MAX);
    let batched = async |buyer| {
        Ok(matches!(
            reserver.submit(sale, purchase(sale, buyer)?).await?.outcome,
            Outcome::Accepted(_)
        ))
    };
    race(&mut report, "Lua, batched (ours)", Holds, batched, in_ledger(sale)).await?;
    Ok(vec![report])
}

async fn race(
    report: &mut Report,
    way: &str,
    expect: Expect,
    buy: impl AsyncFn(usize) -> Result<bool>,
    left: impl Future<Output = Result<i64>>,
) -> Result<()> {
    let began = Instant::now();
    let sold = crowd(BUYERS, AT_ONCE, buy).await?;
    let (speed, left) = ((BUYERS as f64 / began.elapsed().as_secs_f64()).round(), left.await?);
    report.add(way, expect, sold == STOCK && left == 0, &[&sold, &left, &speed]);
    Ok(())
}
