use std::collections::BTreeSet;

use harness::Instance;
use serde_json::{Value, json};

use crate::{shop, sizes};

/// Follows the cursors, two orders at a time.
async fn find(api: &Instance, path: &str, filters: &str) -> Vec<Value> {
    let (mut found, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = api.admin_get(&format!("{path}?limit=2&{filters}{after}")).await.is(200).json;
        found.extend(page["items"].as_array().unwrap().clone());
        cursor = page["next_cursor"].as_str().map(|next| format!("&cursor={next}"));
    }
    found
}

#[tokio::test]
async fn every_filter_and_pair_of_filters_finds_just_its_orders_across_pages_and_sales() {
    let mut sale = sizes(&[5, 5]);
    (sale["per_buyer_limit"], sale["waiting_list"]) = (5.into(), true.into());
    let (stack, api) = shop(0, sale.clone(), &[]).await;
    api.create("t", 0, sale).await;
    for n in 0..40 {
        let (slug, buyer) = (
            ["s", "t"][n % 2],
            if n < 12 { ["Zoë", "a%", "b"][n % 3].into() } else { format!("b{n}") },
        );
        let id = api.wait(slug, &buyer, Some(["0", "1"][n / 2 % 2]), 1, &n.to_string()).await.id();
        if n < 8 {
            api.settle(slug, &id, "pay", &format!("pay-{}", n / 2)).await.is(200);
        }
        match n {
            0 | 1 => drop(api.settle(slug, &id, "refund", "refund").await.is(200)),
            8..11 => drop(api.cancel(slug, &buyer, &id).await.is(200)),
            _ => {}
        }
    }
    tokio::join!(stack.written("s", 20), stack.written("t", 20));
    let all = find(&api, "orders", "").await;
    assert_eq!(all.len(), 40);

    let id = all[7]["id"].as_str().unwrap();
    let filters = [
        ("buyer", "Zoë"),
        ("buyer", "a%"),
        ("buyer", "zoë"),
        ("id", id),
        ("reference", "pay-1"),
        ("reference", "refund"),
        ("sale", "t"),
        ("variant", "1"),
        ("variant", "9"),
    ];
    let filters = [
        &filters[..],
        &["unpaid", "paid", "waiting", "cancelled", "refunded", "lost"]
            .map(|status| ("status", status)),
    ]
    .concat();
    let ids = |orders: &[Value]| {
        orders.iter().map(|order| order["id"].to_string()).collect::<BTreeSet<_>>()
    };
    let matches = |order: &Value, (name, value): (&str, &str)| match name {
        "reference" => order["payment_reference"] == value || order["refund_reference"] == value,
        _ => order[name] == value,
    };
    for (at, one) in filters.iter().enumerate() {
        for other in filters[at..].iter().filter(|other| *other == one || other.0 != one.0) {
            let query = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(BTreeSet::from([one, other]))
                .finish();
            let expected: Vec<_> = all
                .iter()
                .filter(|order| matches(order, *one) && matches(order, *other))
                .cloned()
                .collect();
            let found = find(&api, "orders", &query).await;
            assert_eq!((found.len(), ids(&found)), (expected.len(), ids(&expected)), "{query}");
        }
    }
    assert_eq!(find(&api, "sales/s/orders", "buyer=b").await.len(), 2);
    for (query, field) in [
        ("status=queued", "status"),
        ("buyer=", "buyer"),
        ("reference=%00", "reference"),
        ("cursor=x", "cursor"),
        ("colour=red", "colour"),
    ] {
        assert_eq!(api.admin_get(&format!("orders?{query}")).await.field("field"), field);
    }
    assert_eq!(
        api.run(&["orders", "find", "--buyer", "Zoë", "--sale", "s"])
            .await
            .ok()
            .matches("Zoë")
            .count(),
        2
    );
}

#[tokio::test]
async fn a_sale_has_its_state_revenue_and_sell_through_and_an_order_its_history() {
    let mut sale = sizes(&[4, 1]);
    sale["per_buyer_limit"] = 4.into();
    let (stack, api) = shop(0, sale, &[]).await;
    let (paid, late) = (
        api.order_variant("s", "李雷", Some("0"), 4, "k").await.id(),
        api.order_variant("s", "007", Some("1"), 1, "k").await.id(),
    );
    assert!(api.run(&["sale", "list"]).await.ok().contains("all_held"));
    for _ in 0..2 {
        api.admin_post(&format!("sales/s/orders/{paid}/extend"), json!({})).await.is(200);
    }
    api.settle("s", &paid, "pay", "p").await.is(200);
    let shown =
        api.run(&["orders", "refund", &paid, "--reference", "r", "--quantity", "1"]).await.ok();
    assert!(shown.contains("4 (1 refunded)") && shown.contains("refunded 1"), "{shown}");
    stack.execute("UPDATE seckill.orders SET pay_by = now() WHERE status = 'unpaid'").await;
    assert_eq!(api.becomes("s", "007", &late, "expired").await["history"][0]["event"], "expired");
    let order = api.admin_get(&format!("sales/s/orders/{paid}")).await.json;
    assert!(
        order["history"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| &one["event"])
            .eq(&["extended", "paid", "refunded"].map(Value::from))
    );

    let sale = api.admin_get("sales/s").await.json;
    assert_eq!(
        (&sale["state"], &sale["revenue_minor"], &sale["expired_orders"]),
        (&json!("open"), &json!(3 * 1999), &json!(1))
    );
    assert_eq!(
        sale["sold_by_variant"],
        json!([{ "paid": 3, "sell_through": 0.75, "expired_orders": 0 }, { "paid": 0, "sell_through": 0.0, "expired_orders": 1 }])
    );
    assert!(!api.get("/api/sales/s").await.text.contains("revenue"));

    let (plain, excel) = (
        api.run(&["orders", "export", "s"]).await.ok(),
        api.run(&["orders", "export", "s", "--excel", "--decimal-comma"]).await.ok(),
    );
    assert!(
        plain.starts_with(r#""id","sale","buyer""#)
            && plain.contains(r#""007""#)
            && plain.contains(&order["paid_at"].as_str().unwrap()[..23])
    );
    assert!(
        excel.starts_with("\u{feff}\"id\";")
            && excel.contains(r#""李雷";"4";"paid";"79,96""#)
            && excel.contains(r#""=""007""""#),
        "{excel}"
    );
}
