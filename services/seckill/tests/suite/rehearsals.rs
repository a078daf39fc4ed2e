//! Rehearsals, and deleting a sale.

use harness::{Answer, Edge, Instance, Receiver, eventually};
use reqwest::Method;
use serde_json::json;

use crate::{DEFAULTS, NO_WRITER, WRITER, in_seconds, shop};

async fn delete(api: &Instance, slug: &str) -> Answer {
    Answer::to(api.as_admin(Method::DELETE, &format!("/admin/sales/{slug}"))).await
}

#[tokio::test]
async fn a_rehearsal_reaches_no_revenue_no_front_page_and_only_webhooks_that_ask() {
    let (stack, api) = shop(5, json!({ "rehearsal": true, "title": "Trial" }), &[]).await;
    let usual = Receiver::of(&api, |_| std::time::Duration::ZERO).await;
    let down = format!("http://127.0.0.1:{}", local_servers::free_port());
    api.run(&["webhook", "add", &down, "--rehearsals"]).await.ok();
    assert!(api.run(&["webhook", "list"]).await.ok().contains(&down));
    assert_eq!(
        api.settle("s", &api.buy("s", "a").await.id(), "pay", "p").await.is(200).json["rehearsal"],
        true
    );
    let asked_for = "SELECT count(*) FROM seckill.deliveries WHERE data ->> 'rehearsal' = 'true'";
    eventually("both events", async || stack.number(asked_for).await == 2).await;
    api.create("real", 5, DEFAULTS).await;
    api.buy("real", "a").await.is(202);
    eventually("only the real one's", async || usual.answered() == 1).await;
    assert_eq!(
        (
            api.admin_get("sales/s").await.json["revenue_minor"].as_i64(),
            stack.number("SELECT count(*) FROM seckill.order_report").await
        ),
        (Some(0), 1)
    );
    api.edit("s", json!({ "listed": true })).await.is(200);
    assert!(
        !api.get("/").await.text.contains("Trial")
            && api.get("/sales/s").await.text.contains("not a real sale")
    );
    assert_eq!(
        api.edit("real", json!({ "rehearsal": true })).await.is(422).field("field"),
        "rehearsal"
    );
    api.run(&["sale", "close", "s"]).await.ok();
    api.run(&["sale", "delete", "s"]).await.ok();
}

#[tokio::test]
async fn only_a_settled_sale_is_deleted_and_then_it_is_in_no_store_and_no_cache() {
    let (stack, api) = shop(5, json!({ "title": "First" }), &[NO_WRITER]).await;
    let (other, sale) = (stack.serve(&[NO_WRITER]).await, stack.sale_id("s").await);
    let edge = Edge::start(&other).await;
    let refused = async |why| {
        assert!(delete(&api, "s").await.refused(409, "wrong_status").text.contains(why))
    };
    let id = api.buy("s", "a").await.id();
    refused("close it first").await;
    api.admin_post("sales/s/close", json!({})).await.is(200);
    refused("queued").await;
    let _writer = stack.serve(&[WRITER]).await;
    stack.written("s", 1).await;
    refused("unpaid").await;
    api.settle("s", &id, "pay", "p").await.is(200);
    refused("no rehearsal").await;
    api.settle("s", &id, "refund", "r").await.is(200);
    edge.api.get("/sales/s").await.is(200);

    delete(&api, "s").await.is(204);
    delete(&api, "s").await.refused(404, "not_found");
    for path in ["/sales/s", "/api/sales/s"] {
        eventually("the edge to forget it", async || edge.api.get(path).await.status == 404).await;
    }
    other.buy("s", "a").await.refused(404, "not_found");
    assert_eq!(stack.dump_redis().await, "");
    assert!(!stack.dump_postgres().await.contains(&sale.to_string()));

    api.create("s", 1, json!({ "title": "Second", "draw_at": in_seconds(3600) })).await;
    eventually("the new page", async || edge.api.get("/sales/s").await.text.contains("Second"))
        .await;
    assert_ne!(other.buy("s", "a").await.id(), id);
    api.admin_post("sales/s/pause", json!({})).await.is(200);
    eventually("the old version to go", async || {
        !stack.dump_redis().await.contains("seckill:page:s")
    })
    .await;
    stack.written("s", 1).await;
    api.admin_post("sales/s/close", json!({})).await.is(200);
    delete(&api, "s").await.is(204);
}
