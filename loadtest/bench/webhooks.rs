//! How fast a backlog of events drains, by how the receiver answers.

use std::time::Instant;

use harness::{Nginx, pause};
use serde_json::json;

use crate::shop::Shop;

const WATCH_MILLISECONDS: u64 = 4_000;

pub async fn run() {
    let receiver = Nginx::start(include_str!("receiver.conf")).await;
    for (backlog, answers) in [
        (100_000, "at-once"),
        (1_000_000, "at-once"),
        (100_000, "in-50-ms"),
        (100_000, "one-in-100-slow"),
    ] {
        let shop @ Shop { api, stack } = &Shop::start(&[]).await;
        let url = format!("{}/{answers}", receiver.api.url);
        api.admin_post("webhooks", json!({ "url": url })).await.is(201);
        stack.execute("UPDATE seckill.webhooks SET paused_until = now() + interval '1 day'").await;
        shop.fill("s", backlog).await;
        stack.execute("UPDATE seckill.webhooks SET paused_until = NULL").await;
        pause(1_000).await;
        let sent = async || api.metric("seckill_webhooks_total{outcome=\"sent\"}").await;
        let (before, began) = (sent().await, Instant::now());
        pause(WATCH_MILLISECONDS).await;
        let (after, seconds) = (sent().await, began.elapsed().as_secs_f64());
        assert!(after < backlog as f64, "the backlog ran out");
        println!(
            "{backlog} events, answered {answers}: {:.0} a second",
            (after - before) / seconds
        );
    }
}
