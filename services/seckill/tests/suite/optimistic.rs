//! A step in one statement writes its orders only if all that it assumed is still true.

use std::collections::BTreeSet;

use database::SaleTotals;
use harness::{Answer, Instance, Stack, crowd};
use order_writer::{Progress, optimistic_step, write};
use serde_json::json;

use crate::{DEFAULTS, NO_WRITER, WRITER};

async fn without_log_or_writer() -> (Stack, Instance) {
    let mut stack = crate::stack().await;
    stack.reconfigure_redis("appendonly no").await;
    let api = stack.serve(&[NO_WRITER]).await;
    (stack, api)
}

/// Full steps until nothing is left to do, and the totals after them.
async fn catch_up(stack: &Stack, slug: &str) -> SaleTotals {
    let (stores, sale) = (stack.stores().await, stack.sale_id(slug).await);
    while write(&stores, sale).await.unwrap().progress != Progress::Idle {}
    write(&stores, sale).await.unwrap();
    stores.database.connection().await.unwrap().totals(sale, None).await.unwrap()
}

async fn step(stack: &Stack, assumed: SaleTotals) -> Option<SaleTotals> {
    let stores = stack.stores().await;
    let mut connection = stores.database.connection().await.unwrap();
    optimistic_step(&stores, &mut connection, assumed).await.unwrap()
}

#[tokio::test]
async fn steps_follow_each_other_and_leave_the_books_as_full_steps_do() {
    let (stack, api) = without_log_or_writer().await;
    api.create("s", 10, json!({ "pay_within_seconds": 600 })).await;
    let mut totals = catch_up(&stack, "s").await;
    for buyers in [0..3, 3..4, 4..9] {
        stack.fill("s", buyers.clone(), 2).await;
        totals = step(&stack, totals).await.unwrap();
        assert_eq!(stack.rows("s").await.len(), buyers.end);
    }
    assert!(step(&stack, totals).await.is_none(), "nothing is queued");
    assert_eq!(api.books("s").await, [1, 0, 9, 0]);
    let in_time = "SELECT count(*) FROM seckill.orders
        WHERE pay_by BETWEEN placed_at + interval '600 seconds' AND now() + interval '600 seconds'";
    assert_eq!(stack.number(in_time).await, 9);
    assert_eq!(catch_up(&stack, "s").await.cursor.written, 9);
}

#[tokio::test]
async fn nothing_is_written_once_postgres_differs_from_what_was_assumed() {
    let (stack, api) = without_log_or_writer().await;
    let changes = [
        "UPDATE seckill.stream_cursors SET link = link + 1 WHERE sale = $sale",
        "UPDATE seckill.stream_cursors SET epoch = epoch + 1 WHERE sale = $sale",
        "UPDATE seckill.stream_cursors SET stopped = 'a test' WHERE sale = $sale",
        "UPDATE seckill.stream_cursors SET recovering = true WHERE sale = $sale",
        "UPDATE seckill.sales SET paused = true WHERE id = $sale",
    ];
    for (n, change) in changes.into_iter().enumerate() {
        let slug = format!("s{n}");
        api.create(&slug, 10, DEFAULTS).await;
        let totals = catch_up(&stack, &slug).await;
        stack.fill(&slug, 0..3, 3).await;
        stack.execute(&change.replace("$sale", &totals.id.to_string())).await;
        assert!(step(&stack, totals).await.is_none(), "{change}");
        assert_eq!(stack.rows(&slug).await.len(), 0, "{change}");
    }

    api.create("locked", 10, DEFAULTS).await;
    let totals = catch_up(&stack, "locked").await;
    stack.fill("locked", 0..3, 3).await;
    let _other_writer = stack.lock_cursor("locked").await;
    assert!(step(&stack, totals).await.is_none());
}

#[tokio::test]
async fn a_buyer_whom_redis_forgot_does_not_pass_the_limit() {
    let (stack, api) = without_log_or_writer().await;
    api.create("s", 10, DEFAULTS).await;
    catch_up(&stack, "s").await;
    api.order("s", "b0", 1, "other").await.refused(503, "unavailable");
    let totals = catch_up(&stack, "s").await;

    let (buyers, state) = (stack.key("s", "buyers").await, stack.key("s", "state").await);
    let forget = "for _, buyer in ipairs(redis.call('HKEYS', KEYS[1])) do
        if buyer ~= '' then redis.call('HDEL', KEYS[1], buyer) end end
        redis.call('HSET', KEYS[2], 'buyers', 0)";
    stack.ask_redis(&["EVAL", forget, "2", &buyers, &state]).await;
    stack.fill("s", 0..3, 3).await;
    assert!(step(&stack, totals).await.is_none());
    catch_up(&stack, "s").await;
    let buyers: Vec<_> = stack.rows("s").await.into_iter().map(|row| row.buyer).collect();
    assert_eq!(buyers.iter().filter(|buyer| *buyer == "b0").count(), 1, "{buyers:?}");
}

#[tokio::test]
async fn a_rush_of_such_steps_loses_nothing_to_two_writers_kills_and_wipes() {
    let (stack, api) = without_log_or_writer().await;
    stack.execute("ALTER SYSTEM SET log_statement = 'all'").await;
    stack.execute("SELECT pg_reload_conf()").await;
    let (mut writer, _other) = (stack.serve(&[WRITER]).await, stack.serve(&[WRITER]).await);
    api.create("s", 3000, DEFAULTS).await;

    let buy = async |n| api.buy_until_answered("s", &format!("b{n}")).await;
    let faults = async {
        for rows in [500, 1000, 1500, 2000] {
            stack.written("s", rows).await;
            if rows % 1000 == 0 {
                stack.ask_redis(&["FLUSHALL"]).await;
            } else {
                writer.daemon.kill();
                writer.start().await;
            }
        }
    };
    let (answers, ()) = tokio::join!(crowd(3300, 64, buy), faults);

    let won = answers.into_iter().filter(|answer| answer.status == 202);
    let promised: BTreeSet<_> = won.map(Answer::id).collect();
    assert_eq!(promised, stack.rows("s").await.into_iter().map(|row| row.id).collect());
    assert_eq!(api.books("s").await, [0, 0, 3000, 0]);
    assert!(stack.postgres.daemon.log().contains("FROM unchanged"), "no such step was taken");
}
