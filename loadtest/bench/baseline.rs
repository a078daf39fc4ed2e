use harness::{Nginx, Stack};
use local_servers::{RedisServer, free_port};

use crate::wrk::{Load, Measured, Requests};

pub struct Baseline {
    pub nginx: Nginx,
    /// This nginx can't speak both protocols on one port.
    pub http2_url: String,
    redis: RedisServer,
}

impl Baseline {
    pub async fn start(stack: &Stack) -> Self {
        let redis =
            RedisServer::start(&stack.folder.path().join("baseline"), "secret", "").await.unwrap();
        let script = redis.says(&["SCRIPT", "LOAD", include_str!("baseline.lua")]).await;
        let http2_port = free_port().to_string();
        let settings = include_str!("baseline.conf")
            .replace("HTTP2_PORT", &http2_port)
            .replace("REDIS_PORT", &redis.port.to_string())
            .replace("SCRIPT", &script);
        Self {
            nginx: Nginx::start(&settings).await,
            http2_url: format!("http://127.0.0.1:{http2_port}"),
            redis,
        }
    }

    pub async fn sell(&self, stock: i64, load: Load, requests: &Requests) -> Measured {
        self.measure(stock, load.send(&self.nginx.api.url, requests)).await
    }

    pub async fn measure(&self, stock: i64, load: impl Future<Output = Measured>) -> Measured {
        self.redis.ask::<()>(&["FLUSHALL"]).await.unwrap();
        self.redis.ask::<()>(&["SET", "stock", &stock.to_string()]).await.unwrap();
        let measured = load.await;
        measured.print("  baseline");
        measured
    }
}
