//! Entries beside purchases, and a draw and its line at two sizes.

use std::time::{Duration, Instant};

use harness::{eventually, pause};
use serde_json::{Value, json};

use crate::shop::{PLENTY, Shop, megabytes};
use crate::wrk::{LOAD, Requests};

const WINNERS: i64 = 1_000;
const TRIES: usize = 50;

fn draw_tomorrow() -> Value {
    json!({ "draw_at": chrono::Utc::now() + chrono::Days::new(1), "max_entries": PLENTY })
}

pub async fn run() {
    let (shop, mut shares) = (Shop::start(&[]).await, Vec::new());
    for round in 0..5 {
        let bought = shop.rush(&format!("purchases {round}"), LOAD, "").await.rate();
        let slug = format!("entries-{round}");
        shop.api.create(&slug, WINNERS, draw_tomorrow()).await;
        shares.push(shop.sell(&slug, LOAD, &Requests::purchases(&slug, "")).await.rate() / bought);
    }
    shares.sort_by(f64::total_cmp);
    println!(
        "entries: {:.2} of the rate of purchases (rounds {:.2} to {:.2})",
        shares[2], shares[0], shares[4]
    );
    drop(shop);
    for entries in [100_000, 1_000_000] {
        draw(entries).await;
    }
}

async fn draw(entries: usize) {
    let shop = Shop::start(&[("LIMIT_PER_BUYER", "1000")]).await;
    let Shop { api, stack } = &shop;
    api.create("other", PLENTY, Value::Null).await;
    api.create("s", WINNERS, draw_tomorrow()).await;
    stack.fill("s", 0..entries, 500).await;
    let ledger = stack.stores().await.ledger(stack.sale_id("s").await);
    eventually("the writer", async || ledger.state().await.unwrap().backlog() == 0).await;

    let (began, mut slowest) = (Instant::now(), Duration::ZERO);
    let drawing = async {
        stack.end_entries("s").await;
        let winners = "SELECT unpaid[1] FROM seckill.sale_totals WHERE slug = 's'";
        eventually("the winners", async || stack.number(winners).await == WINNERS).await;
    };
    let buying = async {
        for buyer in (0..).map(|n| format!("other-{n}")) {
            let sent = Instant::now();
            api.becomes("other", &buyer, &api.buy("other", &buyer).await.id(), "unpaid").await;
            slowest = slowest.max(sent.elapsed());
            pause(20).await;
        }
    };
    tokio::select! { () = drawing => {}, () = buying => {} }
    let memory = megabytes(api.daemon.pid().unwrap(), "VmHWM").unwrap();
    println!(
        "{entries} entries: winners unpaid after {:.2?}; {memory:.0} MB at most; another sale's order was a row within {slowest:.0?}",
        began.elapsed()
    );

    let winners = "SELECT id::text, buyer FROM seckill.orders WHERE status = 'unpaid' AND ticket IS NOT NULL LIMIT 50";
    let winners: Vec<(String, String)> =
        sqlx::query_as(winners).fetch_all(&stack.sql).await.unwrap();
    let cancel = async |n: usize| drop(api.cancel("s", &winners[n].1, &winners[n].0).await.is(200));
    println!("  cancel, which serves the next: {:.1?}", median(cancel).await);
    let read = async |n| drop(api.read(&format!("b{n}"), "s/orders").await.is(200));
    println!("  read an order with its `ahead`: {:.1?}", median(read).await);
    let began = Instant::now();
    api.run(&["draw", "verify", &format!("{}/sales/s", api.url)]).await.ok();
    println!("  seckill draw verify: {:.2?}", began.elapsed());

    let began = Instant::now();
    api.admin_post("sales/s/close", json!({})).await.is(200);
    while stack.number("SELECT waiting[1] FROM seckill.sale_totals WHERE slug = 's'").await > 0 {
        pause(200).await;
    }
    println!("  close, until the rest are lost: {:.1?}", began.elapsed());
}

async fn median(request: impl AsyncFn(usize)) -> Duration {
    let mut times = Vec::new();
    for n in 0..TRIES {
        let began = Instant::now();
        request(n).await;
        times.push(began.elapsed());
    }
    times.sort();
    times[TRIES / 2]
}
