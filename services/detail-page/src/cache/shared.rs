use domain::{Sale, SaleId};
use redis_client::{Redis, Script};

use super::lifetime::{IN_REDIS, jittered};

static GET: Script = Script::new(include_str!("../../lua/get.lua"));
static PUT: Script = Script::new(include_str!("../../lua/put.lua"));
static REMOVE: Script = Script::new(include_str!("../../lua/remove.lua"));

/// The level that instances share. It holds only sales that exist, and a failure is a miss.
pub struct SharedCache(Redis);

impl SharedCache {
    pub fn new(redis: Redis) -> Self {
        Self(redis)
    }

    pub async fn get(&self, slug: &str) -> Option<Sale> {
        let text: String = self.0.run(&GET.call(&key(slug))).await.ok()?;
        let (id, sale): (SaleId, Sale) = serde_json::from_str(&text).ok()?;
        Some(Sale { id, ..sale })
    }

    /// In the background. No reader takes that version any more, so this only clears it away.
    pub fn remove_below(&self, slug: &str, version: i64) {
        let (redis, key) = (self.0.clone(), key(slug));
        tokio::spawn(async move { redis.run::<()>(&REMOVE.call(&key).arg(version)).await });
    }

    /// Does nothing if a newer version is there.
    pub async fn put(&self, sale: &Sale) {
        let text = serde_json::to_string(&(sale.id, sale)).expect("a sale has string keys");
        let (key, seconds) = (key(sale.slug.as_str()), jittered(IN_REDIS).as_secs());
        let _: Result<(), _> = self.0.run(&PUT.call(&key).arg((sale.version, text, seconds))).await;
    }
}

fn key(slug: &str) -> [String; 1] {
    [format!("seckill:page:{slug}")]
}
