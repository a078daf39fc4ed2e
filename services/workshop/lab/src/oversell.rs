use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use domain::Outcome;
use order_api::reserver;
use redis::{AsyncTypedCommands, pipe};

use crate::report::Expect::{self, Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, buy, crowd, purchase};

const STOCK: usize = 2_000;
const BUYERS: usize = 4_000;
const AT_ONCE: usize = 200;

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// Also race a Lua script of yours; docs/labs/oversell.lua shows what it gets and returns
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let read = |file: &PathBuf| {
        std::fs::read_to_string(file).with_context(|| format!("reading {}", file.display()))
    };
    let (script, lab) = (flags.script.as_ref().map(read).transpose()?, LabStores::start().await?);
    let (redis, sql) =
        (lab.server.connect().await?, sqlx::PgPool::connect(&lab.postgres.url()).await?);
    let setting = format!(
        "{BUYERS} buyers, {AT_ONCE} at a time, on {STOCK} units. A way holds if it sells the stock and leaves 0."
    );
    let mut report = Report::new(setting, &["sold", "left", "buyers a second"]);
    redis.clone().mset(&[("a", STOCK), ("b", STOCK), ("c", STOCK), ("d", STOCK)]).await?;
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
    race(&mut report, "reserve.lua, a call per buyer", Holds, lua, in_ledger(sale)).await?;

    let sale = lab.sale("batched", STOCK).await?.id;
    let reserver = reserver(lab.stores.redis.clone(), BUYERS, u64::MAX);
    let batched = async |buyer| {
        Ok(matches!(
            reserver.submit(sale, purchase(sale, buyer)?).await?.outcome,
            Outcome::Accepted(_)
        ))
    };
    race(&mut report, "Lua, batched (ours)", Holds, batched, in_ledger(sale)).await?;
    if let Some(script) = script {
        let yours = async |buyer| {
            let call = redis::cmd("EVAL").arg(&script).arg((1, "d", buyer)).clone();
            Ok(call
                .query_async::<String>(&mut redis.clone())
                .await
                .map_err(|error| anyhow::anyhow!("your script failed: {error}"))?
                == "accepted")
        };
        race(&mut report, "your script", Holds, yours, left("d")).await?;
    }
    Ok(last_unit(&lab).await?.into_iter().chain([report]).collect())
}

async fn last_unit(lab: &LabStores) -> Result<[Report; 2]> {
    let (mut naive, mut redis) = (
        Report::steps("The failure: two buyers come together for the last unit."),
        lab.server.connect().await?,
    );
    redis.set("last", 1).await?;
    let mut seen = Vec::new();
    for name in ["Ann", "Bob"] {
        let left = redis.get_int("last").await?.unwrap_or(0);
        naive.step(name, "GET stock", format!("{left} left"));
        seen.push((name, left));
    }
    for (name, left) in seen.into_iter().filter(|(_, left)| *left > 0) {
        redis.set("last", left - 1).await?;
        naive.step(name, format!("SET stock {}", left - 1), "is told yes");
    }

    let mut ours = Report::steps(
        "The fix: the same two buyers. Reading and writing are one step, so nothing fits in between.",
    );
    let sale = lab.sale("last", 1).await?.id;
    let ledger = lab.stores.ledger(sale);
    let (ann, bob) = tokio::try_join!(buy(&ledger, sale, 1), buy(&ledger, sale, 2))?;
    let mut answers = [("Ann", ann), ("Bob", bob)];
    answers.sort_by_key(|(_, won)| !won);
    for (name, won) in answers {
        ours.step(name, "EVAL reserve.lua", if won { "is told yes" } else { "is told sold out" });
    }
    Ok([naive, ours])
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
