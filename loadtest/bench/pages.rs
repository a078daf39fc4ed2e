use std::time::Instant;

use harness::{Edge, eventually};
use serde_json::{Value, json};

use crate::shop::{Shop, megabytes};
use crate::wrk::{LOAD, Load, Requests};

pub async fn run() {
    let shop = Shop::start(&[]).await;
    let (api, other, edge) = (&shop.api, shop.stack.serve(&[]).await, Edge::start(&shop.api).await);
    api.create("s", 1, Value::Null).await;

    let rush = Load { seconds: 10, ..LOAD }.send(&edge.api.url, &Requests::reads("/sales/s")).await;
    println!(
        "behind the edge: {} requests in 10 s, {} at the origin",
        rush.succeeded,
        api.metric("cache_reads_total").await
    );

    for round in 0..2 {
        let unknown = (0..100_000)
            .map(|n| format!("GET /sales/unknown-{round}-{n} HTTP/1.1\r\nHost: shop\r\n\r\n"));
        let before = api.metric(r#"level="postgres""#).await;
        let refused = LOAD.send(&api.url, &Requests::new(unknown)).await.refused;
        let (reads, memory) = (
            api.metric(r#"level="postgres""#).await - before,
            megabytes(api.daemon.pid().unwrap(), "VmRSS").unwrap(),
        );
        println!(
            "{refused} requests for unknown sales: {reads} reads of Postgres; {memory:.0} MB afterwards"
        );
    }

    other.get("/sales/s").await;
    let began = Instant::now();
    api.edit("s", json!({ "title": "Edited" })).await.is(200);
    eventually("the edit", async || other.get("/sales/s").await.text.contains("Edited")).await;
    println!("an edit shows on another instance after {:.0?}", began.elapsed());

    edge.api.reaches("s", "open", 1).await;
    let (id, began) = (api.buy("s", "a").await.id(), Instant::now());
    edge.api.reaches("s", "all_held", 0).await;
    println!("the edge's status shows the last unit gone after {:.2?}", began.elapsed());
    let began = Instant::now();
    shop.stack
        .execute(&format!("UPDATE seckill.orders SET pay_by = now() WHERE id = '{id}'"))
        .await;
    other.reaches("s", "open", 1).await;
    println!("an expired unit is on sale on another instance after {:.0?}", began.elapsed());
}
