use std::collections::BTreeSet;

use harness::{Answer, JWT_SECRET, crowd, sign, token};
use reqwest::Method;
use serde_json::json;

use crate::{DEFAULTS, NO_WRITER, WRITER, in_seconds, shop};

#[tokio::test]
async fn ten_thousand_buyers_get_exactly_the_thousand_units() {
    let (stack, one) = shop(1000, DEFAULTS, &[]).await;
    let both = [one, stack.serve(&[]).await];
    let answers =
        crowd(10_000, 200, async |n| both[n % 2].buy_until_answered("s", &format!("b{n}")).await)
            .await;
    let (won, lost): (Vec<_>, Vec<_>) =
        answers.into_iter().partition(|answer| answer.status == 202);
    assert_eq!(won.len(), 1000);
    assert!(lost.iter().all(|answer| answer.field("code") == "sold_out"));
    let rows: BTreeSet<_> = stack.written("s", 1000).await.into_iter().map(|row| row.id).collect();
    assert_eq!(rows, won.iter().map(|answer| answer.field("id").to_owned()).collect());
    assert_eq!(both[0].books("s").await, [0, 0, 1000, 0]);

    for instance in &both {
        let retry = instance.buy("s", won[0].field("buyer")).await.is(202);
        assert_eq!(
            (&retry.json, retry.header("location")),
            (&won[0].json, won[0].header("location"))
        );
    }
}

#[tokio::test]
async fn small_stocks_and_mixed_quantities_sell_to_the_last_unit() {
    let (stack, one) = shop(101, json!({ "per_buyer_limit": 3 }), &[]).await;
    for stock in [0, 1] {
        let slug = format!("of-{stock}");
        one.create(&slug, stock, DEFAULTS).await;
        let answers = crowd(50, 50, async |n| one.buy(&slug, &format!("b{n}")).await).await;
        assert_eq!(answers.iter().filter(|answer| answer.status == 202).count() as i64, stock);
    }
    let both = [one, stack.serve(&[]).await];
    let answers = crowd(600, 60, async |n| {
        both[n % 2].order("s", &format!("b{n}"), n as i64 % 3 + 1, "k").await
    })
    .await;
    assert_eq!(
        answers.iter().filter_map(|answer| answer.json["quantity"].as_i64()).sum::<i64>(),
        101
    );
    both[1].reaches("s", "all_held", 0).await;
}

#[tokio::test]
async fn one_buyer_gets_one_order_with_no_writer_and_can_read_it() {
    let (stack, api) = shop(10, DEFAULTS, &[NO_WRITER]).await;
    let answers = crowd(100, 100, async |n| api.order("s", "a", 1, &format!("k{n}")).await).await;
    let (won, lost): (Vec<_>, Vec<_>) =
        answers.into_iter().partition(|answer| answer.status == 202);
    assert_eq!(won.len(), 1);
    assert!(lost.iter().all(|answer| answer.field("code") == "limit_reached"));
    assert_eq!(api.books("s").await, [9, 1, 0, 0]);

    let (id, path) =
        (won[0].field("id"), won[0].header("location").trim_start_matches("/api/sales/"));
    let own = api.read("a", path).await.is(200);
    assert_eq!((&own.json, own.header("cache-control")), (&won[0].json, "private, no-store"));
    assert_eq!(api.read("a", "s/orders").await.json["items"], json!([won[0].json]));
    api.read("b", path).await.refused(404, "not_found");
    api.cancel("s", "b", id).await.refused(404, "not_found");
    api.cancel("s", "a", id).await.refused(503, "unavailable");

    let _writer = stack.serve(&[WRITER]).await;
    stack.written("s", 1).await;
    let written = api.read("a", path).await;
    assert_eq!(
        (written.field("status"), written.field("placed_at")),
        ("unpaid", own.field("placed_at"))
    );
    assert!(written.json["pay_by"].is_string());
}

#[tokio::test]
async fn refusals_come_in_the_stated_order_and_are_not_remembered() {
    let (_stack, api) =
        shop(2, json!({ "per_buyer_limit": 2, "opens_at": in_seconds(3600) }), &[]).await;
    api.order("s", "a", 0, "k").await.refused(422, "invalid_request");
    api.order("s", "a", 3, "k").await.refused(409, "not_open");
    api.admin_post("sales/s/pause", json!({})).await.is(200);
    api.order("s", "a", 3, "k").await.refused(409, "paused");
    api.edit("s", json!({ "opens_at": in_seconds(-1) })).await.is(200);
    api.admin_post("sales/s/resume", json!({})).await.is(200);
    api.order("s", "a", 3, "k").await.refused(409, "limit_reached");
    let id = api.order("s", "a", 1, "k").await.id();
    api.order("s", "b", 2, "k").await.refused(409, "sold_out");
    api.admin_post("sales/s/close", json!({})).await.is(200);
    api.order("s", "b", 1, "k").await.refused(409, "ended");
    api.order("s", "a", 2, "k").await.refused(422, "idempotency_key_reused");
    assert_eq!(api.order("s", "a", 1, "\"k\"").await.id(), id);
}

#[tokio::test]
async fn bad_input_is_named_and_takes_no_stock() {
    let (stack, api) = shop(5, DEFAULTS, &[]).await;
    let post = || api.request(Method::POST, "/api/sales/s/orders");
    let keyed = || post().bearer_auth(token("a")).header("idempotency-key", "k");
    let body =
        |text: &str| keyed().header("content-type", "application/json").body(text.to_owned());
    let with_token = |token: String| api.purchase("s", &token, 1, "k");
    let later = in_seconds(60).timestamp();
    for (request, status, named) in [
        (body("{"), 400, "body"),
        (body("[1]"), 400, "body"),
        (body("{}"), 422, "quantity"),
        (body(r#"{"quantity": "1"}"#), 422, "quantity"),
        (body(r#"{"quantity": -1}"#), 422, "quantity"),
        (body(r#"{"quantity": 1e30}"#), 422, "quantity"),
        (body(r#"{"quantity": 1, "price": 0}"#), 422, "price"),
        (body(&" ".repeat(5000)), 413, "4096"),
        (keyed().body("quantity=1"), 415, "Content-Type"),
        (post().bearer_auth(token("a")).json(&json!({ "quantity": 1 })), 400, "Idempotency-Key"),
        (api.purchase("s", &token("a"), 1, &"k".repeat(256)), 400, "Idempotency-Key"),
        (api.purchase("none", &token("a"), 1, "k"), 404, "slug"),
        (api.purchase("%7Bs%7D%00", &token("a"), 1, "k"), 404, "slug"),
        (post(), 401, "Bearer"),
        (with_token("x".repeat(9000)), 401, "longer"),
        (with_token(token("nul\0")), 401, "control"),
        (with_token(token("")), 401, "sub"),
        (
            with_token(sign(&json!({ "sub": "a", "exp": later }), "another secret")),
            401,
            "signature",
        ),
        (with_token(sign(&json!({ "sub": "a", "exp": later - 120 }), JWT_SECRET)), 401, "expired"),
        (with_token(sign(&json!({ "sub": "a" }), JWT_SECRET)), 401, "exp"),
        (api.request(Method::PUT, "/api/sales/s/orders"), 405, "method"),
    ] {
        let answer = Answer::to(request).await.is(status);
        assert_eq!(answer.header("content-type"), "application/problem+json");
        assert!(answer.field("detail").contains(named), "{}", answer.text);
    }
    assert_eq!(api.books("s").await, [5, 0, 0, 0]);

    let odd = "名前 '; DROP TABLE x;-- \\N {tag}";
    api.buy("s", odd).await.is(202);
    assert_eq!(stack.written("s", 1).await[0].buyer, odd);
}

#[tokio::test]
async fn a_purchase_that_names_another_price_is_refused_with_the_sales_own() {
    let (_stack, api) = shop(5, DEFAULTS, &[]).await;
    let buy = async |seen: serde_json::Value| {
        let mut body = json!({ "quantity": 1 });
        body.as_object_mut().unwrap().extend(seen.as_object().unwrap().clone());
        Answer::to(api.purchase("s", &token("a"), 1, "k").json(&body)).await
    };
    for seen in [
        json!({ "price_minor": 1998 }),
        json!({ "price_minor": 0 }),
        json!({ "price_minor": 1999, "currency": "EUR" }),
    ] {
        let refusal = buy(seen).await.refused(409, "price_changed");
        assert_eq!(
            (&refusal.json["price_minor"], refusal.field("price"), refusal.field("currency")),
            (&json!(1999), "19.99", "USD")
        );
    }
    assert_eq!(buy(json!({ "price_minor": -1 })).await.is(422).field("field"), "price_minor");
    assert_eq!(buy(json!({ "currency": "ANY" })).await.is(422).field("field"), "currency");
    let id = buy(json!({ "price_minor": 1999, "currency": "USD" })).await.id();
    assert_eq!(buy(json!({ "price_minor": 5 })).await.id(), id, "a retry gets its order");
}
