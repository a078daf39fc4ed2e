//! How fast a backlog of events drains, by how the receiver answers.

use std::time::{Duration, Instant};

use harness::{Receiver, pause};
use serde_json::Value;

use crate::shop::Shop;

const WATCH_MILLISECONDS: u64 = 4_000;

pub async fn run() {
    for backlog in [100_000, 1_000_000] {
        drain("at once", backlog, |_| Duration::ZERO).await;
    }
    drain("in 50 ms", 100_000, |_| Duration::from_millis(50)).await;
    drain("at once, but one in 100 after a second", 100_000, |event| {
        Duration::from_secs(event["data"]["buyer"].as_str().unwrap().ends_with("00").into())
    })
    .await;
}

async fn drain(answers: &str, backlog: usize, delay: fn(&Value) -> Duration) {
    let shop = Shop::start(&[]).await;
    let receiver = Receiver::of(&shop.api, delay).await;
    shop.fill("s", backlog).await;
    let (before, began) = (receiver.answered(), Instant::now());
    pause(WATCH_MILLISECONDS).await;
    let (sent, seconds) = (receiver.answered() - before, began.elapsed().as_secs_f64());
    assert!(before + sent < backlog, "the backlog ran out");
    println!("{backlog} events, answered {answers}: {:.0} a second", sent as f64 / seconds);
}
