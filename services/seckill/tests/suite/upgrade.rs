//! Opens what release 0.1 stored. `scripts/upgrade-test --write-fixture` made these files with that
//! release's binary; ../beside_old_release.rs says what they hold.

use std::path::Path;
use std::process::Command;

use harness::{Instance, Ran, eventually};
use local_servers::{Host, Postgres};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgPool};
use tempfile::TempDir;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");

/// Postgres's own files are tied to its version, so the folder gets a dump of them.
async fn up_folder(home: &Path) {
    let (folder, fixture) = (home.join("seckill"), Path::new(FIXTURE));
    let mut copy = Command::new("cp");
    copy.arg("-r").arg(fixture.join("up")).arg(&folder);
    Ran::of(copy).await.ok();
    let postgres = Postgres::start(&folder.join("postgres"), &[]).await.unwrap();
    let dump = std::fs::read_to_string(fixture.join("postgres.sql")).unwrap();
    // The deadlines would pass one day.
    let postponed = "SET session_replication_role = replica;
        UPDATE seckill.orders SET pay_by = now() + interval '1 day' WHERE status = 'unpaid'";
    let sql = PgPool::connect(&postgres.url()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(dump + postponed)).execute(&sql).await.unwrap();
    sql.close().await;
}

#[tokio::test]
async fn what_the_first_release_stored_opens_whole() {
    let home = TempDir::new().unwrap();
    up_folder(home.path()).await;
    let mut up = Instance::new(&crate::binary(), home.path(), &Host::default(), "up", &[]);
    up.start().await;
    let told: Vec<Value> =
        serde_json::from_slice(&std::fs::read(format!("{FIXTURE}/orders.json")).unwrap()).unwrap();
    let statuses: Vec<_> = told.iter().map(|order| order["status"].as_str().unwrap()).collect();
    for status in ["queued", "unpaid", "paid", "cancelled", "expired", "refunded", "rejected"] {
        assert!(statuses.contains(&status));
    }

    for before in &told {
        let [slug, buyer, id] = ["sale", "buyer", "id"].map(|name| before[name].as_str().unwrap());
        assert_eq!(up.buy_until_answered(slug, buyer).await.id(), id);
        let now = up.admin_get(&format!("sales/{slug}/orders/{id}")).await.is(200).json;
        for (name, value) in
            before.as_object().unwrap().iter().filter(|(name, _)| *name != "pay_by")
        {
            assert_eq!(
                now[name],
                if value == "queued" { json!("unpaid") } else { value.clone() },
                "{name} of {buyer}"
            );
        }
        assert!(now["variant"].is_null());
    }
    for buyer in ["unpaid", "paid", "queued-0"] {
        up.order("live", buyer, 1, "second").await.refused(409, "limit_reached");
    }
    up.order("live", "cancelled", 1, "second").await.is(202);
    // Twenty, and a restock of five that is not made twice.
    assert_eq!(up.restock("live", 5, "old-key").await.is(200).json["stock"], 25);
    up.reaches("live", "open", 19).await;
    up.reaches("paused", "paused", 4).await;
    up.buy("archived", "newcomer").await.refused(409, "ended");
    up.run(&["audit"]).await.ok();
    up.edit("live", json!({ "description": "*As written*\n# 1" })).await.is(200);
    eventually("plain text", async || {
        up.get("/sales/live").await.text.contains(">*As written*\n# 1<")
    })
    .await;

    let webhook =
        up.admin_get("webhooks").await.json["items"][0]["id"].as_str().unwrap().to_owned();
    up.run(&["webhook", "replay", &webhook]).await.ok();
    eventually("the old events to be tried again", async || {
        let failures = up.admin_get(&format!("webhooks/{webhook}/failures")).await.json;
        let is_old =
            |one: &&Value| one["event"] == "order.refunded" && one["data"]["total"] == "19.99";
        failures["items"].as_array().unwrap().iter().find(is_old).is_some()
    })
    .await;
}
