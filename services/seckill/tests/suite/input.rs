//! Input that must not be ignored, and answers that must not be misread.

use harness::{ADMIN_TOKEN, Answer, Nginx, token};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{DEFAULTS, shop};

#[tokio::test]
async fn every_order_and_admin_route_names_a_parameter_or_a_field_that_it_does_not_know() {
    let (_stack, api) = shop(5, DEFAULTS, &[]).await;
    let id = api.buy("s", "a").await.id();
    let mut checked = 0;
    for (url, token) in [(&api.url, token("a")), (&api.admin_url, ADMIN_TOKEN.into())] {
        let document = Answer::to(api.http.get(format!("{url}/openapi.json"))).await.json;
        for (path, operations) in document["paths"].as_object().unwrap() {
            let guarded = operations
                .as_object()
                .unwrap()
                .iter()
                .filter(|(_, one)| one["security"].is_array());
            for (method, _) in guarded {
                let method: Method = method.to_uppercase().parse().unwrap();
                let address = format!(
                    "{url}{}",
                    path.replace("{slug}", "s").replace("{id}", &id).replace("{name}", "n")
                );
                let request = || {
                    api.http
                        .request(method.clone(), &address)
                        .bearer_auth(&token)
                        .header("idempotency-key", "k")
                };
                let answer = Answer::to(request().query(&[("surprise", 1)])).await;
                assert_eq!(
                    (answer.status, answer.field("field")),
                    (400, "surprise"),
                    "{method} {path}"
                );
                if !path.ends_with("imports") && path != "/admin/sales" {
                    let answer = Answer::to(request().json(&json!({ "surprise": 1 }))).await;
                    assert_eq!(
                        (answer.status, answer.field("field")),
                        (422, "surprise"),
                        "{method} {path}"
                    );
                }
                checked += 1;
            }
        }
    }
    assert!(checked > 25);
    let sale = json!({ "slug": "t", "title": "t", "price_minor": 1, "currency": "USD", "stock": 1, "surprise": 1 });
    assert_eq!(api.admin_post("sales", sale).await.is(422).field("field"), "surprise");
    for field in ["title", "opens_at", "stock"] {
        assert_eq!(
            api.edit("s", json!({ field: Value::Null })).await.is(422).field("field"),
            field
        );
    }
    assert_eq!(api.books("s").await[0], 4);
}

#[tokio::test]
async fn a_cache_with_a_minimum_lifetime_shows_nobody_anothers_orders() {
    let (_stack, api) = shop(5, DEFAULTS, &[]).await;
    api.buy("s", "a").await.is(202);
    let like_cloudfront =
        "proxy_ignore_headers Cache-Control Vary; proxy_set_header X-Amz-Cf-Id 1;";
    for ignoring in ["proxy_ignore_headers Cache-Control;", like_cloudfront] {
        let cache = Nginx::start(&format!(
            "pid /tmp/nginx/pid; events {{}} http {{ access_log off; proxy_cache_path /tmp/nginx/cache keys_zone=all:1m;
            client_body_temp_path /tmp/nginx/1; proxy_temp_path /tmp/nginx/2; fastcgi_temp_path /tmp/nginx/3;
            uwsgi_temp_path /tmp/nginx/4; scgi_temp_path /tmp/nginx/5;
            server {{ listen 8080; location / {{ proxy_pass {}; proxy_cache all; proxy_cache_valid 200 1m; {ignoring} }} }} }}",
            api.url
        ))
        .await;
        for (buyer, orders) in [("a", 1), ("b", 0)] {
            let by_get = cache.api.read(buyer, "s/orders").await;
            assert!(
                by_get.text.contains("orders/list")
                    || by_get.json["items"].as_array().unwrap().len() == orders
            );
            let by_post = cache
                .api
                .request(Method::POST, "/api/sales/s/orders/list")
                .bearer_auth(token(buyer));
            assert_eq!(Answer::to(by_post).await.json["items"].as_array().unwrap().len(), orders);
        }
    }
}

#[tokio::test]
async fn an_order_states_its_amount_as_text_and_large_numbers_keep_their_digits() {
    let fields =
        json!({ "price_minor": 1500, "currency": "ISK", "per_buyer_limit": 1_000_000_000 });
    let (stack, api) = shop(1_000_000_000, fields, &[]).await;
    api.create("forint", 1, json!({ "price_minor": 1500, "currency": "HUF" })).await;
    assert_eq!(api.buy("forint", "a").await.field("total"), "15.00");
    let order = api.order("s", "a", 1_000_000, "k").await.is(202);
    stack.written("s", 1).await;
    let written = api.cancel("s", "a", order.field("id")).await.is(200);
    assert_eq!([order.field("total"), written.field("total")], ["1500000000"; 2]);
    assert_eq!(api.books("s").await, [1_000_000_000, 0, 0, 0]);
    assert_eq!(api.metric("rebuilds_total").await, 0.0);
}

#[tokio::test]
async fn a_huge_and_senseless_import_gets_a_short_refusal() {
    let (_stack, api) = shop(1, DEFAULTS, &[]).await;
    let (header, size) = ("slug,title,price,currency,stock\n", 32 * 1024 * 1024 - 100);
    for body in [
        ",".repeat(size),
        format!("slug{}", ",".repeat(2_000_000)),
        format!("{header}a,{}", "\u{1}".repeat(size)),
        format!("{header}a,t,1,USD,1,{}", "\u{1}".repeat(size)),
        format!("slug,{}", "x".repeat(size)),
        format!("{header}{}", "?,,x,y,z\n".repeat(99_000)),
    ] {
        let refusal =
            Answer::to(api.as_admin(Method::POST, "/admin/sale-imports").body(body)).await.is(422);
        assert!(refusal.text.len() < 30_000, "{} bytes", refusal.text.len());
    }
}
