//! Trouble must show: in the metrics, the log and the doctor.

use std::process::Command;

use harness::{Answer, Ran, Receiver, crowd, eventually, token};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{DEFAULTS, NO_WRITER, WRITER, shop};

#[tokio::test]
async fn with_no_writer_every_instance_and_the_doctor_show_the_backlog() {
    let (stack, api) = shop(10, DEFAULTS, &[NO_WRITER]).await;
    crowd(7, 1, async |n| api.buy("s", &format!("b{n}")).await.is(202)).await;
    let started_later = stack.serve(&[("ROLE", "page")]).await;
    for instance in [&api, &started_later] {
        eventually("the gauges", async || {
            instance.metric("backlog_orders").await == 7.0
                && instance.metric("backlog_age_seconds").await > 2.0
        })
        .await;
    }
    let report = api.run(&["doctor"]).await.ok();
    assert!(
        report.contains("warning no writer") && report.contains("warning backlog: 7 orders"),
        "{report}"
    );
    let _writer = stack.serve(&[WRITER]).await;
    eventually("the gauges to fall", async || started_later.metric("seckill_backlog").await == 0.0)
        .await;
    assert!(api.run(&["doctor"]).await.ok().contains("ok      a writer is connected"));
}

#[tokio::test]
async fn every_route_is_counted_and_limited_and_the_alerts_name_real_metrics() {
    let (stack, api) = shop(5, DEFAULTS, &[("LIMIT_PER_ADDRESS", "1")]).await;
    let receiver = Receiver::of(&api, |_| std::time::Duration::ZERO).await;
    let pages = crowd(200, 20, async |_| api.get("/sales/s").await.status).await;
    assert!(pages.contains(&200) && pages.contains(&429));
    api.buy("s", "a").await.is(202);
    api.read("a", "s/orders").await;
    api.get("/nothing").await.is(404);
    eventually("the event", async || {
        receiver.answered() == 1 && api.metric("webhooks_total").await == 1.0
    })
    .await;
    for routes in ["pages", "purchases", "orders", "admin", "health", "metrics", "unknown"] {
        assert!(
            api.metric(&format!(r#"requests_total{{routes="{routes}""#)).await > 0.0,
            "{routes}"
        );
    }

    let metrics = Answer::to(api.as_admin(Method::GET, "/metrics")).await.text;
    let file = stack.folder.path().join("metrics");
    std::fs::write(&file, &metrics).unwrap();
    let mut promtool = Command::new("sh");
    promtool.args(["-c", "promtool check metrics <\"$0\""]).arg(file);
    Ran::of(promtool).await.ok();
    let rules =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docker/alerts.yml"))
            .unwrap();
    for name in rules
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("seckill_"))
    {
        assert!(metrics.contains(&format!("# HELP {name} ")), "{name}");
    }
}

#[tokio::test]
async fn one_order_can_be_followed_from_request_to_row_to_webhook() {
    let (stack, api) = shop(5, DEFAULTS, &[("LOG", "info,order=debug")]).await;
    let receiver = Receiver::of(&api, |_| std::time::Duration::ZERO).await;
    let id = Answer::to(api.purchase("s", &token("a"), 1, "k").header("x-request-id", "mine"))
        .await
        .id();
    api.settle("s", &id, "pay", "p").await.is(200);
    let lines = || {
        api.daemon
            .log()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .filter(|line: &Value| line["span"]["id"] == id)
            .collect::<Vec<_>>()
    };
    eventually("both events", async || receiver.answered() == 2 && lines().len() == 5).await;
    let mut messages: Vec<_> =
        lines().iter().map(|line| line["message"].as_str().unwrap().to_owned()).collect();
    messages.sort();
    assert_eq!(
        messages,
        ["changing", "judged", "sent to a webhook", "sent to a webhook", "written"]
    );
    assert!(
        lines().iter().any(|line| line["message"] == "judged" && line.to_string().contains("mine")),
        "{:?}",
        lines()
    );

    let quiet = stack.serve(&[]).await;
    let id = quiet.buy("s", "b").await.id();
    quiet.admin_post(&format!("sales/s/orders/{id}/cancel"), json!({})).await.is(200);
    // By default, only what staff did is logged.
    assert_eq!(quiet.daemon.log().matches(&id).count(), 1, "{}", quiet.daemon.log());
}
