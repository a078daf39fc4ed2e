//! Blocking and erasing.

use harness::{Answer, Instance, eventually, until_answered};
use serde_json::json;

use crate::{DEFAULTS, NO_WRITER, WRITER, shop};

async fn post(api: &Instance, action: &str, buyer: &str) -> Answer {
    api.admin_post(&format!("buyers/{action}"), json!({ "buyer": buyer })).await
}

#[tokio::test]
async fn a_block_cancels_what_is_not_paid_and_holds_on_every_instance() {
    let (stack, api) = shop(5, json!({ "per_buyer_limit": 5 }), &[]).await;
    api.create("line", 0, json!({ "waiting_list": true })).await;
    let other = stack.serve(&[]).await;
    api.settle("s", &api.buy("s", "reseller").await.id(), "pay", "p").await.is(200);
    other.order("s", "reseller", 2, "more").await.is(202);
    other.wait("line", "reseller", None, 1, "k").await.is(202);
    assert!(api.run(&["buyer", "block", "reseller"]).await.ok().contains("Orders cancelled: 2"));
    for instance in [&api, &other, &stack.serve(&[]).await] {
        instance.order("s", "reseller", 1, "again").await.refused(403, "blocked");
        instance.read("reseller", "s/orders").await.is(200);
    }
    assert_eq!(api.books("s").await, [4, 0, 0, 1]);
    other.buy("s", "someone else").await.is(202);
    assert!(api.run(&["buyer", "blocked"]).await.ok().contains("reseller"));
    api.run(&["buyer", "unblock", "reseller"]).await.ok();
    eventually("the unblocking", async || {
        other.order("s", "reseller", 1, "again").await.status == 202
    })
    .await;
}

#[tokio::test]
async fn an_erased_name_is_in_neither_store_and_nothing_brings_it_back() {
    let (name, marker) = ("Zoë \"Q\" unmistakable", "unmistakable");
    let (stack, api) = shop(9, json!({ "per_buyer_limit": 2 }), &[NO_WRITER]).await;
    api.create("t", 9, DEFAULTS).await;
    let down = format!("http://127.0.0.1:{}", local_servers::free_port());
    for path in ["sent", "unsent"] {
        api.admin_post("webhooks", json!({ "url": format!("{down}/{path}") })).await.is(201);
    }
    stack.execute("UPDATE seckill.webhooks SET disabled = url LIKE '%unsent'").await;
    let ids = [
        api.buy("s", name).await.id(),
        api.buy("t", name).await.id(),
        api.buy("s", "bob").await.id(),
    ];
    assert!(post(&api, "erase", name).await.refused(409, "wrong_status").text.contains("queued"));
    stack.ask_redis(&["XADD", &stack.key("t", "stream").await, "*", "buyers", name]).await;
    let _writer = stack.serve(&[WRITER]).await;
    until_answered(async || api.settle("s", &ids[0], "pay", "p").await).await.is(200);
    assert!(
        until_answered(async || post(&api, "erase", name).await)
            .await
            .refused(409, "wrong_status")
            .text
            .contains(&ids[1])
    );
    post(&api, "block", name).await.is(200);
    for table in ["deliveries", "event_batches", "set_aside", "orders", "blocked_buyers"] {
        let has_it =
            format!("SELECT count(*) FROM seckill.{table} t WHERE t::text LIKE '%{marker}%'");
        eventually(table, async || stack.number(&has_it).await > 0).await;
    }

    let before = (api.books("s").await, api.admin_get("sales/s").await.json);
    assert!(api.run(&["buyer", "erase", name]).await.ok().contains("had the name: 2"));
    let is_gone = async || {
        let dump = stack.dump_postgres().await;
        assert!(
            dump.contains("bob") && !dump.contains(marker),
            "{:?}",
            dump.lines().find(|line| line.contains(marker))
        );
        assert!(!stack.dump_redis().await.contains(marker));
    };
    is_gone().await;
    assert_eq!((api.books("s").await, api.admin_get("sales/s").await.json), before);
    api.buy("s", name).await.refused(403, "blocked");
    assert_eq!(api.read(name, "s/orders").await.json["items"][0]["status"], "paid");
    stack.ask_redis(&["FLUSHALL"]).await;
    api.reaches("s", "open", 7).await;
    api.run(&["sale", "recover", "s"]).await.ok();
    post(&api, "unblock", name).await.is(200);
    eventually("their limit", async || {
        api.order("s", name, 2, "more").await.field("code") == "limit_reached"
    })
    .await;
    assert_eq!(api.buy("s", name).await.id(), ids[0]);
    is_gone().await;

    // Only a new order gives the name again, and only for that order.
    api.becomes("s", name, &api.order("s", name, 1, "more").await.id(), "unpaid").await;
    assert_eq!(api.books("s").await, [6, 0, 2, 1]);
    assert_eq!(api.admin_get(&format!("sales/s/orders/{}", ids[0])).await.field("buyer"), "");
}
