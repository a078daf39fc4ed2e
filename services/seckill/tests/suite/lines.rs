//! The waiting list of a first-come sale.

use harness::{Instance, eventually, until_answered};
use serde_json::{Value, json};

use crate::{NO_WRITER, WRITER, shop};

fn with_line(per_buyer_limit: i64) -> Value {
    json!({ "waiting_list": true, "per_buyer_limit": per_buyer_limit })
}

async fn join(api: &Instance, buyer: &str, quantity: i64) -> String {
    let joined = until_answered(async || api.wait("s", buyer, None, quantity, "k").await).await;
    assert_eq!(joined.field("status"), "waiting", "{}", joined.text);
    joined.id()
}

#[tokio::test]
async fn units_that_come_back_in_any_way_go_to_the_line_and_never_to_a_buyer_who_hammers() {
    let (stack, api) = shop(1, with_line(1), &[]).await;
    let first = api.wait("s", "first", None, 1, "k").await.is(202);
    assert_eq!(first.field("status"), "queued");
    let mut ids = vec![first.id()];
    for (ahead, buyer) in ["a", "b", "c", "d", "e", "f"].into_iter().enumerate() {
        let joined = api.wait("s", buyer, None, 1, "k").await;
        assert_eq!((joined.field("status"), &joined.json["ahead"]), ("waiting", &json!(ahead)));
        ids.push(joined.id());
    }
    api.wait("s", "a", None, 1, "again").await.refused(409, "limit_reached");
    api.settle("s", &ids[1], "pay", "p").await.refused(409, "wrong_status");

    let hammer = async {
        for key in 0.. {
            api.order("s", "hammer", 1, &key.to_string()).await.refused(409, "sold_out");
        }
    };
    let come_back = async {
        api.cancel("s", "first", &ids[0]).await.is(200);
        assert!(api.becomes("s", "a", &ids[1], "unpaid").await["pay_by"].is_string());
        stack.execute("UPDATE seckill.orders SET pay_by = now() WHERE status = 'unpaid'").await;
        api.becomes("s", "b", &ids[2], "unpaid").await;
        api.settle("s", &ids[2], "pay", "p").await.is(200);
        api.settle("s", &ids[2], "refund", "r").await.is(200);
        api.becomes("s", "c", &ids[3], "unpaid").await;
        assert_eq!(api.becomes("s", "f", &ids[6], "waiting").await["ahead"], 2);
        api.cancel("s", "d", &ids[4]).await.is(200);
        assert_eq!(api.becomes("s", "f", &ids[6], "waiting").await["ahead"], 1);
        api.restock("s", 1, "more").await.is(200);
        api.becomes("s", "e", &ids[5], "unpaid").await;
    };
    tokio::select! { () = hammer => {}, () = come_back => {} }

    assert_eq!(api.admin_get("sales/s/audit").await.json["waiting"], 1);
    assert_eq!(api.wait("s", "f", None, 1, "k").await.field("status"), "waiting");
    api.admin_post("sales/s/close", json!({})).await.is(200);
    assert_eq!(api.read("f", &format!("s/orders/{}", ids[6])).await.field("status"), "lost");
    assert_eq!(api.wait("s", "f", None, 1, "k").await.field("status"), "lost");
    assert_eq!(api.books("s").await, [0, 0, 2, 0]);
    assert_eq!(api.metric("rebuilds_total").await, 0.0);
}

#[tokio::test]
async fn one_who_wants_more_than_is_free_keeps_the_place_and_nobody_is_served_in_a_pause() {
    let (stack, api) = shop(0, with_line(3), &[]).await;
    let (three, one, two) =
        (join(&api, "three", 3).await, join(&api, "one", 1).await, join(&api, "two", 2).await);
    stack.written("s", 3).await;
    api.restock("s", 2, "1").await.is(200);
    let order = api.becomes("s", "one", &one, "unpaid").await;
    eventually("the status to tell", async || {
        api.get("/api/sales/s/status").await.json["lines"]["0"]
            == json!({ "first_turn": 0, "served_turns": { "1": order["turn"] } })
    })
    .await;
    api.wait("s", "one", None, 2, "more").await.refused(409, "limit_reached");

    api.admin_post("sales/s/pause", json!({})).await.is(200);
    api.restock("s", 4, "2").await.is(200);
    api.restock("s", -6, "3").await.refused(409, "sold_out");
    api.restock("s", -2, "4").await.is(200);
    stack.ask_redis(&["FLUSHALL"]).await;
    api.reaches("s", "paused", 0).await;
    assert_eq!(api.books("s").await, [3, 0, 1, 0]);
    api.admin_post("sales/s/resume", json!({})).await.is(200);
    api.becomes("s", "three", &three, "unpaid").await;
    assert_eq!(api.becomes("s", "two", &two, "waiting").await["ahead"], 0);
}

#[tokio::test]
async fn a_withdrawal_never_takes_the_units_of_a_queued_order_from_under_a_line() {
    let (stack, api) = shop(2, with_line(3), &[NO_WRITER]).await;
    let waiting = join(&api, "early", 3).await;
    api.restock("s", 3, "more").await.is(200);
    let queued = api.order("s", "late", 2, "k").await.id();
    assert_eq!(api.books("s").await, [3, 2, 0, 0]);
    api.restock("s", -1, "less").await.refused(503, "unavailable");
    let _writer = stack.serve(&[WRITER]).await;
    api.becomes("s", "early", &waiting, "unpaid").await;
    api.becomes("s", "late", &queued, "unpaid").await;
    api.restock("s", -1, "less").await.refused(409, "sold_out");
}

#[tokio::test]
async fn a_full_list_stays_full_through_a_rebuild_and_other_sales_ignore_wait() {
    let (stack, api) =
        shop(0, json!({ "waiting_list": true, "max_entries": 2 }), &[("DURABILITY", "postgres")])
            .await;
    api.cancel("s", "a", &join(&api, "a", 1).await).await.is(200);
    join(&api, "b", 1).await;
    stack.ask_redis(&["FLUSHALL"]).await;
    until_answered(async || api.wait("s", "c", None, 1, "k").await).await.refused(409, "list_full");
    api.create("plain", 0, crate::DEFAULTS).await;
    api.wait("plain", "a", None, 1, "k").await.refused(409, "sold_out");
}

#[tokio::test]
async fn a_restored_postgres_gets_its_line_back_in_the_order_of_arrival() {
    let (mut stack, api) = shop(0, with_line(1), &[]).await;
    let mut ids = vec![join(&api, "b0", 1).await];
    stack.written("s", 1).await;
    stack.back_up_postgres().await;
    for n in 1..12 {
        ids.push(join(&api, &format!("b{n}"), 1).await);
        harness::pause(2).await;
    }
    stack.written("s", 12).await;
    until_answered(async || api.restock("s", 2, "more").await).await.is(200);
    stack.restore_postgres().await;
    eventually("the recovery", async || api.run(&["sale", "recover", "s"]).await.succeeded).await;
    assert_eq!(api.books("s").await, [0, 0, 2, 0]);
    let mut turns = Vec::new();
    for (n, id) in ids.iter().enumerate().skip(2) {
        turns.push(
            api.becomes("s", &format!("b{n}"), id, "waiting").await["turn"].as_i64().unwrap(),
        );
    }
    assert!(turns.is_sorted(), "{turns:?}");
}
