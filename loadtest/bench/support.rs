//! The back office among ten million orders, and among a hundred thousand sales.

use std::time::{Duration, Instant};

use harness::{Answer, pause};
use serde_json::json;

use crate::shop::{PLENTY, Shop, megabytes};

const SALES: usize = 100;
const ORDERS_PER_SALE: usize = 100_000;

/// The first time, which may read from disk, and the median of the next ten.
async fn time(name: &str, request: impl AsyncFn() -> Answer) {
    let mut times: Vec<Duration> = Vec::new();
    for _ in 0..11 {
        let began = Instant::now();
        request().await.is(200);
        times.push(began.elapsed());
    }
    times[1..].sort();
    println!("{name}: {:.1?}; the first time {:.1?}", times[5], times[0]);
}

async fn time_once(name: &str, job: impl Future<Output = String>) {
    let began = Instant::now();
    job.await;
    println!("{name}: {:.2?}", began.elapsed());
}

pub async fn run() {
    let mut shop = Shop::start(&[("ROLE", "admin,page,orders")]).await;
    let Shop { api, stack } = &mut shop;
    let variants: Vec<_> =
        (0..12).map(|n| json!({ "id": n.to_string(), "stock": PLENTY })).collect();
    for sale in 0..SALES {
        api.create(&format!("s{sale}"), 0, json!({ "variants": variants, "rehearsal": true }))
            .await;
        // Rows as seckill would have written them, which would take it an hour with their payments.
        stack.execute(&format!("
            INSERT INTO seckill.orders (sale, id, placed_at, pay_by, quantity, buyer, variant, status, payment_reference)
            SELECT s.id, encode(substr(sha256(int8send(s.id) || buyer::bytea), 1, 16), 'hex')::uuid AS order_id, now(),
                now() + interval '1 day' + n / 100 * interval '1 ms', 1, buyer, CASE WHEN n = 7 THEN 11 ELSE n % 11 END, status::seckill.status,
                CASE WHEN status IN ('paid', 'refunded') THEN 'pay-{sale}-' || n END
            FROM seckill.sales s, generate_series(1, {ORDERS_PER_SALE}) n, concat('b', n) buyer, concat(CASE
                WHEN n % 50000 = 0 THEN 'refunded' WHEN n % 10 < 6 THEN 'paid' WHEN n % 10 < 8 THEN 'expired' ELSE 'unpaid' END) status
            WHERE slug = 's{sale}' ORDER BY order_id;
            UPDATE seckill.variants SET unpaid = 1 WHERE sale = (SELECT id FROM seckill.sales WHERE slug = 's{sale}') AND position < 11")).await;
    }
    stack.execute("VACUUM ANALYZE seckill.orders").await;
    let id = api.admin_get("orders?reference=pay-70-501").await.json["items"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    for query in [
        "buyer=b4711",
        "buyer=nobody",
        &format!("id={id}"),
        "reference=pay-33-5001",
        "sale=s50",
        "status=paid",
        "status=refunded",
        "status=cancelled",
        "status=unpaid",
        "status=unpaid&sale=s50&variant=3",
        "variant=11",
        "variant=11&sale=s50",
        "buyer=b4711&status=paid",
    ] {
        time(&format!("find {query}"), async || api.admin_get(&format!("orders?{query}")).await)
            .await;
    }
    time_once("block", async { api.run(&["buyer", "block", "b4711"]).await.ok() }).await;
    time_once(&format!("erase, from {SALES} sales"), async {
        api.run(&["buyer", "erase", "b4711"]).await.ok()
    })
    .await;
    api.admin_post("sales/s0/close", json!({})).await.is(200);
    stack.execute("UPDATE seckill.variants SET unpaid = 0").await;
    time_once(&format!("delete a sale of {ORDERS_PER_SALE} orders"), async {
        api.run(&["sale", "delete", "s0"]).await.ok()
    })
    .await;
}

pub async fn many_sales() {
    for rows in [10_000, 100_000] {
        let shop = Shop::start(&[]).await;
        let Shop { api, stack } = &shop;
        let file = stack.folder.path().join("sales.csv");
        let lines: String = (0..rows)
            .map(|n| format!("sale-{n},Sale number {n},\"19,99\",EUR,100,1.03.2027 9:00 UTC\n"))
            .collect();
        std::fs::write(&file, format!("slug,title,price,currency,stock,opens at\n{lines}"))
            .unwrap();
        time_once(&format!("import {rows} sales"), async {
            api.run(&["sale", "import", file.to_str().unwrap()]).await.ok()
        })
        .await;
        println!(
            "  the service at its highest: {:.0} MB",
            megabytes(api.daemon.pid().unwrap(), "VmHWM").unwrap()
        );
        pause(3000).await;
        for path in [
            "sales?limit=50",
            "sales?limit=50&search=number+9999",
            "orders?buyer=ann",
            "orders?status=paid",
        ] {
            time(&format!("  {path}"), async || api.admin_get(path).await).await;
        }
        time_once("  erase", async { api.run(&["buyer", "erase", "ann"]).await.ok() }).await;
        time_once("  sale list", async { api.run(&["sale", "list"]).await.ok() }).await;
        if rows <= 10_000 {
            time_once("  audit", async { api.run(&["audit"]).await.ok() }).await;
        }
        let before = shop.cpu();
        pause(5000).await;
        println!(
            "  idle: {:.1}% of a core",
            (shop.cpu().iter().sum::<f64>() - before.iter().sum::<f64>()) / 5e4
        );
    }
}
