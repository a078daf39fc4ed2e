//! Outages in which no data is lost.

use std::pin::pin;

use futures_util::future::join_all;
use harness::{crowd, eventually, pause};
use local_servers::{Flow, Proxy};
use redis_client::{Durability, Policy, Redis, Script};
use serde_json::json;
use tokio::task::unconstrained;

use crate::{DEFAULTS, NO_WRITER, WRITER, shop};

static ECHO: Script = Script::new("return ARGV[1]");

#[tokio::test]
async fn every_202_survives_killing_the_api_and_redis_under_load() {
    let (mut stack, mut api) = shop(100_000, DEFAULTS, &[NO_WRITER]).await;
    let client = api.api.clone();
    let kill = async {
        eventually("some orders", async || client.metric(r#""accepted""#).await > 300.0).await;
        api.daemon.kill();
        stack.server().daemon.kill();
    };
    let (answers, ()) =
        tokio::join!(crowd(5000, 64, async |n| client.buy("s", &format!("b{n}")).await), kill);
    let told: Vec<_> = answers.iter().filter(|answer| answer.status == 202).collect();
    assert!(told.len() < 5000);
    stack.server().restart().await.unwrap();
    let api = stack.serve(&[]).await;
    eventually("the queue to drain", async || api.books("s").await[1] == 0).await;
    let rows = stack.rows("s").await;
    assert!(told.iter().all(|answer| rows.iter().any(|row| row.id == answer.field("id"))));
    assert_eq!(api.metric("rebuilds_total").await, 0.0);
}

#[tokio::test]
async fn selling_goes_on_without_postgres_and_the_time_to_pay_waits() {
    let (mut stack, api) = shop(500, json!({ "pay_within_seconds": 30 }), &[]).await;
    stack.postgres.crash();
    let ids = crowd(300, 10, async |n| (n, api.buy("s", &format!("b{n}")).await.id())).await;
    assert_eq!(
        api.read(&format!("b{}", ids[0].0), &format!("s/orders/{}", ids[0].1))
            .await
            .is(200)
            .field("status"),
        "queued"
    );
    api.get("/readyz").await.is(200);
    api.buy("unheard-of", "a").await.refused(503, "unavailable");
    eventually("a breaker to open", async || {
        api.metric(r#"breaker_open{store="postgres""#).await > 0.0
    })
    .await;

    let back_at = chrono::Utc::now();
    stack.postgres.restart().await.unwrap();
    assert_eq!(stack.written("s", 300).await.len(), 300);
    assert_eq!(
        stack
            .number(&format!(
                "SELECT count(*) FROM seckill.orders WHERE pay_by - interval '30 s' < '{back_at}'"
            ))
            .await,
        0
    );
    eventually("the breakers to close", async || api.metric("breaker_open").await == 0.0).await;
    crate::assert_retries_are_not_logged(&api);
}

#[tokio::test]
async fn without_redis_nobody_hears_sold_out_and_the_log_stays_short() {
    let (mut stack, api) = shop(1, DEFAULTS, &[]).await;
    stack.server().daemon.kill();
    crowd(1000, 10, async |n| api.buy("s", &format!("b{n}")).await.refused(503, "unavailable"))
        .await;
    assert_eq!(api.metric(r#"breaker_open{store="redis""#).await, 1.0);
    api.get("/readyz").await.is(503);
    api.get("/healthz").await.is(200);
    stack.server().restart().await.unwrap();
    api.buy_until_answered("s", "a").await.is(202);
    assert!(api.daemon.log().lines().count() < 15, "{}", api.daemon.log());
    crate::assert_retries_are_not_logged(&api);
}

#[tokio::test]
async fn a_reply_that_is_lost_is_a_503_and_its_retry_finds_the_order() {
    let stack = crate::stack().await;
    let proxy = Proxy::to(stack.redis.servers[0].port).await.unwrap();
    let api = stack.serve(&[NO_WRITER, ("REDIS_URL", &stack.redis.url_at(proxy.port))]).await;
    let _writer = stack.serve(&[WRITER]).await;
    api.create("s", 100, DEFAULTS).await;
    api.buy("s", "warm-up").await.is(202);
    // A probe may take the connection that the purchase was meant to lose.
    for n in 0..20 {
        let buyer = format!("b{n}");
        proxy.set(Flow::CutAfterWrite);
        api.buy("s", &buyer).await.refused(503, "unavailable");
        pause(200).await;
        let unheard = stack.rows("s").await.into_iter().find(|row| row.buyer == buyer);
        proxy.set(Flow::Open);
        let id = api.buy_until_answered("s", &buyer).await.id();
        if let Some(row) = unheard {
            assert_eq!(row.id, id);
            return assert_eq!(api.books("s").await[0], 98 - n);
        }
    }
    panic!("no reply was lost");
}

#[tokio::test]
async fn one_dropped_connection_opens_no_breaker_however_many_calls_were_on_it() {
    let stack = crate::stack().await;
    let proxy = Proxy::to(stack.redis.servers[0].port).await.unwrap();
    let url = stack.redis.url_at(proxy.port).parse().unwrap();
    let redis = Redis::connect(url, Policy::ledger(Durability::None)).await;
    let keys = ["seckill:echo".into()];
    let echo = async |n: u8| redis.run::<u8>(&ECHO.call(&keys).arg(n)).await;
    assert_eq!(echo(7).await.unwrap(), 7);

    proxy.set(Flow::CutAfterWrite);
    assert!(join_all((0..10).map(echo)).await.iter().all(Result::is_err));
    proxy.set(Flow::Open);
    assert!(redis.can_sell());
}

#[tokio::test]
async fn a_probe_gets_through_while_every_call_waits_for_a_replica() {
    let stack = crate::stack().await;
    let url = stack.redis.url().parse().unwrap();
    let redis = Redis::connect(url, Policy::ledger(Durability::Replica)).await;
    let (keys, primary) = (["seckill:echo".into()], redis.primaries().remove(0));
    let echo = async |n: u16| redis.run::<u16>(&ECHO.call(&keys).arg(n).durable()).await;
    let mut calls = pin!(unconstrained(join_all((0..500).map(echo))));
    assert!(futures_util::poll!(&mut calls).is_pending());

    let (calls, probe) = tokio::join!(calls, primary.info(&["server"]));
    assert!(calls.iter().any(|call| matches!(call, Err(redis_client::Error::Busy))));
    probe.unwrap();
}

#[tokio::test]
async fn a_row_lock_that_is_never_freed_leaves_no_backends_waiting() {
    let (stack, api) = shop(5, DEFAULTS, &[]).await;
    let id = api.buy("s", "a").await.id();
    stack.written("s", 1).await;
    let mut forgotten = stack.sql.begin().await.unwrap();
    sqlx::query("SELECT FROM seckill.sales FOR UPDATE").execute(&mut *forgotten).await.unwrap();
    api.settle("s", &id, "pay", "p").await.refused(503, "unavailable");
    assert_eq!(stack.number("SELECT count(*) FROM pg_locks WHERE NOT granted").await, 0);
    forgotten.rollback().await.unwrap();
    api.settle("s", &id, "pay", "p").await.is(200);
}

#[tokio::test]
async fn a_full_redis_refuses_new_buyers_but_replays_and_releases() {
    let (stack, api) = shop(2, DEFAULTS, &[]).await;
    let id = api.buy("s", "a").await.id();
    stack.ask_redis(&["CONFIG", "SET", "maxmemory", "1"]).await;
    api.buy("s", "b").await.refused(503, "overloaded");
    assert_eq!(api.buy("s", "a").await.id(), id);
    api.cancel("s", "a", &id).await.is(200);
    api.reaches("s", "open", 2).await;
    stack.ask_redis(&["CONFIG", "SET", "maxmemory", "0"]).await;
    api.buy("s", "b").await.is(202);
}
