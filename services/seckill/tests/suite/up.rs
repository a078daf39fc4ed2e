use std::path::Path;
use std::process::Command;

use harness::{Instance, Ran, eventually};
use local_servers::{Host, Signal};
use tempfile::TempDir;

async fn up(home: &Path, topology: &str) -> Instance {
    let generated =
        [("JWT_SECRET", ""), ("ADMIN_TOKEN", ""), ("ADMIN_URL", ""), ("TOPOLOGY", topology)];
    let mut up = Instance::new(&crate::binary(), home, &Host::default(), "up", &generated);
    up.start().await;
    up
}

async fn buy_as_printed(up: &Instance) -> serde_json::Value {
    let mut shell = Command::new("sh");
    shell
        .env("no_proxy", "*")
        .arg("-c")
        .arg(up.daemon.log().lines().rfind(|line| line.contains("curl")).unwrap());
    serde_json::from_str(&Ran::of(shell).await.ok()).unwrap()
}

fn store_processes(home: &Path) -> Vec<String> {
    let files = ["postgres.pid", "redis/server-0.pid"];
    files.map(|file| std::fs::read_to_string(home.join("seckill").join(file)).unwrap()).into()
}

#[tokio::test]
async fn up_sells_at_once_and_keeps_its_data_through_a_stop_and_a_kill() {
    let home = TempDir::new().unwrap();
    let mut first = up(home.path(), "").await;
    let order = buy_as_printed(&first).await;
    assert_eq!(order["status"], "queued");
    first.run(&["up"]).await.fails_with("another `seckill up`");
    first.run(&["doctor"]).await.ok();
    assert!(first.daemon.stop(Signal::INT).unwrap().success());
    for pid in store_processes(home.path()) {
        assert!(!Command::new("kill").args(["-0", &pid]).output().unwrap().status.success());
    }
    first.run(&["audit"]).await.fails_with("start `seckill up`");

    for stores_too in [false, true] {
        first.start().await;
        if stores_too {
            Command::new("kill").arg("-9").args(store_processes(home.path())).status().unwrap();
        }
        first.daemon.kill();
    }
    first.start().await;
    assert_eq!(buy_as_printed(&first).await, order);
    eventually("the order to be written", async || {
        first.run(&["audit"]).await.ok().contains("999 available + 0 queued + 1 unpaid")
    })
    .await;
}

#[tokio::test]
async fn up_starts_and_restarts_sentinels_and_a_cluster() {
    for topology in ["sentinel", "cluster"] {
        let home = TempDir::new().unwrap();
        let mut up = up(home.path(), topology).await;
        let order = buy_as_printed(&up).await;
        assert!(up.run(&["doctor"]).await.ok().contains("min-replicas-to-write 1"));
        up.daemon.stop(Signal::INT);
        up.run(&["up", "--topology", "standalone"]).await.fails_with("--data-dir");
        up.start().await;
        eventually("the same order", async || buy_as_printed(&up).await == order).await;
    }
}
