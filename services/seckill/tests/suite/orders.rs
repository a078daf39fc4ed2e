use harness::{crowd, eventually, pause};
use serde_json::json;

use crate::{DEFAULTS, in_seconds, shop};

#[tokio::test]
async fn paying_and_refunding_are_safe_to_repeat() {
    let (_stack, api) = shop(2, DEFAULTS, &[]).await;
    let (a, b) = (api.buy("s", "a").await.id(), api.buy("s", "b").await.id());
    api.reaches("s", "all_held", 0).await;
    api.settle("s", &a, "refund", "r").await.refused(409, "wrong_status");
    for id in [&a, &a, &b] {
        assert_eq!(api.settle("s", id, "pay", "p").await.is(200).field("status"), "paid");
    }
    api.settle("s", &a, "pay", "other").await.refused(409, "wrong_status");
    api.cancel("s", "a", &a).await.refused(409, "wrong_status");
    api.reaches("s", "sold_out", 0).await;

    for _ in 0..2 {
        api.settle("s", &a, "refund", "r").await.is(200);
        api.admin_post(
            &format!("sales/s/orders/{b}/refund"),
            json!({ "reference": "r", "restock": false }),
        )
        .await
        .is(200);
    }
    assert_eq!(api.books("s").await, [1, 0, 0, 0]);
    assert_eq!(api.buy("s", "a").await.id(), a);
    api.order("s", "b", 1, "again").await.is(202);
}

#[tokio::test]
async fn a_cancel_returns_the_unit_and_the_allowance_on_every_instance() {
    let (stack, one) = shop(1, DEFAULTS, &[]).await;
    let other = stack.serve(&[]).await;
    for key in ["1", "2", "3"] {
        let id = one.order("s", "a", 1, key).await.id();
        other.buy("s", "b").await.refused(409, "sold_out");
        for instance in [&other, &one] {
            assert_eq!(instance.cancel("s", "a", &id).await.is(200).field("status"), "cancelled");
        }
    }
    other.buy("s", "b").await.is(202);
    assert_eq!(one.read("a", "s/orders").await.json["items"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn unpaid_orders_expire_across_a_restart_unless_extended() {
    let (stack, mut api) = shop(2, json!({ "pay_within_seconds": 3 }), &[]).await;
    let (a, b) = (api.buy("s", "a").await.id(), api.buy("s", "b").await.id());
    let leap_second = in_seconds(600).format("%FT23:59:60.5Z").to_string();
    api.admin_post(&format!("sales/s/orders/{b}/extend"), json!({ "pay_by": leap_second }))
        .await
        .is(422);
    api.admin_post(&format!("sales/s/orders/{b}/extend"), json!({ "pay_by": in_seconds(600) }))
        .await
        .is(200);
    api.daemon.kill();
    api.start().await;
    api.reaches("s", "open", 1).await;
    api.settle("s", &a, "pay", "late").await.refused(409, "wrong_status");
    api.admin_post(&format!("sales/s/orders/{a}/extend"), json!({}))
        .await
        .refused(409, "wrong_status");
    assert_eq!(
        stack.rows("s").await.iter().map(|row| &*row.status).collect::<Vec<_>>(),
        ["expired", "unpaid"]
    );
    api.order("s", "a", 1, "again").await.is(202);
}

#[tokio::test]
async fn paying_and_cancelling_at_the_instant_of_expiry_have_one_outcome() {
    let (stack, api) = shop(120, DEFAULTS, &[]).await;
    let _second_writer = stack.serve(&[]).await;
    crowd(120, 20, async |n| api.buy("s", &format!("b{n}")).await.is(202)).await;
    let rows = stack.written("s", 120).await;
    stack.execute("UPDATE seckill.orders SET pay_by = now() + interval '400 ms'").await;
    let told = crowd(120, 120, async |n| {
        let row = &rows[n];
        pause(n as u64 * 7).await;
        let (status, answers) = match n % 2 {
            0 => (
                "paid",
                tokio::join!(
                    api.settle("s", &row.id, "pay", "p"),
                    api.settle("s", &row.id, "pay", "p")
                ),
            ),
            _ => (
                "cancelled",
                tokio::join!(
                    api.cancel("s", &row.buyer, &row.id),
                    api.cancel("s", &row.buyer, &row.id)
                ),
            ),
        };
        assert!(
            [answers.0.status, answers.1.status].iter().all(|status| matches!(status, 200 | 409))
        );
        (
            row.id.clone(),
            if answers.0.status == 200 || answers.1.status == 200 { status } else { "expired" },
        )
    })
    .await;
    eventually("the rest to expire", async || api.books("s").await[2] == 0).await;
    let rows = stack.rows("s").await;
    for (id, status) in &told {
        assert_eq!(rows.iter().find(|row| row.id == *id).unwrap().status, *status);
    }
    let paid = told.iter().filter(|(_, status)| *status == "paid").count() as i64;
    assert!(paid < 60, "nothing raced the deadline");
    api.reaches("s", "open", 120 - paid).await;
}

#[tokio::test]
async fn a_finished_sale_leaves_redis_and_still_answers_its_buyers() {
    let (mut stack, api) = shop(5, DEFAULTS, &[("ARCHIVE_SECONDS", "0")]).await;
    let id = api.buy("s", "a").await.id();
    stack.written("s", 1).await;
    api.edit("s", json!({ "closes_at": in_seconds(1) })).await.is(200);
    eventually("the sale to close", async || api.admin_get("sales/s").await.json["closed"] == true)
        .await;
    assert_eq!(api.admin_get("sales/s").await.json["archived"], false);
    api.settle("s", &id, "pay", "p").await.is(200);
    eventually("Redis to be empty", async || {
        stack.server().ask::<u32>(&["DBSIZE"]).await.unwrap() == 0
    })
    .await;

    assert_eq!(api.buy("s", "a").await.id(), id);
    api.order("s", "a", 2, "first").await.refused(422, "idempotency_key_reused");
    api.buy("s", "b").await.refused(409, "ended");
    assert_eq!(api.read("a", &format!("s/orders/{id}")).await.field("status"), "paid");
    api.reaches("s", "ended", 0).await;
    api.settle("s", &id, "refund", "r").await.is(200);
    assert_eq!(api.books("s").await, [5, 0, 0, 0]);
    assert_eq!(api.metric("rebuilds_total").await, 0.0);
    stack.postgres.crash();
    api.read("a", &format!("s/orders/{id}")).await.refused(503, "unavailable");
}
