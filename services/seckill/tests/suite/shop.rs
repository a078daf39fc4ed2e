//! A shop's own systems: the guide's example, webhooks, and outside checks of the HTTP.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use harness::{
    ADMIN_TOKEN, Answer, Instance, JWT_SECRET, Ran, Receiver, Stack, crowd, eventually, token,
};
use local_servers::{Daemon, free_port};
use serde_json::json;

use crate::{DEFAULTS, shop};

/// docs/example/shop.py, which verifies signatures with the `standardwebhooks` package.
pub async fn example_shop(stack: &Stack, api: &Instance, port: u16, secret: &str) -> Daemon {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/example/shop.py");
    let token = api.run(&["admin-token", "add", "checkout", "--scope", "checkout"]).await.ok();
    let mut shop =
        Daemon::new(["python3", script, &port.to_string()], stack.folder.path().join("shop.log"));
    shop.command.envs([
        ("SECKILL_URL", &*api.url),
        ("SECKILL_ADMIN_URL", &api.admin_url),
        ("WEBHOOK_SECRET", secret),
    ]);
    shop.command.envs([
        ("CHECKOUT_TOKEN", token.trim()),
        ("SECKILL_JWT_SECRET", JWT_SECRET),
        ("no_proxy", "*"),
    ]);
    shop.start(async || {
        Answer::to(api.http.get(format!("http://127.0.0.1:{port}"))).await.status == 404
    })
    .await
    .unwrap();
    shop
}

#[tokio::test]
async fn every_event_arrives_signed_and_failures_can_be_replayed() {
    let (stack, api) = shop(5, DEFAULTS, &[]).await;
    let port = free_port();
    let webhook = api
        .admin_post("webhooks", json!({ "url": format!("http://127.0.0.1:{port}/events") }))
        .await
        .is(201);
    let [a, b, c] =
        [api.buy("s", "a").await.id(), api.buy("s", "b").await.id(), api.buy("s", "c").await.id()];
    api.admin_post(&format!("sales/s/orders/{a}/extend"), json!({})).await.is(200);
    api.settle("s", &a, "pay", "p").await.is(200);
    api.settle("s", &a, "refund", "r").await.is(200);
    api.cancel("s", "b", &b).await.is(200);
    let failures = async || {
        api.admin_get(&format!("webhooks/{}/failures", webhook.field("id"))).await.json["items"]
            .as_array()
            .unwrap()
            .clone()
    };
    let retried = |all: Vec<serde_json::Value>| {
        all.iter().filter(|one| one["attempts"].as_i64() >= Some(2)).count()
    };
    eventually("seven events to be retried", async || retried(failures().await) == 7).await;
    assert!(
        api.run(&["webhook", "failures", webhook.field("id")])
            .await
            .ok()
            .contains("order.refunded")
    );

    stack.execute("UPDATE seckill.deliveries SET next_attempt_at = NULL").await;
    let receiver = example_shop(&stack, &api, port, webhook.field("secret")).await;
    api.run(&["webhook", "replay", webhook.field("id")]).await.ok();
    stack.execute(&format!("UPDATE seckill.orders SET pay_by = now() WHERE id = '{c}'")).await;
    let events = [
        ("created", &a),
        ("extended", &a),
        ("paid", &a),
        ("refunded", &a),
        ("cancelled", &b),
        ("expired", &c),
    ];
    for (event, id) in events {
        eventually(event, async || {
            receiver.log().contains(&format!("verified order.{event} {id}"))
        })
        .await;
    }
    eventually("the outbox to empty", async || {
        stack.number("SELECT count(*) FROM seckill.deliveries").await == 0
    })
    .await;
}

#[tokio::test]
async fn a_receiver_that_hangs_holds_up_no_order() {
    let (stack, api) = shop(300, DEFAULTS, &[]).await;
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    api.admin_post(
        "webhooks",
        json!({ "url": format!("http://{}", silent.local_addr().unwrap()) }),
    )
    .await
    .is(201);
    api.buy("s", "first").await.is(202);
    let _hanging = silent.accept().await.unwrap();
    let ids: BTreeSet<_> = crowd(299, 30, async |n| api.buy("s", &format!("b{n}")).await.id())
        .await
        .into_iter()
        .collect();
    assert_eq!(stack.written("s", 300).await.len(), ids.len() + 1);
    let waiting = "(SELECT count(*) FROM seckill.deliveries) + coalesce((
        SELECT sum(json_array_length(events)) FROM seckill.event_batches JOIN seckill.unsent_batches ON batch = id), 0)";
    assert_eq!(stack.number(waiting).await, 300);
}

#[tokio::test]
async fn an_event_that_hangs_holds_up_no_other() {
    let (stack, api) = shop(101, DEFAULTS, &[]).await;
    let receiver = Receiver::of(&api, |event| {
        if event["data"]["buyer"] == "stuck" { Duration::MAX } else { Duration::ZERO }
    })
    .await;
    api.buy("s", "stuck").await.is(202);
    let waiting =
        "SELECT count(*) FROM seckill.deliveries WHERE attempts = 1 AND last_error IS NULL";
    eventually("its event to leave", async || stack.number(waiting).await == 1).await;
    crowd(100, 10, async |n| api.buy("s", &format!("b{n}")).await.is(202)).await;
    eventually("the other events", async || receiver.answered() == 100).await;
    assert_eq!(api.metric(r#"webhooks_total{outcome="failed""#).await, 0.0);
}

#[tokio::test]
async fn schemathesis_finds_no_answer_outside_the_documents() {
    let (stack, api) =
        shop(1000, json!({ "per_buyer_limit": 1000 }), &[("ROLE", "page,orders,admin")]).await;
    api.create("demo", 1000, DEFAULTS).await;
    let id = api.buy("demo", "a").await.id();
    // With no writer left running, the URLs that it makes up for webhooks are never called.
    let (stores, sale) = (stack.stores().await, stack.sale_id("demo").await);
    order_writer::write(&stores, sale).await.unwrap();
    // The other routes need the sale, so only the last run may delete it.
    let known = format!(
        r#"parameters = {{ "path.slug" = "demo", "path.id" = "{id}" }}
        operations = [{{ include-name = "DELETE /admin/sales/{{slug}}", enabled = false }}]"#
    );
    for (url, token, settings) in [
        (&api.url, token("a"), &*known),
        (&api.admin_url, ADMIN_TOKEN.into(), &known),
        (&api.admin_url, ADMIN_TOKEN.into(), ""),
    ] {
        std::fs::write(stack.folder.path().join("schemathesis.toml"), settings).unwrap();
        let mut command = Command::new("schemathesis");
        command
            .current_dir(stack.folder.path())
            .env("no_proxy", "*")
            .args(["run", &format!("{url}/openapi.json")]);
        command.args([
            "--seed=1",
            "--max-examples=20",
            "--phases=examples,coverage,fuzzing",
            "--suppress-health-check=all",
        ]);
        command.arg("--checks=not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance");
        command.arg(format!("--header=Authorization: Bearer {token}"));
        Ran::of(command).await.ok();
        order_writer::write(&stores, sale).await.unwrap();
    }
}

#[tokio::test]
async fn redbot_finds_nothing_wrong_with_the_caching() {
    let (_stack, api) = shop(5, DEFAULTS, &[]).await;
    let page = api.get("/sales/s").await.text;
    let asset = page.split('"').find(|part| part.ends_with(".css")).unwrap();
    for path in ["/", "/sales/s", "/api/sales/s", "/api/sales/s/status", asset] {
        let mut command = Command::new("redbot");
        command.args(["--output-format", "har", &format!("{}{path}", api.url)]);
        let report: serde_json::Value = serde_json::from_str(&Ran::of(command).await.ok()).unwrap();
        let notes = report["log"]["entries"][0]["_red_messages"].as_array().unwrap();
        assert!(notes.iter().any(|note| note["level"] == "GOOD"), "{notes:?}");
        // It finds `public` needless. That does no harm, and some CDNs ask for it.
        let notes = notes.iter().filter(|note| note["note_id"] != "STORE_PUBLIC_UNNECESSARY");
        let wrong: Vec<_> =
            notes.filter(|note| note["level"] == "BAD" || note["level"] == "WARN").collect();
        assert!(wrong.is_empty(), "{path}: {wrong:#?}");
    }
}
