use std::time::Duration;

use harness::{ADMIN_TOKEN, Provider, Signer, crowd};
use jsonwebtoken::Algorithm;
use local_servers::{Flow, Proxy, Topology};
use serde_json::{Value, json};

use crate::shop::{PLENTY, Shop, stack};
use crate::wrk::{BUYERS, LOAD, Load, Requests, purchase, request, tokens};

pub async fn purchases() {
    let shop = Shop::start(&[]).await;
    let peak = shop.rush("one hot sale", LOAD, "").await.rate();
    let pause_milliseconds = Some((f64::from(LOAD.connections) * 2e3 / peak) as u32 - 2);
    shop.rush("half of the peak", Load { pause_milliseconds, ..LOAD }, "").await;
    crowd(1000, 8, async |n| shop.api.create(&format!("s{n}"), PLENTY, Value::Null).await).await;
    shop.rush("one hot sale among 1000 idle", LOAD, "").await;
    let spread = |hot: usize| {
        let slug = move |n: usize| format!("s{}", if n % 10 < hot { 0 } else { n / 10 % 1000 });
        Requests::new(
            tokens().iter().enumerate().map(move |(n, token)| purchase(&slug(n), token, 1, "")),
        )
    };
    shop.sell("nine in ten on one sale, the rest on 1000", LOAD, &spread(9)).await;
    drop(shop);

    let shop = Shop::start(&[]).await;
    crowd(1000, 8, async |n| shop.api.create(&format!("s{n}"), PLENTY, Value::Null).await).await;
    let evenly = Requests::new(
        tokens()
            .iter()
            .enumerate()
            .map(|(n, token)| purchase(&format!("s{}", n % 1000), token, 1, "")),
    );
    shop.sell("evenly over 1000 sales", LOAD, &evenly).await;
    drop(shop);

    let shop = Shop::start(&[]).await;
    let receiver = format!("http://127.0.0.1:{}", local_servers::free_port());
    shop.api.admin_post("webhooks", json!({ "url": receiver })).await.is(201);
    shop.rush("a webhook whose receiver is down", LOAD, "").await;
    drop(shop);

    let signer = Signer::new("1", Algorithm::RS256);
    let provider = Provider::start(json!([signer.public()])).await;
    let shop = Shop::start(&provider.settings()).await;
    shop.api.create("s", PLENTY, json!({ "per_buyer_limit": 100 })).await;
    // Signing is slow, so buyers come again. No verdict on a token is remembered.
    let signed: Vec<_> =
        (0..20_000).map(|n| signer.sign(&format!("buyer-{n}"), "idp", "drops")).collect();
    shop.sell(
        "RS256",
        LOAD,
        &Requests::new((0..BUYERS).map(|n| purchase("s", &signed[n % signed.len()], n, ""))),
    )
    .await;
    drop(shop);

    let stack = stack(Topology::Standalone).await;
    let proxy = Proxy::to(stack.redis.servers[0].port).await.unwrap();
    let url = stack.redis.url_at(proxy.port);
    let shop = Shop::on(stack, &[("REDIS_URL", &url)]).await;
    for (milliseconds, connections) in [(1, 256), (10, 256), (10, 2000)] {
        proxy.set(Flow::Slow(Duration::from_millis(milliseconds)));
        shop.rush(
            &format!("{milliseconds} ms to Redis, {connections} connections"),
            LOAD.connections(connections),
            "",
        )
        .await;
    }
}

/// Buyers are spread evenly over the variants. The sales take turns.
pub async fn variants() {
    let (shop, counts) = (Shop::start(&[]).await, [0, 12, 500]);
    let mut shares: [Vec<f64>; 3] = Default::default();
    for round in 0..5 {
        let mut without = None;
        for (count, shares) in counts.into_iter().zip(&mut shares) {
            let slug = format!("of-{count}-{round}");
            let variants: Vec<_> =
                (0..count).map(|id| json!({ "id": format!("{id}"), "stock": 1_000_000 })).collect();
            shop.api
                .create(&slug, PLENTY, json!({ "variants": (count > 0).then_some(variants) }))
                .await;
            let purchase = |(n, token): (usize, &String)| {
                let body = json!({ "quantity": 1, "variant": n.checked_rem(count).map(|id| id.to_string()) });
                request(
                    &format!("POST /api/sales/{slug}/orders"),
                    token,
                    "Idempotency-Key: 1\r\n",
                    &body.to_string(),
                )
            };
            let rate = shop
                .sell(&slug, LOAD, &Requests::new(tokens().iter().enumerate().map(purchase)))
                .await
                .rate();
            shares.push(rate / *without.get_or_insert(rate));
        }
    }
    for (count, mut shares) in counts.into_iter().zip(shares).skip(1) {
        shares.sort_by(f64::total_cmp);
        println!(
            "{count} variants: {:.2} of the rate without (rounds {:.2} to {:.2})",
            shares[2], shares[0], shares[4]
        );
    }
}

/// A Redis that syncs its log, and one with no log, whose buyers wait for Postgres.
pub async fn durability() {
    let mut without_log = stack(Topology::Standalone).await;
    without_log.reconfigure_redis("appendonly no").await;
    let shops = [("disk", Shop::start(&[]).await), ("postgres", Shop::on(without_log, &[]).await)];
    for connections in [1, 256, 1500] {
        for round in 0..3 {
            for (level, shop) in &shops {
                shop.rush(
                    &format!("{level} {connections} {round}"),
                    LOAD.connections(connections),
                    "",
                )
                .await;
            }
        }
    }
}

pub async fn other_routes() {
    let shop = Shop::start(&[]).await;
    shop.fill("s", 300_000).await;
    let rows = shop.stack.rows("s").await;
    let token = |buyer: &str| &tokens()[buyer[1..].parse::<usize>().unwrap()];
    let own = |method: &str, rows: &[harness::Row], path: fn(&str) -> String| {
        Requests::new(rows.iter().map(|row| {
            request(
                &format!("{method} /api/sales/s/orders{}", path(&row.id)),
                token(&row.buyer),
                "",
                "",
            )
        }))
    };
    let (url, (to_cancel, to_pay)) = (&shop.api.url, rows.split_at(rows.len() / 2));
    LOAD.send(url, &Requests::reads("/api/sales/s/status")).await.print("status");
    LOAD.send(url, &own("GET", &rows, |id| format!("/{id}"))).await.print("poll an order");
    LOAD.send(url, &own("GET", &rows, |_| String::new())).await.print("list own orders");
    LOAD.send(url, &own("POST", to_cancel, |id| format!("/{id}/cancel"))).await.print("cancel");
    let pay = |row: &harness::Row| {
        request(
            &format!("POST /admin/sales/s/orders/{}/pay", row.id),
            ADMIN_TOKEN,
            "",
            r#"{"reference":"p"}"#,
        )
    };
    LOAD.send(&shop.api.admin_url, &Requests::new(to_pay.iter().map(pay))).await.print("pay");
    shop.api.books("s").await;
}

pub async fn replicas() {
    for round in 0..3 {
        for topology in [Topology::Standalone, Topology::Sentinel, Topology::Cluster] {
            let shop = Shop::on(stack(topology).await, &[]).await;
            shop.rush(&format!("{topology}, round {round}"), LOAD, "").await;
        }
    }
}

pub async fn big_table() {
    let shop = Shop::start(&[]).await;
    shop.rush("an empty table", LOAD, "").await;
    let ten_million = "
        INSERT INTO seckill.orders (sale, id, placed_at, quantity, status, buyer)
        SELECT n / 100000, gen_random_uuid(), now(), 1, 'paid', 'buyer-' || n FROM generate_series(1, 10000000) n";
    for sql in [ten_million, "VACUUM ANALYZE", "CHECKPOINT"] {
        shop.stack.execute(sql).await;
    }
    shop.rush("ten million orders", LOAD, "").await;
}
