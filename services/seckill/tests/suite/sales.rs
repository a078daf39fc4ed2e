use harness::{Answer, crowd, eventually};
use reqwest::Method;
use serde_json::json;

use crate::{DEFAULTS, NO_WRITER, WRITER, in_seconds, shop};

#[tokio::test]
async fn terms_can_be_edited_until_the_opening_and_text_at_any_time() {
    let (_stack, api) =
        shop(5, json!({ "opens_at": in_seconds(3600), "list_price_minor": 5 }), &[]).await;
    api.reaches("s", "scheduled", 5).await;
    api.edit("s", json!({ "price_minor": 700, "currency": "JPY", "opens_at": in_seconds(1) }))
        .await
        .is(200);
    api.reaches("s", "open", 5).await;
    assert_eq!(api.buy("s", "a").await.is(202).json["total_minor"], 700);
    for frozen in [
        json!({ "price_minor": 1 }),
        json!({ "per_buyer_limit": 9 }),
        json!({ "opens_at": in_seconds(60) }),
    ] {
        api.edit("s", frozen).await.refused(409, "wrong_status");
    }
    let edited = api
        .edit("s", json!({ "title": "New", "price_minor": 700, "list_price_minor": null }))
        .await
        .is(200);
    assert_eq!((edited.field("title"), edited.json["list_price_minor"].is_null()), ("New", true));
    api.admin_post("sales/s/close", json!({})).await.is(200);
    api.admin_post("sales/s/resume", json!({})).await.refused(409, "ended");
    api.restock("s", 1, "k").await.refused(409, "ended");
}

#[tokio::test]
async fn the_admin_api_guards_its_input_and_pages_its_lists() {
    let (_stack, api) = shop(1, DEFAULTS, &[]).await;
    let good =
        json!({ "slug": "s", "title": "t", "price_minor": 1, "currency": "USD", "stock": 1 });
    api.admin_post("sales", good.clone()).await.refused(409, "slug_taken");
    for (field, value) in [
        ("slug", json!("A b")),
        ("stock", json!(-1)),
        ("currency", json!("usd")),
        ("title", json!("\0")),
        ("image_url", json!("javascript:1")),
        ("opens_at", json!("2030-01-01T10:00:00")),
        ("closes_at", json!("2090-12-31T23:59:60.5Z")),
    ] {
        let mut bad = good.clone();
        bad[field] = value;
        assert_eq!(
            api.admin_post("sales", bad).await.refused(422, "invalid_request").field("field"),
            field
        );
    }
    for path in ["/admin/sales", "/admin/readings", "/metrics"] {
        Answer::to(api.http.get(format!("{}{path}", api.admin_url)).bearer_auth("wrong"))
            .await
            .refused(401, "unauthorized");
        Answer::to(api.request(Method::GET, path).bearer_auth(harness::ADMIN_TOKEN))
            .await
            .refused(404, "not_found");
    }
    let over = json!({ "slug": "t", "title": "t", "price_minor": 1, "currency": "USD", "stock": 1, "closes_at": in_seconds(-9) });
    assert_eq!(api.admin_post("sales", over).await.is(422).field("field"), "closes_at");
    api.create("t", 1, DEFAULTS).await;
    assert_eq!(api.admin_get("sales?limit=1").await.field("next_cursor"), "s");
    let last = api.admin_get("sales?limit=1&cursor=s").await.json;
    assert_eq!((&last["items"][0]["slug"], &last["next_cursor"]), (&json!("t"), &json!(null)));
}

#[tokio::test]
async fn withdrawals_race_purchases_without_touching_a_sold_unit() {
    let (stack, api) = shop(290, DEFAULTS, &[]).await;
    api.restock("s", 10, "k").await.is(200);
    api.restock("s", 10, "k").await.is(200);
    api.restock("s", 11, "k").await.refused(422, "idempotency_key_reused");
    let (bought, withdrawn, _) = tokio::join!(
        crowd(400, 8, async |n| api.buy_until_answered("s", &format!("b{n}")).await.status == 202),
        crowd(60, 2, async |n| api.restock("s", -5, &n.to_string()).await.status == 200),
        crowd(30, 1, async |_| api.books("s").await),
    );
    let [bought, withdrawn] =
        [bought, withdrawn].map(|all| all.into_iter().filter(|done| *done).count());
    assert!(bought > 0 && withdrawn > 0);
    assert_eq!(bought + 5 * withdrawn, 300);
    assert!(stack.written("s", bought).await.iter().all(|row| row.status == "unpaid"));
    api.restock("s", -1, "last").await.refused(409, "sold_out");
    assert_eq!(api.metric("rebuilds_total").await, 0.0);
}

#[tokio::test]
async fn units_withheld_for_an_operator_who_died_go_back_on_sale() {
    let (stack, api) = shop(1, DEFAULTS, &[NO_WRITER]).await;
    stack.stores().await.ledger(stack.sale_id("s").await).withhold(0, 0, 1, 0).await.unwrap();
    api.buy("s", "a").await.refused(503, "unavailable");
    let _writer = stack.serve(&[WRITER]).await;
    eventually("the unit to sell", async || api.buy("s", "a").await.status == 202).await;
}
