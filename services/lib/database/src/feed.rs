//! Tells this process of every change to a sale or to the settings, whoever made it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use breaker::Outage;
use domain::{CatalogEntry, SaleId, Slug};
use serde::Deserialize;
use sqlx::postgres::{PgListener, PgNotification};
use tokio::time::{Instant, timeout, timeout_at};

use crate::connection::array;
use crate::{Database, SharedSettings};

const CHECK_EVERY: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(5);
const SALES_PER_READ: usize = 1_000;
const RETRY_AFTER: Duration = Duration::from_millis(200);

pub trait FeedSubscriber: Send + Sync {
    fn changed(&self, _: &CatalogEntry) {}
    fn deleted(&self, _: &DeletedSale) {}
    /// Every sale there is: at the start, and whenever a change may have been missed.
    fn reloaded(&self, _: &[CatalogEntry]) {}
    /// Also at the start, before the sales.
    fn settings_changed(&self, _: &SharedSettings) {}
    /// Changes go unheard from now until the next `reloaded`.
    fn lost(&self) {}
}

#[derive(Deserialize)]
struct Announcement {
    id: SaleId,
    bump: i64,
    deleted: Option<DeletedSale>,
}

#[derive(Deserialize)]
pub struct DeletedSale {
    pub slug: Slug,
    /// Its last one. A new sale with this slug has a higher one.
    pub version: i64,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

struct Feed {
    listener: PgListener,
    subscribers: Vec<Arc<dyn FeedSubscriber>>,
    /// Of every sale's version. It differs from Postgres's sum after a missed message.
    sum: i128,
    settings_version: Option<i64>,
}

impl Database {
    /// Holds one of this store's connections for good.
    pub async fn follow(self, subscribers: Vec<Arc<dyn FeedSubscriber>>) {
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
        subscribers: Vec<Arc<dyn FeedSubscriber>>,
    ) -> Result<Self, Failure> {
        let mut listener = PgListener::connect_with(&database.0.pool).await?;
        listener.eager_reconnect(false);
        listener.listen("seckill_sales").await?;
        let mut feed = Self { listener, subscribers, sum: 0, settings_version: None };
        feed.read_settings().await?;
        feed.reload().await?;
        Ok(feed)
    }

    async fn run(mut self) -> Result<Infallible, Failure> {
        loop {
            let check_at = Instant::now() + CHECK_EVERY;
            while let Ok(message) = timeout_at(check_at, self.listener.try_recv()).await {
                let first = message?.ok_or("the connection closed")?;
                self.hear(Some(first)).await?;
            }
            timeout(TIMEOUT, self.heal()).await??;
        }
    }

    /// Reads the sales that the waiting messages name. An unreadable message is a missed one.
    async fn hear(&mut self, first: Option<PgNotification>) -> Result<(), Failure> {
        let messages =
            first.into_iter().chain(std::iter::from_fn(|| self.listener.next_buffered()));
        let messages: Vec<_> = messages.collect();
        if messages.iter().any(|message| message.payload() == "settings") {
            timeout(TIMEOUT, self.read_settings()).await??;
        }
        let heard: Vec<Announcement> = messages
            .iter()
            .filter_map(|message| serde_json::from_str(message.payload()).ok())
            .collect();
        for sale in heard.iter().filter_map(|one| one.deleted.as_ref()) {
            self.subscribers.iter().for_each(|subscriber| subscriber.deleted(sale));
        }
        for announcements in heard.chunks(SALES_PER_READ) {
            let sql = "SELECT * FROM seckill.catalog WHERE id = ANY ($1)";
            let read = sqlx::query_as(sql).bind(array(announcements, |one| one.id));
            for sale in timeout(TIMEOUT, read.fetch_all(&mut self.listener)).await?? {
                self.subscribers.iter().for_each(|subscriber| subscriber.changed(&sale));
            }
            self.sum += announcements.iter().map(|one| i128::from(one.bump)).sum::<i128>();
        }
        Ok(())
    }

    async fn heal(&mut self) -> Result<(), Failure> {
        let sql = "SELECT coalesce(sum(version), 0)::text, (SELECT version FROM seckill.settings) FROM seckill.sales";
        let (sum, settings_version): (String, Option<i64>) =
            sqlx::query_as(sql).fetch_one(&mut self.listener).await?;
        if settings_version != self.settings_version {
            self.read_settings().await?;
        }
        self.hear(None).await?;
        if sum.parse() == Ok(self.sum) { Ok(()) } else { self.reload().await }
    }

    async fn read_settings(&mut self) -> Result<(), Failure> {
        let sql = "
            SELECT *, ARRAY(SELECT hash FROM seckill.blocked_buyers) AS blocked_buyers,
                (SELECT coalesce(jsonb_object_agg(hash, t), '{}') FROM seckill.admin_tokens t) AS admin_tokens
            FROM seckill.settings";
        let settings: SharedSettings = sqlx::query_as(sql).fetch_one(&mut self.listener).await?;
        self.settings_version = Some(settings.version);
        self.subscribers.iter().for_each(|subscriber| subscriber.settings_changed(&settings));
        Ok(())
    }

    async fn reload(&mut self) -> Result<(), Failure> {
        let sql = "SELECT * FROM seckill.catalog";
        let sales: Vec<CatalogEntry> = sqlx::query_as(sql).fetch_all(&mut self.listener).await?;
        self.sum = sales.iter().map(|sale| i128::from(sale.version)).sum();
        self.subscribers.iter().for_each(|subscriber| subscriber.reloaded(&sales));
        Ok(())
    }
}
