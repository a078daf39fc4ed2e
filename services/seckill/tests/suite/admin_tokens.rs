use harness::{Answer, Instance, eventually};
use reqwest::Method;
use serde_json::json;

use crate::{DEFAULTS, shop};

const SCOPES: [(&str, char); 5] =
    [("metrics", 'm'), ("read", 'r'), ("checkout", 'c'), ("support", 's'), ("admin", 'a')];

/// Each route, with the letters of the scopes that may call it.
const ROUTES: &str = "
    GET /metrics mrsa
    GET /admin/readings rsa
    GET /admin/sales rsa
    POST /admin/sales a
    GET /admin/sales/{slug} rsa
    PATCH /admin/sales/{slug} a
    DELETE /admin/sales/{slug} a
    POST /admin/sales/{slug}/restock a
    POST /admin/sales/{slug}/variants a
    POST /admin/sales/{slug}/pause a
    POST /admin/sales/{slug}/resume a
    POST /admin/sales/{slug}/close a
    POST /admin/sales/{slug}/recover a
    POST /admin/sales/{slug}/crowd a
    GET /admin/sales/{slug}/recovery rsa
    GET /admin/sales/{slug}/audit rsa
    POST /admin/sale-imports a
    GET /admin/shop rsa
    PUT /admin/shop a
    GET /admin/orders rsa
    GET /admin/sales/{slug}/orders rsa
    GET /admin/sales/{slug}/orders/{id} rcsa
    POST /admin/sales/{slug}/orders/{id}/pay ca
    POST /admin/sales/{slug}/orders/{id}/extend ca
    POST /admin/sales/{slug}/orders/{id}/cancel csa
    POST /admin/sales/{slug}/orders/{id}/refund sa
    POST /admin/buyers/block sa
    POST /admin/buyers/unblock sa
    GET /admin/buyers/blocked rsa
    POST /admin/buyers/erase a
    GET /admin/tokens a
    POST /admin/tokens a
    DELETE /admin/tokens/{name} a
    GET /admin/webhooks a
    POST /admin/webhooks a
    DELETE /admin/webhooks/{id} a
    GET /admin/webhooks/{id}/failures a
    POST /admin/webhooks/{id}/replay a
    POST /admin/webhooks/{id}/rotate a";

async fn call(api: &Instance, token: &str, method: &str, path: &str) -> Answer {
    Answer::to(
        api.http
            .request(method.parse().unwrap(), format!("{}{path}", api.admin_url))
            .bearer_auth(token),
    )
    .await
}

async fn add(api: &Instance, name: &str, scope: &str) -> String {
    api.run(&["admin-token", "add", name, "--scope", scope]).await.ok().trim().into()
}

#[tokio::test]
async fn every_route_admits_its_scopes_and_no_other() {
    let (_stack, api) = shop(1, DEFAULTS, &[("DEMO_URL", "http://127.0.0.1:1")]).await;
    let documented = Answer::to(api.as_admin(Method::GET, "/openapi.json")).await.is(200).json;
    for (path, methods) in documented["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| path.starts_with("/admin"))
    {
        for method in methods.as_object().unwrap().keys() {
            assert!(
                ROUTES.contains(&format!("{} {path} ", method.to_uppercase())),
                "{method} {path} is not in the table"
            );
        }
    }
    for (scope, letter) in SCOPES {
        let token = add(&api, scope, scope).await;
        for route in ROUTES.trim().lines() {
            let [method, path, allowed] = route.split_whitespace().collect::<Vec<_>>()[..] else {
                panic!("{route}")
            };
            // A sale's slug must not pass for a part of another route.
            let path = path
                .replace("{slug}", "orders")
                .replace("{name}", "none")
                .replace("{id}", &uuid::Uuid::nil().to_string());
            let answer = call(&api, &token, method, &path).await;
            assert_eq!(
                answer.field("code") != "forbidden",
                allowed.contains(letter),
                "{scope}: {route}: {}",
                answer.text
            );
            assert!(
                !matches!(answer.status, 0 | 401 | 405)
                    && !answer.text.contains("nothing at this path"),
                "{route}"
            );
            call(&api, "seckill_wrong", method, &path).await.refused(401, "unauthorized");
        }
    }
}

#[tokio::test]
async fn a_token_is_stored_as_a_hash_logged_by_name_and_revoked_on_every_instance() {
    let (mut stack, api) = shop(1, DEFAULTS, &[]).await;
    let other = stack.serve(&[]).await;
    let (token, scraper) = (add(&api, "ann", "admin").await, add(&api, "scraper", "metrics").await);
    assert_eq!(
        api.admin_post("tokens", json!({ "name": "ann", "scope": "read" }))
            .await
            .is(422)
            .field("field"),
        "name"
    );
    eventually("the other instance", async || {
        call(&other, &token, "POST", "/admin/sales/s/pause").await.status == 200
    })
    .await;
    assert!(
        other.daemon.log().contains(
            r#""token":"ann","method":"POST","path":"/admin/sales/s/pause","status":200"#
        ),
        "{}",
        other.daemon.log()
    );
    let listed = api.run(&["admin-token", "list"]).await.ok();
    assert!(
        listed.contains("ann")
            && !(listed + &stack.dump_postgres().await + &api.daemon.log()).contains(&token)
    );

    api.run(&["admin-token", "revoke", "ann"]).await.ok();
    call(&api, &token, "GET", "/admin/sales").await.is(401);
    eventually("the other instance", async || {
        call(&other, &token, "GET", "/admin/sales").await.status == 401
    })
    .await;
    stack.postgres.daemon.kill();
    call(&other, &scraper, "GET", "/metrics").await.is(200);
}
