use std::time::Duration;

use detail_page::cache::{Attempt, Locks, SharedCache};
use harness::{Answer, Api, Edge, crowd, eventually, pause};
use local_servers::{Flow, Proxy};
use reqwest::Method;
use serde_json::json;

use crate::{DEFAULTS, in_seconds, shop};

const POSTGRES_READS: &str = r#"cache_reads_total{level="postgres"}"#;

async fn shows(api: &Api, path: &str, text: &str) {
    eventually(&format!("{path} to show {text}"), async || api.get(path).await.text.contains(text))
        .await;
}

#[tokio::test]
async fn a_page_is_the_same_everywhere_and_keeps_text_as_text() {
    let (stack, one) = shop(
        5,
        json!({ "title": "<script>x</script>", "image_url": "https://img.example/\"onload=\"x" }),
        &[],
    )
    .await;
    let other = stack.serve(&[]).await;
    for (path, encoding) in [
        ("/", ""),
        ("/sales/s", ""),
        ("/sales/s", "gzip"),
        ("/sales/s", "br"),
        ("/api/sales/s", ""),
    ] {
        let get = |api: &Api| {
            api.request(Method::GET, path).header("accept-encoding", format!("{encoding},deflate"))
        };
        let (here, there) = (Answer::to(get(&one)).await.is(200), Answer::to(get(&other)).await);
        assert_eq!((&here.text, here.header("etag")), (&there.text, there.header("etag")));
        assert_eq!((here.header("content-encoding"), here.header("set-cookie")), (encoding, ""));
        assert!(
            Answer::to(get(&other).header("if-none-match", here.header("etag")))
                .await
                .is(304)
                .text
                .is_empty()
        );
    }
    let page = one.get("/sales/s").await;
    assert!(
        page.text.contains("&lt;script&gt;x")
            && !page.text.contains("<script>x")
            && !page.text.contains("/\"onload")
    );
    assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
    assert_eq!((page.header("cache-tag"), page.header("surrogate-key")), ("sale-s", "sale-s"));
}

#[tokio::test]
async fn a_cold_crowd_causes_one_read_and_unknown_sales_almost_none() {
    let (stack, one) = shop(5, DEFAULTS, &[]).await;
    let both = [one, stack.serve(&[]).await];
    let reads =
        async || both[0].metric(POSTGRES_READS).await + both[1].metric(POSTGRES_READS).await;
    crowd(1000, 400, async |n| both[n % 2].get("/sales/s").await.is(200)).await;
    assert_eq!(reads().await, 1.0);
    crowd(20_000, 50, async |n| {
        drop(both[n % 2].get(&format!("/sales/unknown-{n}")).await.is(404))
    })
    .await;
    assert!(reads().await < 20.0);
    assert_eq!(stack.redis.servers[0].ask::<u32>(&["DBSIZE"]).await.unwrap(), 4);

    both[0].create("unknown-1", 1, json!({ "opens_at": in_seconds(50) })).await;
    let warmed =
        async || stack.redis.servers[0].ask(&["EXISTS", "seckill:page:unknown-1"]).await.unwrap();
    eventually("the page to be warmed before anyone asks", warmed).await;
    shows(&both[1], "/sales/unknown-1", "Buy now").await;
}

#[tokio::test]
async fn edits_reach_every_instance_even_by_sql_or_unannounced() {
    let (stack, one) = shop(5, DEFAULTS, &[]).await;
    let other = stack.serve(&[]).await;
    shows(&other, "/sales/s", ">s</h1>").await;
    shows(&other, "/", ">s</h2>").await;
    one.edit("s", json!({ "title": "By the API" })).await.is(200);
    shows(&other, "/sales/s", "By the API").await;
    stack.execute("UPDATE seckill.sales SET title = 'By hand', stock = 9").await;
    shows(&other, "/", "By hand").await;
    shows(&one, "/sales/s", "By hand").await;
    other.reaches("s", "open", 9).await;
    stack.execute("BEGIN; SET LOCAL session_replication_role = replica; UPDATE seckill.sales SET title = 'In silence', version = version + 1; COMMIT").await;
    shows(&other, "/api/sales/s", "In silence").await;

    let stores = stack.stores().await;
    let (shared, current) = (
        SharedCache::new(stores.redis),
        stores.database.connection().await.unwrap().sale("s").await.unwrap().unwrap(),
    );
    shared
        .put(&domain::Sale {
            fields: domain::SaleFields {
                title: "From a slow reader".into(),
                ..current.fields.clone()
            },
            version: current.version - 1,
            ..current
        })
        .await;
    assert_eq!(shared.get("s").await.unwrap().fields.title, "In silence");
}

#[tokio::test]
async fn a_page_that_was_served_outlives_both_stores() {
    let (mut stack, api) = shop(5, DEFAULTS, &[]).await;
    let before = [api.get("/sales/s").await.text, api.get("/").await.text];
    api.create("cold", 1, DEFAULTS).await;
    stack.server().daemon.kill();
    stack.postgres.crash();
    pause(300).await;
    assert_eq!([api.get("/sales/s").await.is(200).text, api.get("/").await.is(200).text], before);
    api.get("/sales/cold").await.refused(503, "unavailable");
    api.get("/api/sales/s/status").await.refused(503, "unavailable");
}

#[tokio::test]
async fn a_redlock_is_renewed_survives_a_minority_and_frees_only_its_own() {
    let stack = crate::stack().await;
    let (mut nodes, mut servers, mut proxies) = (Vec::new(), Vec::new(), Vec::new());
    for number in 0..3 {
        let set = local_servers::RedisSet::start(
            &stack.folder.path().join(number.to_string()),
            local_servers::Topology::Standalone,
        )
        .await
        .unwrap();
        let proxy = Proxy::to(set.servers[0].port).await.unwrap();
        nodes.push(
            redis_client::Redis::connect(
                set.url_at(proxy.port).parse().unwrap(),
                redis_client::Policy::CACHE,
            )
            .await,
        );
        servers.push(set);
        proxies.push(proxy);
    }
    let locks = Locks::new(nodes).with_lease(Duration::from_millis(900));
    proxies[0].set(Flow::Frozen);
    let Attempt::Held(lock) = locks.try_acquire("x").await else {
        panic!("two of three nodes are a majority")
    };
    pause(1500).await;
    assert!(matches!(locks.try_acquire("x").await, Attempt::Taken));

    let [ours, theirs] = [1, 2].map(|number| &servers[number].servers[0]);
    theirs.ask::<()>(&["SET", "seckill:lock:x", "another holder"]).await.unwrap();
    drop(lock);
    eventually("our lock to go", async || {
        !ours.ask::<bool>(&["EXISTS", "seckill:lock:x"]).await.unwrap()
    })
    .await;
    assert_eq!(theirs.says(&["GET", "seckill:lock:x"]).await, "another holder");
    proxies[1].set(Flow::Frozen);
    assert!(matches!(locks.try_acquire("y").await, Attempt::Unreachable));
}

#[tokio::test]
async fn the_edge_absorbs_a_rush_and_keeps_nothing_private() {
    let (_stack, mut origin) = shop(1, DEFAULTS, &[]).await;
    let edge = Edge::start(&origin).await;
    let edge = &edge.api;
    crowd(10_000, 100, async |n| drop(edge.get(&format!("/sales/s?visit={n}")).await.is(200)))
        .await;
    assert!(origin.metric("cache_reads_total").await < 10.0);

    edge.reaches("s", "open", 1).await;
    let path = format!("s/orders/{}", edge.buy("s", "a").await.id());
    edge.read("a", &path).await.is(200);
    edge.read("b", &path).await.is(404);
    edge.reaches("s", "all_held", 0).await;
    origin.daemon.kill();
    pause(6000).await;
    edge.get("/sales/s").await.is(200);
}
