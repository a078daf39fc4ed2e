//! A Redis that has forgotten something.

use harness::{Row, Stack, crowd, eventually, until_answered};
use ledger::{BuyerRecord, Change, Head, Link, Loaded};
use serde_json::json;

use crate::{DEFAULTS, NO_WRITER, WRITER, shop};

fn statuses(rows: &[Row]) -> Vec<(&str, &str)> {
    rows.iter().map(|row| (&*row.buyer, &*row.status)).collect()
}

#[tokio::test]
async fn an_empty_redis_resumes_from_the_true_remainder() {
    let (mut stack, api) = shop(4, DEFAULTS, &[]).await;
    let (a, b) = (api.buy("s", "a").await.id(), api.buy("s", "b").await.id());
    api.cancel("s", "b", &b).await.is(200);
    stack.roll_back_redis(None).await;
    assert_eq!((api.buy_until_answered("s", "a").await.id(), api.buy("s", "b").await.id()), (a, b));
    api.order("s", "a", 1, "other").await.refused(409, "limit_reached");
    let answers = crowd(20, 20, async |n| api.buy("s", &format!("c{n}")).await.status).await;
    assert_eq!(answers.iter().filter(|status| **status == 202).count(), 3);
    assert!(api.daemon.log().lines().count() < 15, "{}", api.daemon.log());
    crate::assert_retries_are_not_logged(&api);

    api.admin_post("sales/s/pause", json!({})).await.is(200);
    for (part, rebuilds) in [("state", 2.0), ("buyers", 3.0), ("stream", 4.0)] {
        stack.written("s", 5).await;
        stack.ask_redis(&["DEL", &stack.key("s", part).await]).await;
        eventually("a rebuild", async || api.metric("rebuilds_total").await == rebuilds).await;
        api.reaches("s", "paused", 0).await;
    }
}

#[tokio::test]
async fn a_rolled_back_redis_oversells_neither_the_stock_nor_a_limit() {
    let (mut stack, api) = shop(3, DEFAULTS, &[NO_WRITER]).await;
    let (backup, mut writer) = (stack.back_up_redis(), stack.serve(&[WRITER]).await);
    api.buy("s", "a").await.is(202);
    api.buy("s", "b").await.is(202);
    stack.written("s", 2).await;
    writer.daemon.kill();
    stack.roll_back_redis(Some(&backup)).await;
    api.buy_until_answered("s", "b").await.is(202);
    let second_of_a = api.order("s", "a", 1, "second").await.id();
    api.buy("s", "c").await.is(202);
    let receiver = format!("http://127.0.0.1:{}", local_servers::free_port());
    api.admin_post("webhooks", serde_json::json!({ "url": receiver })).await.is(201);
    writer.start().await;

    let rows = stack.written("s", 4).await;
    assert_eq!(
        rows.iter().filter(|row| row.status == "rejected").map(|row| &row.id).collect::<Vec<_>>(),
        [&second_of_a]
    );
    let told = format!(
        "SELECT count(*) FROM seckill.deliveries WHERE event_type = 'order.rejected' AND data ->> 'id' = '{second_of_a}'"
    );
    eventually("its event", async || stack.number(&told).await == 1).await;
    api.reaches("s", "all_held", 0).await;

    writer.daemon.kill();
    stack.roll_back_redis(Some(&backup)).await;
    api.buy_until_answered("s", "d").await.is(202);
    writer.start().await;
    assert_eq!(statuses(&stack.written("s", 5).await)[4], ("d", "rejected"));
    api.reaches("s", "all_held", 0).await;
    assert_eq!(api.books("s").await, [0, 0, 3, 0]);
}

/// The same count of orders, so only the chain can tell that they are other orders.
#[tokio::test]
async fn a_rollback_that_only_the_chain_shows_keeps_the_buyer_limit() {
    let (mut stack, api) = shop(10, DEFAULTS, &[NO_WRITER]).await;
    let (backup, mut writer) = (stack.back_up_redis(), stack.serve(&[WRITER]).await);
    api.buy("s", "a").await.is(202);
    stack.written("s", 1).await;
    writer.daemon.kill();
    stack.roll_back_redis(Some(&backup)).await;
    api.buy_until_answered("s", "b").await.is(202);
    api.order("s", "a", 1, "second").await.is(202);
    writer.start().await;
    assert_eq!(stack.written("s", 3).await.iter().filter(|row| row.status == "unpaid").count(), 2);
    api.reaches("s", "open", 8).await;
}

#[tokio::test]
async fn an_unreadable_entry_is_set_aside_alone() {
    let (stack, api) = shop(5, DEFAULTS, &[NO_WRITER]).await;
    api.buy("s", "a").await.is(202);
    stack.ask_redis(&["XADD", &stack.key("s", "stream").await, "*", "junk", "\0"]).await;
    api.buy("s", "b").await.is(202);
    let writer = stack.serve(&[WRITER]).await;
    assert_eq!(statuses(&stack.written("s", 2).await), [("a", "unpaid"), ("b", "unpaid")]);
    api.reaches("s", "open", 3).await;
    assert!(api.run(&["audit"]).await.ok().contains("set_aside: 1"));
    assert!(writer.daemon.log().contains("set aside"));
}

#[tokio::test]
async fn a_rebuild_that_died_halfway_is_redone_and_its_late_steps_do_nothing() {
    let (stack, api) = shop(50_000, DEFAULTS, &[NO_WRITER]).await;
    let (sale, stores) = (stack.sale_id("s").await, stack.stores().await);
    let ledger = stores.ledger(sale);
    stack.fill("s", 0..45_000, 500).await;
    let mut first = stack.serve(&[WRITER]).await;
    eventually("the queue to drain", async || ledger.state().await.unwrap().backlog() == 0).await;
    stack.ask_redis(&["FLUSHALL"]).await;
    eventually("a rebuild to be halfway", async || {
        ledger.state().await.unwrap().phase == ledger::Phase::Loading
    })
    .await;
    first.daemon.kill();
    let dead_epoch = ledger.state().await.unwrap().epoch;
    api.buy("s", "new").await.refused(503, "unavailable");

    let _both = tokio::join!(stack.serve(&[WRITER]), stack.serve(&[WRITER]));
    api.buy_until_answered("s", "new").await.is(202);
    let terms = stores.database.connection().await.unwrap().totals(sale, None).await.unwrap().terms;
    ledger.freeze(dead_epoch).await.unwrap();
    assert!(
        !ledger.begin(dead_epoch, &Head::default(), Link(1)).await.unwrap()
            && !ledger
                .open(
                    dead_epoch,
                    &Loaded { buyers: 45_001, ..Loaded::nothing(&terms) },
                    &terms,
                    Change::FIRST
                )
                .await
                .unwrap()
    );
    let buyer = stack
        .catalog_entry("s")
        .await
        .buyer_key
        .hash(&domain::Buyer::new("b44999".into()).unwrap());
    let forgetful = BuyerRecord { buyer, orders: Vec::new() };
    assert!(!ledger.load(dead_epoch, &[forgetful]).await.unwrap());
    api.order("s", "b44999", 1, "other").await.refused(409, "limit_reached");
    assert_eq!(api.books("s").await[0], 4_999);
}

#[tokio::test]
async fn any_one_field_of_a_ledger_may_vanish() {
    let (stack, api) = shop(0, crate::sizes(&[100, 100]), &[]).await;
    let buy = async |buyer: &str, key| {
        until_answered(async || api.order_variant("s", buyer, Some("1"), 1, key).await).await
    };
    buy("a", "first").await.is(202);
    let state = stack.key("s", "state").await;
    let fields: Vec<String> = stack.redis.servers[0].ask(&["HKEYS", &state]).await.unwrap();
    assert!(fields.len() > 20);
    for (done, field) in fields.iter().enumerate() {
        stack.written("s", done + 1).await;
        stack.ask_redis(&["HDEL", &state, field]).await;
        buy("a", "second").await.refused(409, "limit_reached");
        buy(field, "first").await.is(202);
    }
    let sold = stack.written("s", fields.len() + 1).await;
    assert!(sold.iter().all(|row| row.status == "unpaid"));
    eventually("the books", async || api.admin_get("sales/s/audit").await.json["balanced"] == true)
        .await;
    assert_eq!(api.books("s").await, [200 - sold.len() as i64, 0, sold.len() as i64, 0]);
}

/// Deletes a buyer's record, or with `record` replaces it.
async fn forget_buyer(stack: &Stack, buyer: &str, record: Option<&[u8]>) {
    let hash =
        stack.catalog_entry("s").await.buyer_key.hash(&domain::Buyer::new(buyer.into()).unwrap());
    let mut command = redis::cmd(if record.is_some() { "HSET" } else { "HDEL" });
    command.arg(stack.key("s", "buyers").await).arg(hash.0.as_bytes()).arg(record);
    command.exec_async(&mut stack.redis.servers[0].connect().await.unwrap()).await.unwrap();
}

#[tokio::test]
async fn a_buyer_whom_the_ledger_forgot_gets_no_second_order_and_blocks_no_change() {
    let (stack, api) = shop(5, DEFAULTS, &[]).await;
    api.buy("s", "a").await.is(202);
    api.buy("s", "b").await.is(202);
    stack.written("s", 2).await;
    forget_buyer(&stack, "a", None).await;
    until_answered(async || api.order("s", "a", 1, "second").await)
        .await
        .refused(409, "limit_reached");

    // An emptied record looks right to Redis, so only Postgres can hold the limit.
    forget_buyer(&stack, "a", Some(&[0; 4])).await;
    api.order("s", "a", 1, "second").await.is(202);
    let rows = stack.written("s", 3).await;
    assert_eq!(rows.iter().filter(|row| row.buyer == "a" && row.status == "unpaid").count(), 1);

    eventually("the second rebuild", async || api.metric("rebuilds_total").await == 2.0).await;
    forget_buyer(&stack, "b", Some(&[0; 4])).await;
    stack.execute("UPDATE seckill.orders SET pay_by = now() WHERE buyer = 'b'").await;
    api.reaches("s", "open", 4).await;
    api.admin_post("sales/s/pause", json!({})).await.is(200);
}

#[tokio::test]
async fn rows_that_were_edited_by_hand_are_recounted_once_or_stop_the_sale() {
    let (stack, api) = shop(2, DEFAULTS, &[]).await;
    stack.fill("s", 0..2, 2).await;
    stack.written("s", 2).await;
    stack.execute("DELETE FROM seckill.orders WHERE buyer = 'b0'").await;
    stack.ask_redis(&["FLUSHALL"]).await;
    api.buy_until_answered("s", "c").await.is(202);
    stack.written("s", 2).await;
    assert_eq!((api.books("s").await, api.metric("rebuilds_total").await), ([0, 0, 2, 0], 1.0));

    stack.execute("UPDATE seckill.orders SET quantity = 5").await;
    api.run(&["sale", "recover", "s"]).await.fails_with("hold more units than there are");
}

#[tokio::test]
async fn a_rebuild_waits_for_a_withdrawal_that_is_still_committing() {
    let (stack, api) = shop(2, DEFAULTS, &[]).await;
    let (sale, stores) = (stack.sale_id("s").await, stack.stores().await);
    let mut withdrawal = stores.database.begin().await.unwrap();
    withdrawal.lock_totals(sale, None).await.unwrap();
    withdrawal.restock(sale, "k", &database::Restock { variant: 0, units: -2 }).await.unwrap();
    stack.ask_redis(&["FLUSHALL"]).await;
    harness::pause(1000).await;
    api.buy("s", "a").await.refused(503, "unavailable");
    withdrawal.commit().await.unwrap();
    api.buy_until_answered("s", "a").await.refused(409, "sold_out");
}

#[tokio::test]
async fn a_ledger_or_an_entry_of_a_newer_format_is_left_alone() {
    let (stack, api) = shop(5, DEFAULTS, &[NO_WRITER]).await;
    api.create("t", 5, DEFAULTS).await;
    let (state, stream) = (stack.key("s", "state").await, stack.key("t", "stream").await);
    stack.ask_redis(&["HSET", &state, "format", "3"]).await;
    stack.ask_redis(&["XADD", &stream, "*", "format", "3"]).await;
    let writer = stack.serve(&[WRITER]).await;
    eventually("both to be met", async || writer.metric("newer_formats_total").await >= 4.0).await;
    api.buy("s", "a").await.refused(503, "unavailable");
    api.run(&["audit", "s"]).await.fails_with("newer format");
    assert!(writer.daemon.log().contains("upgrade this instance"));
    assert_eq!(stack.redis.servers[0].says(&["HGET", &state, "phase"]).await, "ready");
    assert_eq!(stack.redis.servers[0].ask(&["XLEN", &stream]).await, Ok(1));
    assert_eq!(writer.metric("rebuilds_total").await + writer.metric("set_aside_total").await, 0.0);
}
