//! Long jobs, each beside a lone buyer whose slowest purchase shows any stall.

use std::process::Stdio;
use std::time::{Duration, Instant};

use harness::{eventually, pause};
use serde_json::Value;

use crate::shop::{PLENTY, Shop, megabytes};

async fn beside_a_buyer(shop: &Shop, slug: &str, name: &str, job: impl Future<Output = ()>) {
    let (began, mut slowest) = (Instant::now(), Duration::ZERO);
    let buying = async {
        for n in 0.. {
            let sent = Instant::now();
            shop.api.buy(slug, &format!("{name} {n}")).await.is(202);
            slowest = slowest.max(sent.elapsed());
            pause(5).await;
        }
    };
    tokio::select! { () = job => {}, () = buying => {} }
    println!("{name}: {:.2?}; the slowest purchase meanwhile took {slowest:.0?}", began.elapsed());
}

pub async fn run() {
    let shop = Shop::start(&[]).await;
    let Shop { api, stack } = &shop;
    api.create("other", PLENTY, Value::Null).await;

    for (slug, orders) in [("tenth", 100_000), ("million", 1_000_000)] {
        shop.fill(slug, orders).await;
        beside_a_buyer(&shop, slug, &format!("audit {orders}"), async {
            drop(api.run(&["audit", slug]).await.ok())
        })
        .await;

        let (mut export, mut highest) =
            (api.command(&["orders", "export", slug]).stdout(Stdio::null()).spawn().unwrap(), 0.0);
        let exporting = eventually("the export", async || {
            highest = megabytes(export.id(), "VmHWM").unwrap_or(highest);
            export.try_wait().unwrap().inspect(|status| assert!(status.success())).is_some()
        });
        beside_a_buyer(&shop, "other", &format!("export {orders}"), exporting).await;
        let service = megabytes(api.daemon.pid().unwrap(), "VmHWM").unwrap();
        println!(
            "  memory at its highest: the command {highest:.0} MB, the service {service:.0} MB"
        );

        stack.ask_redis(&["UNLINK", &stack.key(slug, "state").await]).await;
        beside_a_buyer(&shop, "other", &format!("rebuild {orders}"), async {
            drop(api.buy_until_answered(slug, "next").await.is(202))
        })
        .await;
    }

    let (sale, due) = (stack.sale_id("tenth").await, chrono::Utc::now() + Duration::from_secs(5));
    stack
        .execute(&format!(
            "UPDATE seckill.orders SET pay_by = '{due}' WHERE sale = {sale} AND buyer LIKE 'b%'"
        ))
        .await;
    tokio::time::sleep((due - chrono::Utc::now()).to_std().unwrap()).await;
    let available =
        async || api.get("/api/sales/tenth/status").await.json["available"].as_i64().unwrap();
    let late = format!(
        "SELECT count(*) FROM seckill.sale_totals WHERE id = {sale} AND (unpaid[1] > 5000 OR delivered < last_change)"
    );
    let before = available().await;
    beside_a_buyer(
        &shop,
        "tenth",
        "expire 100000",
        eventually("the expiry", async || stack.number(&late).await == 0),
    )
    .await;
    pause(200).await;
    println!("  units back on sale, less those bought meanwhile: {}", available().await - before);
}
