//! Tells this process of every change to a sale, whoever made it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use breaker::Outage;
use domain::CatalogEntry;
use serde::Deserialize;
use sqlx::postgres::PgListener;
use tokio::time::{Instant, timeout, timeout_at};

use crate::Database;

const CHECK_EVERY: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_millis(200);

pub trait SaleSubscriber: Send + Sync {
    fn changed(&self, sale: &CatalogEntry);
    /// Every sale there is: at the start, and whenever a change may have been missed.
    fn reloaded(&self, sales: &[CatalogEntry]);
    /// Changes go unheard from now until the next `reloaded`.
    fn lost(&self) {}
}

#[derive(Deserialize)]
struct Announcement {
    #[serde(flatten)]
    sale: CatalogEntry,
    bump: i64,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

struct Feed {
    listener: PgListener,
    subscribers: Vec<Arc<dyn SaleSubscriber>>,
    /// Of every sale's version. It differs from Postgres's sum after a missed message.
    sum: i128,
}

impl Database {
    /// Holds one of this store's connections for good.
    pub async fn follow(self, subscribers: Vec<Arc<dyn SaleSubscriber>>) {
        let outage = Outage::new("following changes to sales");
        loop {
            let result = async {
                let feed = timeout(TIMEOUT, Feed::open(&self, subscribers.clone())).await??;
                outage.observe(Ok::<_, Failure>(()));
                feed.run().await
            };
            outage.observe(result.await);
            subscribers.iter().for_each(|subscriber| subscriber.lost());
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }
}

impl Feed {
    async fn open(
        database: &Database,
        subscribers: Vec<Arc<dyn SaleSubscriber>>,
    ) -> Result<Self, Failure> {
        let mut listener = PgListener::connect_with(&database.0.pool).await?;
        listener.eager_reconnect(false);
        listener.listen("seckill_sales").await?;
        let mut feed = Self { listener, subscribers, sum: 0 };
        feed.reload().await?;
        Ok(feed)
    }

    async fn run(mut self) -> Result<Infallible, Failure> {
        loop {
            let check_at = Instant::now() + CHECK_EVERY;
            while let Ok(message) = timeout_at(check_at, self.listener.try_recv()).await {
                self.hear(message?.ok_or("the connection closed")?.payload());
            }
            timeout(TIMEOUT, self.heal()).await??;
        }
    }

    /// An unreadable message is a missed one.
    fn hear(&mut self, payload: &str) {
        if let Ok(Announcement { sale, bump }) = serde_json::from_str(payload) {
            self.sum += i128::from(bump);
            self.subscribers.iter().for_each(|subscriber| subscriber.changed(&sale));
        }
    }

    async fn heal(&mut self) -> Result<(), Failure> {
        let sql = "SELECT coalesce(sum(version), 0)::text FROM seckill.sales";
        let sum: String = sqlx::query_scalar(sql).fetch_one(&mut self.listener).await?;
        while let Some(message) = self.listener.next_buffered() {
            self.hear(message.payload());
        }
        if sum.parse() == Ok(self.sum) { Ok(()) } else { self.reload().await }
    }

    async fn reload(&mut self) -> Result<(), Failure> {
        let sql = "SELECT id, slug, opens_at, archived, version FROM seckill.sales";
        let sales: Vec<CatalogEntry> = sqlx::query_as(sql).fetch_all(&mut self.listener).await?;
        self.sum = sales.iter().map(|sale| i128::from(sale.version)).sum();
        self.subscribers.iter().for_each(|subscriber| subscriber.reloaded(&sales));
        Ok(())
    }
}
