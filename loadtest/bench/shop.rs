use std::path::PathBuf;
use std::time::Instant;

use harness::{Instance, Stack, eventually};
use local_servers::{Host, Topology};
use serde_json::{Value, json};

use crate::wrk::{Load, Measured, Requests};

pub const PLENTY: i64 = 5_000_000;

pub fn binary() -> PathBuf {
    std::env::var("SECKILL").expect("run scripts/bench").into()
}

pub async fn stack(topology: Topology) -> Stack {
    Stack::start(&binary(), topology, &[Host::default()], &["shared_buffers=512MB"]).await
}

/// Every role in one process, with the default limit per buyer.
pub struct Shop {
    pub api: Instance,
    pub stack: Stack,
}

impl Shop {
    pub async fn start(settings: &[(&str, &str)]) -> Self {
        Self::on(stack(Topology::Standalone).await, settings).await
    }

    pub async fn on(stack: Stack, settings: &[(&str, &str)]) -> Self {
        Self { api: stack.serve(&[&[("LIMIT_PER_BUYER", "")], settings].concat()).await, stack }
    }

    /// Creates a sale and rushes it with new buyers.
    pub async fn rush(&self, name: &str, load: Load, headers: &str) -> Measured {
        let slug = name.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
        self.api.create(&slug, PLENTY, Value::Null).await;
        self.sell(name, load, &Requests::purchases(&slug, headers)).await
    }

    pub async fn sell(&self, name: &str, load: Load, requests: &Requests) -> Measured {
        self.measure(name, load.send(&self.api.url, requests)).await
    }

    /// The clock stops when the last accepted order is in Postgres.
    pub async fn measure(&self, name: &str, load: impl Future<Output = Measured>) -> Measured {
        let count = async || {
            self.stack.number("SELECT sum(written) FROM seckill.stream_cursors").await as f64
        };
        let (before, cpu_before) = (count().await, self.cpu());
        let mut measured = load.await;
        let stopped = Instant::now();
        eventually("the writer", async || count().await - before >= measured.succeeded).await;
        let behind = stopped.elapsed().as_secs_f64();
        measured.seconds += behind;
        measured.print(name);
        let Measured { succeeded, refused, .. } = measured;
        println!(
            "  accepted {succeeded}, refused {refused}, written {}; the last {behind:.2} s after the load",
            count().await - before
        );
        let cpu = self.cpu();
        let [service, redis, postgres] =
            std::array::from_fn(|part| (cpu[part] - cpu_before[part]) / succeeded);
        println!(
            "  CPU per order: seckill {service:.1} µs, Redis {redis:.1}, Postgres {postgres:.1}"
        );
        measured
    }

    /// Fills a sale through the ledger, which is quicker than through HTTP.
    pub async fn fill(&self, slug: &str, orders: usize) {
        self.api.create(slug, PLENTY, json!({ "pay_within_seconds": 86_400 })).await;
        self.stack.fill(slug, 0..orders, 500).await;
        let ledger = self.stack.stores().await.ledger(self.stack.sale_id(slug).await);
        eventually("the writer", async || ledger.state().await.unwrap().backlog() == 0).await;
    }

    /// The CPU time that the service, Redis and Postgres have used, in microseconds.
    pub fn cpu(&self) -> [f64; 3] {
        let daemons =
            [&self.api.daemon, &self.stack.redis.servers[0].daemon, &self.stack.postgres.daemon];
        daemons.map(|daemon| {
            let pid = f64::from(daemon.pid().unwrap());
            let stats = std::fs::read_dir("/proc")
                .unwrap()
                .flatten()
                .filter_map(|entry| std::fs::read_to_string(entry.path().join("stat")).ok());
            let fields = stats.map(|stat| {
                stat.split(' ').map(|field| field.parse().unwrap_or(0.0)).collect::<Vec<f64>>()
            });
            // The process, its parent, and its user and system time in hundredths of a second.
            fields
                .filter(|fields| fields[0] == pid || fields[3] == pid)
                .map(|fields| (fields[13] + fields[14]) * 1e4)
                .sum()
        })
    }
}

/// `VmRSS` now, or `VmHWM` at its highest.
pub fn megabytes(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(status.split(field).nth(1)?.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}
