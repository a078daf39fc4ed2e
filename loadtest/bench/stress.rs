use std::net::Ipv4Addr;
use std::time::Instant;

use harness::{Instance, eventually, pause};
use local_servers::{Host, Signal};
use serde_json::Value;

use crate::shop::{PLENTY, Shop, binary, megabytes};
use crate::wrk::{LOAD, Load, Requests, purchase};

pub async fn overload() {
    let mut shop = Shop::start(&[]).await;
    for connections in [256, 1000, 5000, 12_000] {
        shop.rush(
            &format!("{connections} connections"),
            Load { connections, seconds: 8, ..LOAD },
            "",
        )
        .await;
        println!(
            "  the service's memory at its highest: {:.0} MB",
            megabytes(shop.api.daemon.pid().unwrap(), "VmHWM").unwrap()
        );
    }
    shop.api.create("s", PLENTY, Value::Null).await;
    let buyers = Requests::purchases("s", "");
    shop.stack.server().daemon.signal(Signal::STOP);
    eventually("the breaker", async || {
        shop.api.metric(r#"breaker_open{store="redis""#).await > 0.0
    })
    .await;
    LOAD.connections(4).send(&shop.api.url, &buyers).await.print("Redis frozen, breaker open");
}

pub async fn memory() {
    let shop = Shop::start(&[("TRUSTED_PROXIES", "127.0.0.1"), ("LIMIT_PER_ADDRESS", "")]).await;
    shop.api.create("s", PLENTY, Value::Null).await;
    let used = async || {
        redis_client::Info::parse(&shop.stack.redis.servers[0].says(&["INFO", "memory"]).await)
            .number("used_memory")
    };
    let buyer = |n: u32| {
        purchase(
            "s",
            &harness::token(&format!("buyer-{n}")),
            1,
            &format!("X-Forwarded-For: {}\r\n", Ipv4Addr::from(n + (10 << 24))),
        )
    };
    let (buyers, before) = (Requests::new((0..1_000_000).map(buyer)), used().await);
    Load { seconds: 40, ..LOAD }.send(&shop.api.url, &buyers).await;
    pause(1000).await;
    let orders = shop.stack.number("SELECT count(*) FROM seckill.orders").await;
    let highest = megabytes(shop.api.daemon.pid().unwrap(), "VmHWM").unwrap();
    println!(
        "{orders} distinct buyers and addresses: the service at its highest {highest:.0} MB; Redis {:.0} bytes an order",
        (used().await - before) / orders as f64
    );
}

pub async fn start() {
    let home = tempfile::TempDir::new().unwrap();
    for which in ["first", "second"] {
        let (mut up, began) =
            (Instance::new(&binary(), home.path(), &Host::default(), "up", &[]), Instant::now());
        up.start().await;
        println!("seckill up, {which} start: ready in {:.2?}", began.elapsed());
    }
}
