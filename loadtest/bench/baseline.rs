use harness::{Nginx, Stack};
use local_servers::RedisServer;

use crate::wrk::{Load, Measured, Requests};

pub struct Baseline {
    pub nginx: Nginx,
    redis: RedisServer,
}

impl Baseline {
    pub async fn start(stack: &Stack) -> Self {
        let redis =
            RedisServer::start(&stack.folder.path().join("baseline"), "secret", "").await.unwrap();
        let script = redis.says(&["SCRIPT", "LOAD", include_str!("baseline.lua")]).await;
        let settings = include_str!("baseline.conf")
            .replace("REDIS_PORT", &redis.port.to_string())
            .replace("SCRIPT", &script);
        Self { nginx: Nginx::start(&settings).await, redis }
    }

    pub async fn sell(&self, stock: i64, load: Load, requests: &Requests) -> Measured {
        self.redis.ask::<()>(&["FLUSHALL"]).await.unwrap();
        self.redis.ask::<()>(&["SET", "stock", &stock.to_string()]).await.unwrap();
        let measured = load.send(&self.nginx.api.url, requests).await;
        measured.print("  baseline");
        measured
    }
}
