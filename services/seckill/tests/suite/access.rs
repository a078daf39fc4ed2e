//! Early access, unlisted sales, and buyers who keep letting orders go.

use harness::{Answer, JWT_SECRET, eventually, sign};
use serde_json::{Value, json};

use crate::{DEFAULTS, in_seconds, shop};

#[tokio::test]
async fn only_the_named_group_buys_early_and_the_price_is_fixed_from_then() {
    let sale = json!({ "opens_at": in_seconds(7200), "early_group": "members", "early_opens_at": in_seconds(3600) });
    let (stack, api) = shop(5, sale, &[]).await;
    let buy = async |groups: Value| {
        let claims = json!({ "sub": groups.to_string(), "groups": groups, "exp": in_seconds(60).timestamp() });
        Answer::to(api.purchase("s", &sign(&claims, JWT_SECRET), 1, "k")).await
    };
    buy(json!(["members"])).await.refused(409, "not_open");
    api.edit("s", json!({ "early_opens_at": in_seconds(-1) })).await.is(200);
    api.edit("s", json!({ "price_minor": 1 })).await.refused(409, "wrong_status");
    let by_hand =
        sqlx::raw_sql("UPDATE seckill.sales SET price_minor = 1").execute(&stack.sql).await;
    assert!(by_hand.unwrap_err().to_string().contains("are fixed"));

    buy(json!([7, "staff", "members"])).await.is(202);
    for others in [json!(["member"]), json!("members"), json!({ "members": true }), json!(null)] {
        buy(others).await.refused(409, "not_open");
    }
    let token = api.run(&["token", "ann", "--group", "members"]).await.ok();
    Answer::to(api.purchase("s", token.trim(), 1, "k")).await.is(202);
    api.reaches("s", "scheduled", 3).await;
}

#[tokio::test]
async fn an_unlisted_sale_sells_but_is_kept_off_the_front_page_and_out_of_search_engines() {
    let (_stack, api) = shop(1, DEFAULTS, &[]).await;
    let create =
        "sale create hidden --title Hidden --price 5 --currency USD --stock 1 --listed false";
    api.run(&create.split(' ').collect::<Vec<_>>()).await.ok();
    api.buy("hidden", "a").await.is(202);
    let front = api.get("/").await.text;
    assert!(front.contains("/sales/s") && !front.contains("hidden\""));
    assert!(api.get("/sales/hidden").await.text.contains("noindex"));
    assert_eq!(api.get("/api/sales/hidden").await.header("x-robots-tag"), "noindex");
    assert!(!api.get("/sales/s").await.text.contains("noindex"));
    api.edit("hidden", json!({ "listed": true })).await.is(200);
    eventually("it to be listed", async || api.get("/").await.text.contains("/sales/hidden")).await;
}

#[tokio::test]
async fn a_buyer_who_lets_too_many_orders_go_can_buy_no_more_even_after_a_rebuild() {
    let (stack, api) = shop(1, DEFAULTS, &[]).await;
    for key in 0..5 {
        api.cancel("s", "a", &api.order("s", "a", 1, &key.to_string()).await.id()).await.is(200);
    }
    let last = api.order("s", "a", 1, "last").await.id();
    stack.written("s", 6).await;
    stack.execute("UPDATE seckill.orders SET pay_by = now() WHERE status = 'unpaid'").await;
    api.becomes("s", "a", &last, "expired").await;
    stack.ask_redis(&["FLUSHALL"]).await;
    api.buy_until_answered("s", "a").await.refused(409, "limit_reached");
    assert_eq!(api.order("s", "a", 1, "last").await.id(), last);
    api.edit("s", json!({ "max_lapses": 6 })).await.is(200);
    api.buy("s", "a").await.is(202);
}

#[tokio::test]
async fn bad_terms_name_their_field() {
    let (_stack, api) = shop(1, DEFAULTS, &[]).await;
    let [one, two, three] = [100, 200, 300].map(in_seconds);
    for (field, mut sale) in [
        ("draw_at", json!({ "opens_at": two, "draw_at": one })),
        ("draw_at", json!({ "opens_at": two, "draw_at": two })),
        ("draw_at", json!({ "opens_at": one, "closes_at": two, "draw_at": three })),
        ("early_opens_at", json!({ "opens_at": one, "early_group": "g", "early_opens_at": two })),
        ("early_opens_at", json!({ "early_group": "g" })),
        ("early_group", json!({ "opens_at": two, "early_opens_at": one })),
        ("max_entries", json!({ "max_entries": 0 })),
        ("max_lapses", json!({ "max_lapses": -1 })),
        ("waiting_list", json!({ "waiting_list": "yes" })),
    ] {
        let rest =
            json!({ "slug": "t", "title": "t", "price_minor": 1, "currency": "USD", "stock": 1 });
        sale.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
        assert_eq!(
            api.admin_post("sales", sale).await.refused(422, "invalid_request").field("field"),
            field
        );
    }
}
