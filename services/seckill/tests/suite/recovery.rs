//! A store that has forgotten something.

use harness::{Row, crowd, eventually};
use ledger::Link;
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
        "SELECT count(*) FROM seckill.deliveries WHERE event = 'order.rejected' AND data ->> 'id' = '{second_of_a}'"
    );
    assert_eq!(stack.number(&told).await, 1);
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
    let key = domain::IdempotencyKey::parse("first").unwrap();
    let purchase = |n| {
        domain::Purchase::new(sale, domain::Buyer::new(format!("b{n}")).unwrap(), key, 1).unwrap()
    };
    for batch in (0..45_000).map(purchase).collect::<Vec<_>>().chunks(500) {
        ledger.reserve(batch, 50_000).await.unwrap();
    }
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
    let terms = stores.database.connection().await.unwrap().standing(sale).await.unwrap().terms;
    ledger.freeze(dead_epoch).await.unwrap();
    assert!(
        !ledger.begin(dead_epoch, None, Link(1)).await.unwrap()
            && !ledger.open(dead_epoch, 45_001, 0, &terms).await.unwrap()
    );
    let forgetful = ledger::Account { buyer: purchase(44_999).buyer, held: 0, orders: Vec::new() };
    assert!(!ledger.load(dead_epoch, &[forgetful]).await.unwrap());
    api.order("s", "b44999", 1, "other").await.refused(409, "limit_reached");
    assert_eq!(api.books("s").await[0], 4_999);
}

#[tokio::test]
async fn a_restored_postgres_stops_the_sale_until_the_operator_recovers_it() {
    let (mut stack, api) = shop(5, DEFAULTS, &[]).await;
    let (data, backup) =
        (stack.postgres.data.clone(), stack.postgres.data.with_extension("backup"));
    api.buy("s", "a").await.is(202);
    stack.written("s", 1).await;
    stack.postgres.crash();
    assert!(
        std::process::Command::new("cp")
            .arg("-a")
            .args([&data, &backup])
            .status()
            .unwrap()
            .success()
    );
    stack.postgres.restart().await.unwrap();
    let given_back = api.buy_until_answered("s", "b").await.id();
    eventually("the cancel", async || api.cancel("s", "b", &given_back).await.status == 200).await;
    let forgotten = api.order("s", "b", 1, "second").await.id();
    eventually("the order to be written", async || {
        api.admin_get(&format!("sales/s/orders/{forgotten}")).await.status == 200
    })
    .await;
    let ledger = stack.stores().await.ledger(stack.sale_id("s").await);
    eventually("the stream to be trimmed", async || ledger.state().await.unwrap().backlog() == 0)
        .await;
    stack.postgres.crash();
    std::fs::remove_dir_all(&data).unwrap();
    std::fs::rename(&backup, &data).unwrap();
    stack.postgres.restart().await.unwrap();

    eventually("the sale to stop", async || {
        api.admin_get("sales/s/audit").await.text.contains("seckill sale recover s")
    })
    .await;
    api.buy("s", "c").await.refused(503, "unavailable");
    api.run(&["sale", "recover", "s"]).await.ok();
    api.reaches("s", "paused", 3).await;
    for (id, status) in [(given_back, "cancelled"), (forgotten, "unpaid")] {
        // A connection from before the restore may cost one request a 503.
        eventually(status, async || {
            api.read("b", &format!("s/orders/{id}")).await.field("status") == status
        })
        .await;
    }
    api.run(&["sale", "resume", "s"]).await.ok();
    api.buy("s", "c").await.is(202);
}
