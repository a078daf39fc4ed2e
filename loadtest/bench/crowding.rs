//! Crowds of cheap things, each beside a sale that has a buyer.

use std::time::{Duration, Instant};

use harness::{Answer, crowd, eventually, pause};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::shop::{PLENTY, Shop, megabytes};
use crate::wrk::LOAD;

/// Background work gives way to buyers, so thousands of sales take minutes. This much is watched.
const WATCHED: Duration = Duration::from_secs(20);

pub async fn run() {
    closing_sales().await;
    rebuilding_sales().await;
    dead_receivers().await;
    idle_connections().await;
    senseless_import().await;
}

fn highest_memory(shop: &Shop) -> f64 {
    megabytes(shop.api.daemon.pid().unwrap(), "VmHWM").unwrap()
}

async fn import(shop: &Shop, body: String) -> Answer {
    Answer::to(
        shop.api
            .as_admin("POST".parse().unwrap(), "/admin/sale-imports")
            .timeout(Duration::from_secs(300))
            .body(body),
    )
    .await
}

/// A live sale and many that open much later, in a process that did not import them.
async fn shop_with_sales(count: usize) -> Shop {
    let mut shop = Shop::start(&[]).await;
    shop.api.create("live", PLENTY, Value::Null).await;
    let rows: String =
        (0..count).map(|n| format!("s{n},Sale,1.00,USD,1,2099-01-01T00:00Z\n")).collect();
    import(&shop, format!("slug,title,price,currency,stock,opens_at\n{rows}")).await.is(200);
    shop.api.daemon.kill();
    shop.api.start().await;
    shop
}

/// Keeps buying, and returns the longest that an order took to become a row.
async fn longest_order(shop: &Shop) -> Duration {
    let (began, mut longest) = (Instant::now(), Duration::ZERO);
    while began.elapsed() < WATCHED {
        let sent = Instant::now();
        let id = shop.api.buy_until_answered("live", &format!("{sent:?}")).await.id();
        let row = format!("SELECT count(*) FROM seckill.orders WHERE id = '{id}'");
        eventually("the row", async || shop.stack.number(&row).await == 1).await;
        longest = longest.max(sent.elapsed());
        pause(200).await;
    }
    longest
}

async fn closing_sales() {
    let shop = shop_with_sales(20_000).await;
    shop.stack.execute("UPDATE seckill.sales SET closes_at = now() WHERE slug <> 'live'").await;
    let longest = longest_order(&shop).await;
    println!(
        "20000 sales close: a live order took at most {longest:.2?}; {:.0} MB",
        highest_memory(&shop)
    );
}

async fn rebuilding_sales() {
    let shop = shop_with_sales(100_000).await;
    let before = highest_memory(&shop);
    shop.stack.ask_redis(&["FLUSHALL", "ASYNC"]).await;
    let began = Instant::now();
    let longest = longest_order(&shop).await;
    let rebuilt =
        shop.stack.number("SELECT count(*) FROM seckill.stream_cursors WHERE epoch > 1").await;
    println!(
        "100000 ledgers are lost: {:.0} rebuilt a second; a live order took at most {longest:.2?}; {:.0} MB, from {before:.0}",
        rebuilt as f64 / began.elapsed().as_secs_f64(),
        highest_memory(&shop)
    );
}

async fn dead_receivers() {
    let shop = Shop::start(&[]).await;
    for n in 0..16 {
        shop.api
            .admin_post("webhooks", json!({ "url": format!("http://127.0.0.1:1/{n}") }))
            .await
            .is(201);
    }
    shop.rush("16 webhooks whose receivers are down", LOAD, "").await;
    let bytes = "SELECT sum(pg_total_relation_size('seckill.' || name)) FROM unnest('{deliveries,event_batches,unsent_batches}'::text[]) name";
    println!("  their events take {} MB", shop.stack.number(bytes).await >> 20);
}

async fn idle_connections() {
    let shop = Shop::start(&[("MAX_CONNECTIONS", "10000")]).await;
    shop.api.create("live", PLENTY, Value::Null).await;
    let visit = async |_| {
        let mut stream =
            TcpStream::connect(shop.api.url.trim_start_matches("http://")).await.unwrap();
        stream.write_all(b"GET /api/sales/live/status HTTP/1.1\r\n\r\n").await.unwrap();
        stream.read_exact(&mut [0; 12]).await.unwrap();
        stream
    };
    let (_visitors, mut longest) = (crowd(15_000, 100, visit).await, Duration::ZERO);
    for n in 0..1000 {
        let (sent, token) = (Instant::now(), harness::token(&format!("b{n}")));
        let _one_more = visit(n).await;
        Answer::to(shop.api.purchase("live", &token, 1, "k").header("connection", "close"))
            .await
            .is(202);
        longest = longest.max(sent.elapsed());
    }
    println!(
        "15000 visitors on 10000 connections: a new buyer took at most {longest:.0?}; {:.0} MB",
        highest_memory(&shop)
    );
}

async fn senseless_import() {
    let shop = Shop::start(&[]).await;
    for commas in [32 << 20, 2_999_000] {
        let refusal = import(&shop, ",".repeat(commas)).await.is(422);
        println!(
            "{commas} commas: a refusal of {} bytes; {:.0} MB",
            refusal.text.len(),
            highest_memory(&shop)
        );
    }
}
