//! A Postgres that was restored from a backup.

use harness::{Instance, Stack, eventually, pause, until_answered};
use serde_json::json;

use crate::{DEFAULTS, NO_WRITER, WRITER, shop, sizes};

async fn stops(api: &Instance) {
    let audit = async || api.admin_get("sales/s/audit").await.text;
    eventually("the sale to stop", async || audit().await.contains("seckill sale recover s")).await;
    api.buy("s", "latecomer").await.is(503);
}

async fn settle(api: &Instance, id: &str, step: &str) {
    until_answered(async || api.settle("s", id, step, "reference").await).await.is(200);
}

async fn status(stack: &Stack, id: &str) -> String {
    stack
        .rows("s")
        .await
        .into_iter()
        .find(|row| row.id == id)
        .map(|row| row.status)
        .unwrap_or_default()
}

#[tokio::test]
async fn a_forgotten_payment_stops_the_sale_and_nothing_expires() {
    let (mut stack, api) = shop(2, DEFAULTS, &[NO_WRITER]).await;
    let mut writer = stack.serve(&[WRITER]).await;
    let (paid, unpaid) = (api.buy("s", "a").await.id(), api.buy("s", "b").await.id());
    stack.written("s", 2).await;
    stack.back_up_postgres().await;
    settle(&api, &paid, "pay").await;
    writer.daemon.kill();
    stack.restore_postgres().await;
    // An edit by hand brings the count of changes back to where the ledger has it.
    stack.execute("UPDATE seckill.orders SET pay_by = now(); UPDATE seckill.sales SET closes_at = now() + interval '1 day'").await;
    writer.start().await;

    stops(&api).await;
    pause(1000).await;
    api.cancel("s", "a", &paid).await.refused(503, "unavailable");
    assert_eq!(status(&stack, &paid).await, "unpaid");
    assert!(api.run(&["doctor"]).await.ok().contains("warning stopped sales: s"));
    assert_eq!(writer.metric("seckill_sales_stopped ").await, 1.0);

    let report = api.run(&["sale", "recover", "s"]).await.ok();
    assert!(
        report.contains(&format!("Order {paid} is paid, but the reference of its payment")),
        "{report}"
    );
    assert_eq!(api.books("s").await, [0, 0, 1, 1]);
    assert_eq!(
        api.settle("s", &paid, "pay", "again").await.is(200).field("payment_reference"),
        "again"
    );
    api.settle("s", &paid, "pay", "other").await.refused(409, "wrong_status");
    settle(&api, &unpaid, "pay").await;
}

#[tokio::test]
async fn a_unit_that_changed_hands_stays_with_its_last_buyer() {
    let (mut stack, api) = shop(0, sizes(&[1]), &[]).await;
    let buy = async |buyer, size| {
        until_answered(async || api.order_variant("s", buyer, Some(size), 1, "k").await).await
    };
    let of_a = buy("a", "0").await.id();
    stack.written("s", 1).await;
    stack.back_up_postgres().await;
    until_answered(async || api.cancel("s", "a", &of_a).await).await.is(200);
    let of_b = buy("b", "0").await.id();
    settle(&api, &of_b, "pay").await;
    let added = json!({ "id": "1", "stock": 2 });
    until_answered(async || api.admin_post("sales/s/variants", added.clone()).await).await.is(201);
    let of_c = buy("c", "1").await.id();
    let ledger = stack.stores().await.ledger(stack.sale_id("s").await);
    eventually("the stream to be trimmed", async || ledger.state().await.unwrap().backlog() == 0)
        .await;
    stack.restore_postgres().await;

    let audit = async || api.admin_get("sales/s/audit").await.text;
    eventually("the sale to stop", async || audit().await.contains("seckill sale recover s")).await;
    let report = api.run(&["sale", "recover", "s"]).await.ok();
    assert!(
        report.contains(&of_b) && report.contains(&of_c) && report.contains("The stock is 3"),
        "{report}"
    );
    assert_eq!(
        [status(&stack, &of_a).await, status(&stack, &of_b).await, status(&stack, &of_c).await],
        ["cancelled", "paid", "unpaid"]
    );
    assert_eq!(api.books("s").await, [1, 0, 1, 1]);
    api.reaches("s", "paused", 1).await;

    until_answered(async || api.read("a", &format!("s/orders/{of_b}")).await)
        .await
        .refused(404, "not_found");
    assert_eq!(api.read("b", "s/orders").await.json["items"][0]["buyer"], "b");
    assert!(stack.rows("s").await.iter().any(|row| row.id == of_b && row.buyer == "b"));
    api.run(&["sale", "resume", "s"]).await.ok();
    api.order_variant("s", "c", Some("0"), 1, "second").await.refused(409, "limit_reached");
    assert_eq!(buy("b", "0").await.id(), of_b);
}

#[tokio::test]
async fn where_the_stores_contradict_each_other_a_person_decides() {
    let (mut stack, api) = shop(1, DEFAULTS, &[]).await;
    let of_a = api.buy("s", "a").await.id();
    stack.written("s", 1).await;
    stack.back_up_postgres().await;
    until_answered(async || api.cancel("s", "a", &of_a).await).await.is(200);
    let of_b = api.buy_until_answered("s", "b").await.id();
    settle(&api, &of_b, "pay").await;
    // With Redis down, nothing shows the restore, and A pays for the same unit.
    stack.server().daemon.kill();
    stack.restore_postgres().await;
    settle(&api, &of_a, "pay").await;
    stack.server().restart().await.unwrap();

    stops(&api).await;
    let refused = api.run(&["sale", "recover", "s"]).await;
    assert!(refused.output.contains(&of_a) && refused.output.contains(&of_b), "{refused:?}");
    refused.fails_with("--reject-conflicts");
    assert_eq!(stack.rows("s").await.len(), 1);
    api.buy("s", "c").await.is(503);

    assert!(api.run(&["sale", "recover", "s", "--reject-conflicts"]).await.ok().contains(&of_b));
    assert_eq!([status(&stack, &of_a).await, status(&stack, &of_b).await], ["paid", "rejected"]);
    assert_eq!(api.books("s").await, [0, 0, 0, 1]);
}

#[tokio::test]
async fn the_doctor_finds_a_sale_that_postgres_has_forgotten_whole() {
    let (mut stack, api) = shop(1, DEFAULTS, &[]).await;
    stack.back_up_postgres().await;
    eventually("Postgres", async || api.admin_get("sales/s").await.status == 200).await;
    pause(600).await;
    api.create("later", 1, DEFAULTS).await;
    api.buy_until_answered("later", "a").await.is(202);
    stack.restore_postgres().await;
    assert!(api.run(&["doctor"]).await.ok().contains("whose sale is not in this database: 1"));
}
