//! Runs release 0.1's binary, so it is not part of the suite. `scripts/upgrade-test` builds that
//! binary and names it in `OLD_SECKILL`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use harness::{Instance, Ran, Stack, crowd, eventually, pause};
use local_servers::{Host, Postgres, RedisSet, Signal, Topology};
use serde_json::{Value, json};
use tempfile::TempDir;

const NO_WRITER: (&str, &str) = ("ROLE", "page,orders,admin");

fn old_binary() -> PathBuf {
    std::env::var("OLD_SECKILL").expect("run scripts/upgrade-test").into()
}

fn old_instance(folder: &Path, redis: &str, postgres: &str, role: (&str, &str)) -> Instance {
    let settings = [("REDIS_URL", redis), ("DATABASE_URL", postgres), role];
    Instance::new(&old_binary(), folder, &Host::default(), "serve", &settings)
}

#[tokio::test(flavor = "multi_thread")]
async fn forgetting_to_stop_the_old_instances_loses_no_order() {
    let stack = Stack::start(
        env!("CARGO_BIN_EXE_seckill").as_ref(),
        Topology::Standalone,
        &[Host::default()],
        &[],
    )
    .await;
    let mut old =
        old_instance(stack.folder.path(), &stack.redis.url(), &stack.postgres.url(), ("ROLE", ""));
    old.start().await;
    old.create("plenty", 1_000_000, Value::Null).await;
    old.create("scarce", 300, Value::Null).await;
    let mut new = stack.instance(&[]);
    let (apis, done) = ([old.api.clone(), new.api.clone()], AtomicBool::new(false));

    // Each buyer tries one release, and after a 503 the other. Some pay, and some cancel.
    let buyers = crowd(16, 16, async |task| {
        let mut told = Vec::new();
        for n in (0..100_000).take_while(|_| !done.load(Relaxed)) {
            let (slug, buyer) = (["plenty", "scarce"][n % 2], format!("b{task}-{n}"));
            for release in [0, 1].into_iter().cycle().take(2000) {
                let (api, answer) = (&apis[release], apis[release].buy(slug, &buyer).await);
                if answer.status == 202 {
                    let id = answer.field("id");
                    let changed = match n % 7 {
                        0 => api.settle(slug, id, "pay", "p").await,
                        1 => api.cancel(slug, &buyer, id).await,
                        _ => Default::default(),
                    };
                    told.push((
                        release,
                        slug,
                        id.to_owned(),
                        (changed.status == 200).then(|| changed.field("status").to_owned()),
                    ));
                }
                if matches!(answer.status, 202 | 409) {
                    break;
                }
                pause(5).await;
            }
        }
        told
    });
    let upgrade = async {
        pause(2000).await;
        new.start().await;
        pause(3000).await;
        // An old instance that starts again is fenced too.
        old.daemon.kill();
        let _ = tokio::time::timeout(std::time::Duration::from_secs(3), old.try_start()).await;
        pause(1000).await;
        done.store(true, Relaxed);
    };
    let told: Vec<_> = tokio::join!(buyers, upgrade).0.into_iter().flatten().collect();

    assert!(matches!(old.buy("plenty", "late").await.status, 0 | 503));
    for slug in ["plenty", "scarce"] {
        eventually("the writer", async || new.books(slug).await[1] == 0).await;
        let rows = stack.rows(slug).await;
        for (_, _, id, status) in told.iter().filter(|one| one.1 == slug) {
            let row =
                rows.iter().find(|row| row.id == *id).unwrap_or_else(|| panic!("{id} is lost"));
            assert!(
                row.status != "rejected"
                    && status.as_ref().is_none_or(|status| *status == row.status),
                "{row:?}"
            );
        }
    }
    let by_release = [0, 1].map(|release| {
        told.iter().filter(|one| one.0 == release).map(|one| &one.2).collect::<BTreeSet<_>>().len()
    });
    println!(
        "accepted by the old release {}, by the new {}; none lost",
        by_release[0], by_release[1]
    );
    assert!(by_release.iter().all(|accepted| *accepted > 100));
}

/// An `up` folder with orders of every status, queued orders, a paused and an archived sale, a
/// restock, and events that no receiver has taken.
#[tokio::test]
#[ignore = "it rewrites tests/format-1"]
async fn write_fixture() {
    let home = TempDir::new().unwrap();
    let folder = home.path().join("seckill");
    let mut up = Instance::new(
        &old_binary(),
        home.path(),
        &Host::default(),
        "up",
        &[("ARCHIVE_SECONDS", "0")],
    );
    up.start().await;
    up.admin_post("webhooks", json!({ "url": "http://127.0.0.1:1/down" })).await.is(201);
    for (slug, stock) in [("live", 20), ("paused", 5), ("archived", 5)] {
        up.create(slug, stock, json!({ "pay_within_seconds": 86_400 })).await;
    }
    up.restock("live", 5, "old-key").await.is(200);
    let mut ids = Vec::new();
    for buyer in ["unpaid", "paid", "cancelled", "refunded", "expired", "rejected"] {
        ids.push(up.buy("live", buyer).await.id());
    }
    for (id, step) in [(&ids[1], "pay"), (&ids[3], "pay"), (&ids[3], "refund")] {
        up.settle("live", id, step, step).await.is(200);
    }
    for (buyer, id) in [("cancelled", &ids[2]), ("rejected", &ids[5])] {
        up.cancel("live", buyer, id).await.is(200);
    }
    up.settle("archived", &up.buy("archived", "Zoë 李雷").await.id(), "pay", "p").await.is(200);
    up.buy("paused", "unpaid").await.is(202);
    up.admin_post("sales/paused/pause", json!({})).await.is(200);
    up.admin_post("sales/archived/close", json!({})).await.is(200);
    eventually("the archive", async || {
        up.admin_get("sales/archived").await.json["archived"] == true
    })
    .await;
    let url = up
        .run(&["env"])
        .await
        .ok()
        .split('\'')
        .find(|part| part.starts_with("postgres"))
        .unwrap()
        .to_owned();
    // Only a Redis that lost data makes a rejected order, so that row is given its status by hand.
    let by_hand = "UPDATE seckill.orders SET pay_by = now() WHERE buyer = 'expired';
        UPDATE seckill.orders SET status = 'rejected', pay_by = NULL WHERE buyer = 'rejected'";
    sqlx::raw_sql(by_hand).execute(&sqlx::PgPool::connect(&url).await.unwrap()).await.unwrap();
    up.reaches("live", "open", 23).await;
    pause(1000).await;
    up.daemon.stop(Signal::INT);

    let redis = RedisSet::start(&folder.join("redis"), Topology::Standalone).await.unwrap();
    let postgres = Postgres::start(&folder.join("postgres"), &[]).await.unwrap();
    let mut api = old_instance(home.path(), &redis.url(), &postgres.url(), NO_WRITER);
    api.start().await;
    let mut orders =
        crowd(3, 3, async |n| api.buy("live", &format!("queued-{n}")).await.is(202).json).await;
    for slug in ["live", "paused", "archived"] {
        orders.extend(
            api.admin_get(&format!("sales/{slug}/orders")).await.json["items"]
                .as_array()
                .unwrap()
                .clone(),
        );
    }
    api.daemon.kill();

    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1");
    let mut save = Command::new("sh");
    save.current_dir(&folder).args(["-ec", r#"rm -rf "$0"; mkdir -p "$0/up/redis/server-0"; cp topology "$0/up"
        cp -r redis/server-0/appendonlydir "$0/up/redis/server-0"
        pg_dump --inserts --no-owner --schema seckill "$1" | grep -v '^\\\|^--\|^$' >"$0/postgres.sql""#]);
    save.arg(&fixture).arg(postgres.url());
    Ran::of(save).await.ok();
    std::fs::write(fixture.join("orders.json"), serde_json::to_string_pretty(&orders).unwrap())
        .unwrap();
}
