use std::collections::HashMap;

use harness::{Answer, Instance, Ran, Stack, crowd, eventually, pause, until_answered};
use serde_json::{Value, json};

use crate::{NO_WRITER, WRITER, in_seconds, shop, sizes};

fn later() -> Value {
    json!({ "draw_at": in_seconds(3600) })
}

async fn drawn(api: &Instance) -> Value {
    let read = async || {
        Some(api.get("/api/sales/s/draw").await.json).filter(|draw| draw["seed"].is_string())
    };
    local_servers::until("the draw", read).await.unwrap()
}

/// The entries that have a place, by that place.
async fn by_place(api: &Instance) -> Vec<Value> {
    let mut orders = api.admin_get("sales/s/orders?limit=10000").await.is(200).json["items"]
        .as_array()
        .unwrap()
        .clone();
    orders.retain(|order| order["place"].is_number());
    orders.sort_by_key(|order| order["place"].as_i64());
    orders
}

/// Holds the orders' places against what a buyer can recompute, and returns those orders.
async fn verified(api: &Instance) -> Vec<Value> {
    drawn(api).await;
    let output = api.run(&["draw", "verify", &format!("{}/sales/s", api.url), "--json"]).await.ok();
    let (recomputed, orders): (Value, _) =
        (serde_json::from_str(&output).unwrap(), by_place(api).await);
    let stored: Value = orders
        .iter()
        .map(|one| json!({ "place": one["place"], "ticket": one["ticket"] }))
        .collect();
    assert!(recomputed["places"] == stored, "the stored places are not the recomputed ones");
    orders
}

#[tokio::test]
async fn anyone_can_recompute_a_draw_whose_seed_was_secret_until_then() {
    let mut sale = sizes(&[3, 4]);
    (sale["draw_at"], sale["per_buyer_limit"]) = (json!(in_seconds(3600)), 2.into());
    let (stack, api) = shop(0, sale, &[]).await;
    let enter = async |n: usize, key| {
        api.order_variant("s", &format!("b{n}"), Some(["0", "1"][n % 2]), 1 + n as i64 % 3 / 2, key)
            .await
    };
    let entries = crowd(30, 1, async |n| enter(n, "k").await.is(202)).await;
    assert!(
        entries
            .iter()
            .all(|one| one.field("status") == "waiting" && one.json.get("ahead").is_none())
    );
    enter(0, "second").await.refused(409, "limit_reached");
    assert_eq!(enter(0, "k").await.json, entries[0].json);
    for n in [0, 1] {
        api.cancel("s", &format!("b{n}"), entries[n].field("id")).await.is(200);
    }
    assert_eq!(enter(0, "again").await.is(202).field("ticket"), entries[0].field("ticket"));
    api.reaches("s", "entering", 7).await;
    stack.written("s", 31).await;
    let audit = api.admin_get("sales/s/audit").await.json;
    assert_eq!(
        (&audit["balanced"], &audit["variants"][0]["waiting"], &audit["waiting"]),
        (&json!(true), &json!(20), &json!(39))
    );
    api.edit("s", json!({ "draw_at": in_seconds(60) })).await.refused(409, "wrong_status");
    api.edit("s", json!({ "draw_at": null })).await.refused(409, "wrong_status");

    let seed: String =
        sqlx::query_scalar("SELECT seed FROM seckill.draws").fetch_one(&stack.sql).await.unwrap();
    let (before, page) =
        (api.get("/api/sales/s/draw").await.is(200), format!("{}/sales/s", api.url));
    for path in ["/sales/s", "/api/sales/s", "/api/sales/s/status", "/api/sales/s/draw"] {
        assert!(!api.get(path).await.is(200).text.contains(&seed));
    }
    for path in ["sales", "sales/s", "sales/s/audit", "sales/s/orders"] {
        assert!(!api.admin_get(path).await.is(200).text.contains(&seed));
    }
    api.get("/api/sales/s/draw/entries").await.refused(404, "not_found");
    api.run(&["draw", "verify", &page]).await.fails_with("has not been held");

    stack.end_entries("s").await;
    let late = api.wait("s", "late", Some("0"), 1, "k").await.is(202);
    api.order_variant("s", "hasty", Some("0"), 1, "k").await.refused(409, "sold_out");
    let (draw, orders) = (drawn(&api).await, verified(&api).await);
    assert_eq!(
        (&draw["seed"], &draw["seed_hash"], &draw["entries"]),
        (&json!(seed), &before.json["seed_hash"], &json!(29))
    );
    assert!(!api.daemon.log().contains(&seed));

    let (mut free, mut waiting) = (HashMap::from([("0", 3), ("1", 4)]), 0);
    for order in &orders {
        let (left, quantity) = (
            free.get_mut(order["variant"].as_str().unwrap()).unwrap(),
            order["quantity"].as_i64().unwrap(),
        );
        assert_eq!(order["status"], if quantity <= *left { "unpaid" } else { "waiting" });
        *left -= if quantity <= *left { quantity } else { 0 };
        waiting += i64::from(order["variant"] == "0" && order["status"] == "waiting");
    }
    stack.written("s", 32).await;
    let late = api.becomes("s", "late", late.field("id"), "waiting").await;
    assert!(late.get("ticket").is_none() && late["ahead"].as_i64().unwrap() >= waiting);

    let manual = include_str!("../../../../docs/draws.md")
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let mut shell = std::process::Command::new("bash");
    shell.current_dir(stack.folder.path()).env("no_proxy", "*").arg("-c");
    shell.arg(
        manual.replace(
            "https://drops.example.com/api/sales/boots",
            &format!("{}/api/sales/s", api.url),
        ),
    );
    let printed = Ran::of(shell).await.ok();
    let words: Vec<_> = printed.split_whitespace().collect();
    assert!(
        words.contains(&draw["seed_hash"].as_str().unwrap())
            && words.contains(&draw["entries_hash"].as_str().unwrap())
    );
    let tickets = words.iter().filter(|word| word.len() == 32);
    assert!(
        tickets
            .eq(&orders.iter().map(|order| order["ticket"].as_str().unwrap()).collect::<Vec<_>>()),
        "{printed}"
    );
}

#[tokio::test]
async fn verify_fails_when_anything_that_was_published_has_changed() {
    let (stack, api) = shop(1, later(), &[]).await;
    stack.fill("s", 0..5, 5).await;
    stack.end_entries("s").await;
    let (draw, file) = (drawn(&api).await, api.get("/api/sales/s/draw/entries").await.is(200));
    let unchanged = api
        .request(reqwest::Method::GET, "/api/sales/s/draw/entries")
        .header("if-none-match", file.header("etag"));
    Answer::to(unchanged).await.is(304);
    let (first, doubled) =
        (file.text.lines().next().unwrap(), format!("{}{}", &file.text[..36], file.text));
    let verify = async |changes: Value, file: &str, flags: &[&str]| {
        let (mut draw, file) = (draw.clone(), file.to_owned());
        draw.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let routes = axum::Router::new()
            .route("/api/sales/s/draw", axum::routing::get(async move || draw.to_string()))
            .route("/api/sales/s/draw/entries", axum::routing::get(async move || file));
        let url = format!("{}/api/sales/s/draw", harness::serve(routes).await);
        api.run(&[&["draw", "verify", &url], flags].concat()).await
    };
    assert!(
        verify(json!({}), &file.text, &["--ticket", &first[..32]])
            .await
            .ok()
            .contains(&first[..32])
    );
    verify(json!({}), &file.text, &["--ticket", "ab"]).await.fails_with("not among the 5");
    verify(json!({}), &file.text, &["--seed-hash", "ab"]).await.fails_with("that you noted");
    verify(json!({ "seed": "other" }), &file.text, &[]).await.fails_with("the seed does not have");
    verify(json!({}), &file.text[36..], &[]).await.fails_with("the file of entries does not have");
    verify(json!({ "entries": 4 }), &file.text, &[]).await.fails_with("not the published number");
    let twice = json!({ "entries": 6, "entries_hash": domain::draw::TextHash::of(&doubled) });
    verify(twice, &doubled, &[]).await.fails_with("twice");
}

/// Kills a writer whose draw has got as far as this lock.
async fn kill_writer_at(stack: &Stack, lock: &str) {
    let mut blocker = stack.sql.begin().await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(lock)).execute(&mut *blocker).await.unwrap();
    let mut writer = stack.serve(&[WRITER]).await;
    let blocked = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
    eventually(lock, async || stack.number(blocked).await > 0).await;
    writer.daemon.kill();
    blocker.rollback().await.unwrap();
    eventually("its session to end", async || stack.number(blocked).await == 0).await;
}

#[tokio::test]
async fn a_draw_happens_once_with_every_entry_through_kills_wipes_and_two_writers() {
    let (stack, api) = shop(1500, later(), &[NO_WRITER]).await;
    let (stores, sale) = (stack.stores().await, stack.sale_id("s").await);
    let drain = async || {
        while order_writer::write(&stores, sale).await.unwrap().progress
            != order_writer::Progress::Idle
        {}
    };
    stack.fill("s", 0..3000, 500).await;
    drain().await;
    stack.ask_redis(&["FLUSHALL"]).await;
    drain().await;
    stack.fill("s", 3000..6000, 500).await;
    assert_eq!(order_writer::draw_due_sales(&stores).await.unwrap(), 0);
    stack.end_entries("s").await;
    assert_eq!(order_writer::draw_due_sales(&stores).await.unwrap(), 0, "entries are still queued");
    drain().await;

    for lock in [
        "SELECT FROM seckill.sales FOR NO KEY UPDATE",
        "LOCK seckill.draw_entries IN SHARE MODE",
        "SELECT FROM seckill.draws FOR UPDATE",
        "LOCK seckill.line IN SHARE MODE",
        "SELECT FROM seckill.orders FOR UPDATE",
    ] {
        kill_writer_at(&stack, lock).await;
        assert!(api.get("/api/sales/s/draw").await.is(200).json["seed"].is_null());
        assert!(by_place(&api).await.is_empty());
    }
    // The draw commits with its first thousand winners. Its writer gets no further.
    assert_eq!(order_writer::draw_due_sales(&stores).await.unwrap(), 1);
    let (draw, first) = (drawn(&api).await, verified(&api).await);
    stack.ask_redis(&["FLUSHALL"]).await;
    let writers = tokio::join!(stack.serve(&[WRITER]), stack.serve(&[WRITER]));
    let unpaid = "SELECT count(*) FROM seckill.order_report WHERE status = 'unpaid'";
    eventually("every winner", async || stack.number(unpaid).await == 1500).await;
    let orders = verified(&api).await;
    assert_eq!((drawn(&api).await, orders.len()), (draw, 6000));
    assert!(orders.iter().map(|one| &one["id"]).eq(first.iter().map(|one| &one["id"])));
    assert!(orders[..1500].iter().all(|order| order["status"] == "unpaid"));
    assert_eq!((&orders[1500]["ahead"], &orders[5999]["ahead"]), (&json!(0), &json!(4499)));

    until_answered(async || api.admin_post("sales/s/close", json!({})).await).await.is(200);
    let lost = "SELECT count(*) FROM seckill.order_report WHERE status = 'lost'";
    eventually("the rest to lose", async || stack.number(lost).await == 4500).await;
    assert_eq!(api.books("s").await, [0, 0, 1500, 0]);
    assert_eq!(writers.0.metric("draws_total").await + writers.1.metric("draws_total").await, 0.0);
}

#[tokio::test]
async fn two_writers_hold_one_draw_with_every_entry_that_was_answered_before_its_time() {
    let stack = crate::stack().await;
    let settings = [("DURABILITY", "postgres")];
    let both = [stack.serve(&settings).await, stack.serve(&settings).await];
    let draw_at = in_seconds(4);
    both[0].create("s", 20, json!({ "draw_at": draw_at })).await;
    both[1].knows("s").await;
    let answers = crowd(8, 8, async |client| {
        let mut answers = Vec::new();
        while chrono::Utc::now() < draw_at + chrono::TimeDelta::milliseconds(700) {
            let buyer = format!("b{client}-{}", answers.len());
            answers.push(
                until_answered(async || both[client % 2].wait("s", &buyer, None, 1, "k").await)
                    .await
                    .is(202)
                    .json,
            );
        }
        answers
    })
    .await;
    let (mut entries, late): (Vec<_>, Vec<_>) =
        answers.into_iter().flatten().partition(|one| one["ticket"].is_string());
    assert!(entries.len() > 20 && !late.is_empty());
    assert!(late.iter().all(|one| {
        one["placed_at"].as_str().unwrap().parse::<domain::DateTime>().unwrap().timestamp_millis()
            >= draw_at.timestamp_millis()
    }));
    let mut placed = verified(&both[0]).await;
    for orders in [&mut entries, &mut placed] {
        orders.sort_by_key(|order| order["id"].to_string());
    }
    assert!(entries.iter().map(|one| &one["ticket"]).eq(placed.iter().map(|one| &one["ticket"])));
    assert_eq!(both[0].metric("draws_total").await + both[1].metric("draws_total").await, 1.0);
}

#[tokio::test]
async fn a_late_draw_still_has_winners_and_a_sale_closed_before_its_draw_has_none() {
    let (stack, api) = shop(2, later(), &[NO_WRITER, ("ARCHIVE_SECONDS", "0")]).await;
    api.create("closed", 2, later()).await;
    for slug in ["s", "closed"] {
        stack.fill(slug, 0..1200, 400).await;
    }
    api.admin_post("sales/closed/close", json!({})).await.is(200);
    stack.end_entries("s").await;
    stack.execute("UPDATE seckill.sales SET closes_at = now() WHERE slug = 's'").await;
    pause(10).await;
    let _writer = stack.serve(&[WRITER, ("ARCHIVE_SECONDS", "0")]).await;
    let lost = "SELECT count(*) FROM seckill.order_report WHERE status = 'lost'";
    eventually("the others to lose", async || stack.number(lost).await == 2398).await;
    assert_eq!(api.books("s").await, [0, 0, 2, 0]);
    eventually("the archive", async || {
        api.admin_get("sales/closed").await.json["archived"] == true
    })
    .await;
    assert!(api.get("/api/sales/closed/draw").await.is(200).json["seed"].is_null());
}

#[tokio::test]
async fn a_draw_that_a_restore_lost_is_held_again_with_the_same_places() {
    let (mut stack, api) = shop(5, later(), &[]).await;
    stack.fill("s", 0..10, 10).await;
    stack.written("s", 10).await;
    stack.back_up_postgres().await;
    stack.fill("s", 10..20, 10).await;
    stack.end_entries("s").await;
    let summary = |orders: Vec<Value>| {
        orders.iter().map(|one| format!("{} {}", one["id"], one["status"])).collect::<Vec<_>>()
    };
    let before = summary(verified(&api).await);
    api.books("s").await;
    stack.restore_postgres().await;
    let recover =
        async || Some(api.run(&["sale", "recover", "s"]).await).filter(|ran| ran.succeeded);
    assert!(
        local_servers::until("the recovery", recover)
            .await
            .unwrap()
            .ok()
            .contains("The draw is held again")
    );
    eventually("the second draw", async || summary(by_place(&api).await) == before).await;
    assert_eq!(api.books("s").await, [0, 0, 5, 0]);
}

#[tokio::test]
async fn a_draw_can_be_imported() {
    let (stack, api) = shop(1, crate::DEFAULTS, &[]).await;
    let file = stack.folder.path().join("sales.csv");
    std::fs::write(
        &file,
        "slug,title,price,currency,stock,draw at,listed\nd,D,5,USD,1,2099-01-01 09:00 UTC,No\n",
    )
    .unwrap();
    for said in ["Created: 1", "Already there: 1"] {
        assert!(api.run(&["sale", "import", file.to_str().unwrap()]).await.ok().contains(said));
    }
    let sale = api.admin_get("sales/d").await.json;
    assert_eq!((&sale["waiting_list"], &sale["listed"]), (&json!(true), &json!(false)));
    assert!(
        api.run(&["sale", "show", "d"])
            .await
            .ok()
            .contains(sale["draw"]["seed_hash"].as_str().unwrap())
    );
}
