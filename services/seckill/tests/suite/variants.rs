use std::collections::HashMap;

use harness::{Answer, Instance, Stack, crowd, eventually, until_answered};
use reqwest::Method;
use serde_json::json;

use crate::{DEFAULTS, shop, sizes};

/// Each of 400 buyers tries six sizes, through two instances.
async fn rush(both: &[Instance; 2], round: &str) {
    crowd(2400, 100, async |n| {
        let (buyer, size) = (format!("b{}", n / 6), ((n / 6 + n % 6 * 5) % 12).to_string());
        let key = format!("{round}-{n}");
        let answer = until_answered(async || {
            both[n % 2].order_variant("s", &buyer, Some(&size), 1, &key).await
        })
        .await;
        assert!(
            answer.field("variant") == size
                || matches!(answer.field("code"), "sold_out" | "limit_reached")
        );
    })
    .await;
}

async fn is_sold_exactly(stack: &Stack, stocks: &[i64]) {
    let (mut by_size, mut by_buyer) = (vec![0; stocks.len()], HashMap::<_, i32>::new());
    for row in stack.written("s", stocks.iter().sum::<i64>() as usize).await {
        assert_eq!(row.status, "unpaid");
        by_size[row.variant.unwrap().parse::<usize>().unwrap()] += i64::from(row.quantity);
        *by_buyer.entry(row.buyer).or_default() += row.quantity;
    }
    assert_eq!(by_size, stocks);
    assert_eq!(by_buyer.values().max(), Some(&2));
}

#[tokio::test]
async fn a_crowd_gets_each_size_exactly_and_nobody_more_than_the_shared_limit() {
    let mut stocks: Vec<i64> = (0..12).map(|size| size * 3).collect();
    let mut fields = sizes(&stocks);
    fields["per_buyer_limit"] = 2.into();
    let (mut stack, one) = shop(0, fields, &[]).await;
    let both = [one, stack.serve(&[]).await];
    rush(&both, "first").await;
    is_sold_exactly(&stack, &stocks).await;

    for (size, stock) in stocks.iter_mut().enumerate() {
        restock(&both[0], json!({ "units": 10, "variant": size.to_string() }), &size.to_string())
            .await
            .is(200);
        *stock += 10;
    }
    stack.roll_back_redis(None).await;
    rush(&both, "second").await;
    is_sold_exactly(&stack, &stocks).await;
    both[1].reaches("s", "all_held", 0).await;
}

async fn restock(api: &Instance, body: serde_json::Value, key: &str) -> Answer {
    let request = api.as_admin(Method::POST, "/admin/sales/s/restock");
    Answer::to(request.header("idempotency-key", key).json(&body)).await
}

#[tokio::test]
async fn units_return_to_their_own_size_and_a_size_can_be_added_in_mid_sale() {
    let (stack, api) = shop(0, sizes(&[1, 3]), &[]).await;
    let other = stack.serve(&[]).await;
    let shows = async |available: &[i64]| {
        eventually("the status", async || other.available_by_variant("s").await == available).await;
    };
    let order = api.order_variant("s", "a", Some("0"), 1, "k").await.is(202);
    assert_eq!(api.read("a", "s/orders").await.json["items"][0]["variant"], "0");
    api.order_variant("s", "a", Some("1"), 1, "k").await.refused(422, "idempotency_key_reused");
    api.order_variant("s", "a", Some("1"), 1, "other").await.refused(409, "limit_reached");
    api.order_variant("s", "b", Some("0"), 1, "k").await.refused(409, "sold_out");
    shows(&[0, 3]).await;

    restock(&api, json!({ "units": -1, "variant": "0" }), "k").await.refused(409, "sold_out");
    let sale = restock(&api, json!({ "units": -1, "variant": "1" }), "k").await.is(200).json;
    assert_eq!(
        (&sale["stock"], &sale["variants"][1]),
        (&json!(3), &json!({ "id": "1", "label": "Size 1", "stock": 2 }))
    );
    restock(&api, json!({ "units": -1, "variant": "0" }), "k")
        .await
        .refused(422, "idempotency_key_reused");
    stack.written("s", 1).await;
    stack
        .execute(&format!(
            "UPDATE seckill.orders SET pay_by = now() WHERE id = '{}'",
            order.field("id")
        ))
        .await;
    shows(&[1, 2]).await;

    api.run(&["sale", "add-variant", "s", "X=L=4:Extra: large"]).await.ok();
    shows(&[1, 2, 4]).await;
    eventually("the page", async || other.get("/sales/s").await.text.contains("Extra: large"))
        .await;
    other.order_variant("s", "a", Some("X=L"), 1, "third").await.is(202);
    stack.written("s", 2).await;
    let audit = api.admin_get("sales/s/audit").await.json;
    assert_eq!(
        audit["variants"][2],
        json!({ "id": "X=L", "stock": 4, "available": 3, "queued": 0, "unpaid": 1, "paid": 0, "waiting": 0 })
    );
    let export = api.run(&["orders", "export", "s"]).await.ok();
    assert!(
        export.contains("\"refund_reference\",\"variant\",") && export.contains(",\"X=L\","),
        "{export}"
    );

    let create = "sale create t --title T --price 5 --currency USD --variant 41=2 --variant 42=30";
    api.run(&create.split(' ').collect::<Vec<_>>()).await.ok();
    api.run(&["sale", "restock", "t", "5", "--variant", "41"]).await.ok();
    assert!(api.run(&["sale", "show", "t"]).await.ok().contains("7 = 7 available"));
}

#[tokio::test]
async fn bad_variants_are_refused_by_name() {
    let (_stack, api) = shop(0, sizes(&[1; 500]), &[]).await;
    api.create("plain", 1, DEFAULTS).await;
    let named = |answer: Answer| answer.refused(422, "invalid_request").field("field").to_owned();
    for (slug, variant) in [("s", None), ("s", Some("500")), ("s", Some("")), ("plain", Some("0"))]
    {
        assert_eq!(named(api.order_variant(slug, "a", variant, 1, "k").await), "variant");
    }
    assert_eq!(named(restock(&api, json!({ "units": 1 }), "k").await), "variant");
    assert!(
        api.order_variant("plain", "a", None, 1, "k")
            .await
            .is(202)
            .json
            .get("variant")
            .unwrap()
            .is_null()
    );
    api.order_variant("s", "a", Some("499"), 1, "k").await.is(202);

    let one = |id: &str| json!({ "id": id, "stock": 1 });
    for (stock, variants, field) in [
        (json!(1), json!([one("a")]), "stock"),
        (json!(null), json!(null), "stock"),
        (json!(null), json!([one("a"), one("a")]), "variants"),
        (json!(null), json!([]), "variants"),
        (json!(null), json!([one(&"x".repeat(65))]), "variants"),
        (json!(null), sizes(&[1; 501])["variants"].take(), "variants"),
        (json!(null), json!([{ "id": "a", "stock": 1, "price": 1 }]), "variants[0].price"),
    ] {
        let sale = json!({ "slug": "t", "title": "t", "price_minor": 1, "currency": "USD", "stock": stock, "variants": variants });
        assert_eq!(named(api.admin_post("sales", sale).await), field);
    }
    assert_eq!(named(api.admin_post("sales/s/variants", one("7")).await), "id");
    assert_eq!(named(api.admin_post("sales/s/variants", one("new")).await), "variants");
    api.admin_post("sales/plain/variants", one("a")).await.refused(409, "wrong_status");
}
