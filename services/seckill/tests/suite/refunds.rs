use harness::{Answer, Instance, Receiver, crowd, eventually, until_answered};
use serde_json::{Value, json};

use crate::shop;

async fn refund(api: &Instance, id: &str, body: Value) -> Answer {
    until_answered(async || {
        api.admin_post(&format!("sales/s/orders/{id}/refund"), body.clone()).await
    })
    .await
}

async fn paid_order(api: &Instance, buyer: &str, quantity: i64) -> String {
    let id = api.order("s", buyer, quantity, "k").await.id();
    api.settle("s", &id, "pay", "p").await.is(200);
    id
}

#[tokio::test]
async fn a_partial_refund_returns_its_units_and_allowance_once() {
    let (stack, api) = shop(3, json!({ "per_buyer_limit": 3, "waiting_list": true }), &[]).await;
    let id = paid_order(&api, "ann", 3).await;
    let next = api.wait("s", "bob", None, 1, "k").await.id();
    stack.written("s", 2).await;
    let receiver = Receiver::of(&api, |event| {
        match event["type"] == "order.partially_refunded" && event["data"]["refunded_quantity"] == 1
        {
            true => std::time::Duration::ZERO,
            false => std::time::Duration::MAX,
        }
    })
    .await;
    for _ in 0..2 {
        let order = refund(&api, &id, json!({ "reference": "1", "quantity": 1 })).await.is(200);
        assert_eq!((order.field("status"), &order.json["refunded_quantity"]), ("paid", &json!(1)));
    }
    api.becomes("s", "bob", &next, "unpaid").await;
    eventually("the event", async || receiver.answered() == 1).await;
    refund(&api, &id, json!({ "reference": "1", "quantity": 2 }))
        .await
        .refused(409, "wrong_status");
    refund(&api, &id, json!({ "reference": "2", "quantity": 3 }))
        .await
        .refused(409, "wrong_status");
    for quantity in [0, 4] {
        assert_eq!(
            refund(&api, &id, json!({ "reference": "2", "quantity": quantity }))
                .await
                .is(422)
                .field("field"),
            "quantity"
        );
    }
    api.restock("s", 5, "more").await.is(200);
    stack.ask_redis(&["FLUSHALL"]).await;
    assert_eq!(
        until_answered(async || api.order("s", "ann", 2, "more").await)
            .await
            .refused(409, "limit_reached")
            .json["held"],
        2
    );
    api.order("s", "ann", 1, "more").await.is(202);
    assert_eq!(
        refund(&api, &id, json!({ "reference": "rest", "restock": false })).await.field("status"),
        "refunded"
    );
    refund(&api, &id, json!({ "reference": "1" })).await.is(200);
    stack.written("s", 3).await;
    assert_eq!(api.books("s").await, [4, 0, 2, 0]);
}

#[tokio::test]
async fn partial_refunds_that_race_each_other_and_a_full_one_return_each_unit_once() {
    let (stack, api) = shop(100, json!({ "per_buyer_limit": 5 }), &[]).await;
    let both = [&api, &stack.serve(&[]).await];
    for round in 0..10 {
        let id = paid_order(&api, &format!("b{round}"), 5).await;
        // Each is sent twice, once to each instance.
        let bodies: Vec<_> = (0..6).map(|n| json!({ "reference": n.to_string(), "quantity": (n != round % 6).then_some(1 + n % 2) })).collect();
        let answers = crowd(12, 12, async |n| {
            (n / 2, refund(both[n % 2], &id, bodies[n / 2].clone()).await.status)
        })
        .await;
        let order = api.admin_get(&format!("sales/s/orders/{id}")).await.json;
        let refunds = &order["history"].as_array().unwrap()[1..];
        assert_eq!(
            refunds.iter().map(|one| one["quantity"].as_i64().unwrap()).sum::<i64>(),
            5,
            "{order}"
        );
        for (n, status) in answers {
            assert_eq!(
                status,
                if refunds.iter().any(|one| one["reference"] == bodies[n]["reference"]) {
                    200
                } else {
                    409
                }
            );
        }
        assert_eq!(api.books("s").await, [100, 0, 0, 0]);
        assert_eq!(api.admin_get("sales/s").await.json["revenue_minor"], 0);
    }
}

#[tokio::test]
async fn a_partial_refund_that_a_restore_lost_is_recovered_and_not_made_twice() {
    let (mut stack, api) = shop(3, json!({ "per_buyer_limit": 3 }), &[]).await;
    let id = paid_order(&api, "ann", 3).await;
    stack.back_up_postgres().await;
    refund(&api, &id, json!({ "reference": "1", "quantity": 1 })).await.is(200);
    api.buy_until_answered("s", "bob").await.is(202);
    stack.written("s", 2).await;
    stack.restore_postgres().await;
    eventually("the recovery", async || api.run(&["sale", "recover", "s"]).await.succeeded).await;
    assert_eq!(
        refund(&api, &id, json!({ "reference": "1", "quantity": 1 })).await.json["refunded_quantity"],
        1
    );
    assert_eq!(api.books("s").await, [0, 0, 1, 2]);
}
