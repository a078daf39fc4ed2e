//! Which level each Redis gets, and what holds at the level `postgres`.

use harness::{Instance, Stack, crowd, eventually, until_answered};
use local_servers::{Proxy, RedisServer, Topology};
use serde_json::json;

use crate::{DEFAULTS, NO_WRITER, WRITER, shop};

const NO_LOG: &str = "appendonly no";

async fn waits_for_postgres(api: &Instance, expected: bool) {
    let level = async || api.metric("seckill_durability_postgres").await;
    eventually("the level to change", async || (level().await > 0.0) == expected).await;
}

async fn shop_without_log(stock: i64, settings: &[(&str, &str)]) -> (Stack, Instance) {
    let mut stack = crate::stack().await;
    stack.reconfigure_redis(NO_LOG).await;
    let api = stack.serve(settings).await;
    api.create("s", stock, DEFAULTS).await;
    (stack, api)
}

#[tokio::test]
async fn the_level_follows_the_settings_and_a_named_level_is_kept_or_refused() {
    let (stack, auto) = shop(100, DEFAULTS, &[]).await;
    let named = stack.serve(&[("DURABILITY", "disk")]).await;
    assert!(auto.run(&["doctor"]).await.ok().contains("durability: disk, because"));
    for (breaks, mends, advice) in [
        ("CONFIG SET appendfsync everysec", "CONFIG SET appendfsync always", "appendfsync always"),
        (
            "CONFIG SET maxmemory-policy allkeys-lru",
            "CONFIG SET maxmemory-policy volatile-lru",
            "noeviction",
        ),
        (
            "CONFIG SET no-appendfsync-on-rewrite yes",
            "CONFIG SET no-appendfsync-on-rewrite no",
            "on-rewrite no",
        ),
        ("CONFIG SET appendonly no", "CONFIG SET appendonly yes", "CONFIG SET appendonly yes"),
        ("ACL SETUSER seckill -config", "ACL SETUSER seckill +config|get", "SECKILL_ASSUME_FSYNC"),
        ("ACL SETUSER seckill -acl", "ACL SETUSER seckill +acl|dryrun", "+acl|dryrun"),
        ("ACL SETUSER default -xdel", "ACL SETUSER default +xdel", "ACL SETUSER default"),
    ] {
        stack.ask_redis(&breaks.split(' ').collect::<Vec<_>>()).await;
        waits_for_postgres(&auto, true).await;
        let order = auto.buy_until_answered("s", breaks).await.is(202);
        assert!(order.field("status") == "unpaid" && order.json["pay_by"].is_string());
        assert!(stack.rows("s").await.iter().any(|row| row.id == order.field("id")));
        assert!(auto.run(&["doctor"]).await.ok().contains(advice));

        assert!(
            stack
                .instance(&[("DURABILITY", "disk")])
                .try_start()
                .await
                .unwrap_err()
                .contains(advice)
        );
        named.run(&["doctor"]).await.fails_with(advice);
        eventually("selling to stop", async || named.get("/readyz").await.status == 503).await;
        named.buy("s", mends).await.refused(503, "unavailable");

        stack.ask_redis(&mends.split(' ').collect::<Vec<_>>()).await;
        waits_for_postgres(&auto, false).await;
        assert_eq!(named.buy_until_answered("s", mends).await.is(202).field("status"), "queued");
    }
    assert!(auto.daemon.log().contains(r#""durability":"postgres","reason":"it keeps no log"#));

    stack.ask_redis(&["ACL", "SETUSER", "seckill", "-config", "-acl"]).await;
    waits_for_postgres(&stack.serve(&[("ASSUME_FSYNC", "true")]).await, false).await;
    let experiment = stack.serve(&[("DURABILITY", "none")]).await;
    assert_eq!(experiment.buy("s", "experiment").await.is(202).field("status"), "queued");
    experiment.run(&["doctor"]).await.fails_with("durability: none");
}

#[tokio::test]
async fn a_setting_that_redis_does_not_show_is_unknown() {
    let stack = crate::stack().await;
    let node = stack.stores().await.redis.primaries().remove(0);
    assert!(node.config(&["appendfsync"]).await.unwrap().is_some());
    assert!(node.config(&["not-shown"]).await.unwrap().is_none());
}

/// Redis replays its log with that user's rights.
#[tokio::test]
async fn turning_the_default_user_off_loses_no_order() {
    for (default_user, is_trusted) in [("off", false), ("off ~* &* +@all", true)] {
        let mut stack = crate::stack().await;
        let file = stack.server().folder.join("users.acl");
        let service_user =
            std::fs::read_to_string(&file).unwrap().lines().nth(1).unwrap().to_owned();
        std::fs::write(&file, format!("user default {default_user}\n{service_user}\n")).unwrap();
        let url = stack.redis.url();
        let restart = async |server: &mut RedisServer| {
            server.daemon.kill();
            let answers = async || {
                redis::Client::open(&*url).unwrap().get_multiplexed_async_connection().await.is_ok()
            };
            server.daemon.start(answers).await.unwrap();
        };
        restart(stack.server()).await;
        let api = stack.serve(&[NO_WRITER]).await;
        api.create("s", 100, DEFAULTS).await;
        let answers = crowd(20, 20, async |n| api.buy("s", &format!("b{n}")).await.status).await;
        assert_eq!(answers, [if is_trusted { 202 } else { 503 }; 20]);

        restart(stack.server()).await;
        let _writer = stack.serve(&[WRITER]).await;
        if !is_trusted {
            crowd(20, 20, async |n| api.buy_until_answered("s", &format!("b{n}")).await.is(202))
                .await;
        }
        assert_eq!(stack.written("s", 20).await.len(), 20);
    }
}

#[tokio::test]
async fn the_advice_for_a_redis_with_only_snapshots_keeps_its_other_data() {
    let (mut stack, api) = shop_without_log(5, &[]).await;
    stack.ask_redis(&["SET", "the-shops-own", "kept"]).await;
    stack.ask_redis(&["SAVE"]).await;
    assert!(api.run(&["doctor"]).await.ok().contains("CONFIG SET appendonly yes; wait until"));
    // The first rewrite lasts until this is undone, and the log is not trusted meanwhile.
    stack.ask_redis(&["CONFIG", "SET", "rdb-key-save-delay", "100000000"]).await;
    stack.ask_redis(&["CONFIG", "SET", "appendonly", "yes"]).await;
    eventually("it to be seen", async || api.daemon.log().contains("which may be its first")).await;
    waits_for_postgres(&api, true).await;
    for (name, value) in [("rdb-key-save-delay", "0"), ("appendonly", "no"), ("appendonly", "yes")]
    {
        stack.ask_redis(&["CONFIG", "SET", name, value]).await;
    }
    waits_for_postgres(&api, false).await;
    stack.ask_redis(&["CONFIG", "REWRITE"]).await;
    stack.server().daemon.kill();
    stack.server().restart().await.unwrap();
    assert_eq!(stack.server().says(&["GET", "the-shops-own"]).await, "kept");
}

#[tokio::test]
async fn without_postgres_winners_hear_503_and_everyone_else_their_answer() {
    let (mut stack, api) = shop_without_log(2, &[]).await;
    let first = api.buy("s", "a").await.id();
    api.settle("s", &first, "pay", "p").await.is(200);
    assert_eq!(api.buy("s", "a").await.is(202).field("status"), "paid");
    stack.postgres.crash();
    api.buy("s", "b").await.refused(503, "unavailable");
    api.buy("s", "b").await.refused(503, "unavailable");
    api.buy("s", "c").await.refused(409, "sold_out");
    eventually("readiness to fail", async || api.get("/readyz").await.status == 503).await;
    stack.postgres.restart().await.unwrap();
    assert_eq!(api.buy_until_answered("s", "b").await.is(202).field("status"), "unpaid");
    assert_eq!(stack.rows("s").await.len(), 2);
}

#[tokio::test]
async fn refusals_pages_and_confirmations_cause_no_statement() {
    let (stack, api) = shop_without_log(50, &[NO_WRITER]).await;
    let _writer = stack.serve(&[WRITER]).await;
    api.get("/sales/s").await.is(200);
    stack.execute("ALTER SYSTEM SET log_line_prefix = '[%a] '").await;
    stack.execute("ALTER SYSTEM SET log_statement = 'all'").await;
    stack.execute("SELECT pg_reload_conf()").await;
    let statements =
        |role: &str| stack.postgres.daemon.log().matches(&format!("[seckill {role}] LOG")).count();
    eventually("the log", async || statements("writer") > 0).await;

    // A buyer looks for their row only if the announcement is late, as on a crowded machine.
    crowd(50, 5, async |n| api.buy_until_answered("s", &format!("winner{n}")).await.is(202)).await;
    let looks = statements("orders");
    assert!(looks < 25, "{looks} look-ups for 50 winners");
    crowd(500, 20, async |n| {
        api.buy("s", &format!("b{n}")).await.refused(409, "sold_out");
        api.get("/sales/s").await.is(200);
        api.get("/api/sales/s/status").await.is(200);
    })
    .await;
    assert_eq!((statements("orders"), statements("page")), (looks, 0));
    api.buy("s", "winner0").await.is(202);
    assert!(statements("orders") > looks, "a replay is confirmed by its row");
}

#[tokio::test]
async fn an_order_that_was_never_promised_is_dropped_and_its_key_stays_usable() {
    let (stack, api) = shop_without_log(1, &[]).await;
    let first = api.buy("s", "a").await.id();
    let other_writer = stack.lock_cursor("s").await;
    stack.ask_redis(&["HSET", &stack.key("s", "state").await, "held:0", "0"]).await;
    api.buy("s", "b").await.refused(503, "unavailable");
    other_writer.rollback().await.unwrap();

    api.buy_until_answered("s", "b").await.refused(409, "sold_out");
    assert_eq!(stack.rows("s").await.len(), 1);
    until_answered(async || api.cancel("s", "a", &first).await).await.is(200);
    assert_eq!(api.buy("s", "b").await.is(202).field("status"), "unpaid");
}

#[tokio::test]
async fn a_redis_that_comes_back_older_refuses_no_winner() {
    let (mut stack, api) = shop_without_log(1, &[NO_WRITER]).await;
    let mut writer = stack.serve(&[WRITER]).await;
    api.admin_post("sales/s/pause", json!({})).await.is(200);
    stack.ask_redis(&["SAVE"]).await;
    api.admin_post("sales/s/resume", json!({})).await.is(200);
    let id = api.buy("s", "a").await.id();
    writer.daemon.kill();
    stack.server().daemon.kill();
    stack.server().restart().await.unwrap();
    api.reaches("s", "paused", 1).await;
    api.buy("s", "a").await.refused(503, "unavailable");
    writer.start().await;
    assert_eq!(api.buy_until_answered("s", "a").await.id(), id);
}

#[tokio::test]
async fn an_address_that_moves_to_a_new_primary_is_followed() {
    let stack = crate::stack().await;
    let old = &stack.redis.servers[0];
    let settings = format!("replicaof 127.0.0.1 {}", old.port);
    let new =
        RedisServer::start(&stack.folder.path().join("new"), stack.redis.password(), &settings)
            .await
            .unwrap();
    let address = Proxy::to(old.port).await.unwrap();
    let api = stack.serve(&[("REDIS_URL", &stack.redis.url_at(address.port))]).await;
    api.create("s", 5, DEFAULTS).await;
    waits_for_postgres(&api, true).await;
    let first = api.buy_until_answered("s", "a").await.id();

    new.ask::<()>(&["REPLICAOF", "NO", "ONE"]).await.unwrap();
    old.ask::<()>(&["REPLICAOF", "127.0.0.1", &new.port.to_string()]).await.unwrap();
    eventually("readiness to fail", async || api.get("/readyz").await.status == 503).await;
    address.point_at(new.port);
    api.buy_until_answered("s", "b").await.is(202);
    assert_eq!(api.buy("s", "a").await.id(), first);
    api.get("/readyz").await.is(200);
}

#[tokio::test]
async fn a_seed_that_has_left_its_cluster_is_passed_over() {
    let stack = crate::stack_of(Topology::Cluster).await;
    let folder = stack.folder.path().join("left");
    let left =
        RedisServer::start(&folder, stack.redis.password(), "cluster-enabled yes").await.unwrap();
    // The true seed answers last.
    let slow = Proxy::to(stack.redis.servers[0].port).await.unwrap();
    slow.set(local_servers::Flow::Slow(std::time::Duration::from_millis(50)));
    let url = format!(
        "redis+cluster://seckill:{}@{},127.0.0.1:{}",
        stack.redis.password(),
        left.address(),
        slow.port
    );
    let api = stack.serve(&[("REDIS_URL", &url)]).await;
    api.create("s", 100, DEFAULTS).await;
    crowd(50, 1, async |n| api.buy("s", &format!("b{n}")).await.is(202)).await;
}

#[tokio::test]
async fn a_url_that_lists_only_some_sentinels_is_not_trusted() {
    let stack = crate::stack_of(Topology::Sentinel).await;
    let others: String =
        stack.redis.sentinels[1..].iter().map(|one| format!(",{}", one.address())).collect();
    let api = stack.serve(&[("REDIS_URL", &stack.redis.url().replace(&others, ""))]).await;
    api.create("s", 1, DEFAULTS).await;
    assert_eq!(api.buy("s", "a").await.is(202).field("status"), "unpaid");
    assert!(api.run(&["doctor"]).await.ok().contains("list all 3 Sentinels"));
}
