//! Throwaway stores, which no setting can point elsewhere, and a crowd to send at them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use database::Database;
use domain::{Buyer, BuyerKey, IdempotencyKey, NewSale, OrderId, Outcome, Purchase, Sale, SaleId};
use futures_util::{StreamExt, TryStreamExt, stream};
use ledger::Ledger;
use local_servers::{Postgres, RedisServer};
use operations::Stores;
use redis_client::{Durability, Policy, Redis};
use serde_json::json;
use tempfile::TempDir;

/// A folder for one lab's servers, removed afterwards.
pub struct TemporaryFolder {
    pub folder: TempDir,
    pub password: String,
}

impl TemporaryFolder {
    pub fn new() -> Result<Self> {
        let folder = TempDir::new()?;
        Ok(Self { password: local_servers::secret(&folder.path().join("password"))?, folder })
    }

    pub async fn redis(&self, settings: &str) -> Result<RedisServer> {
        RedisServer::start(
            &self.folder.path().join(fastrand::u64(..).to_string()),
            &self.password,
            settings,
        )
        .await
    }
}

pub async fn client(url: &str, durability: Durability) -> Result<Redis> {
    let url = url.parse().map_err(anyhow::Error::msg)?;
    Ok(Redis::connect(url, Policy::ledger(durability)).await)
}

pub struct LabStores {
    pub stores: Stores,
    pub server: RedisServer,
    pub postgres: Postgres,
    reads: AtomicUsize,
    pub temporary: TemporaryFolder,
}

impl LabStores {
    pub async fn start() -> Result<Self> {
        let temporary = TemporaryFolder::new()?;
        let (server, postgres) = (
            temporary.redis("").await?,
            Postgres::start(&temporary.folder.path().join("postgres"), &[]).await?,
        );
        let database = Database::new(&postgres.url().parse()?, "lab", 16);
        database.migrate().await?;
        let stores =
            Stores { database, redis: client(&server.admin_url(), Durability::Disk).await? };
        Ok(Self { stores, server, postgres, reads: 0.into(), temporary })
    }

    pub async fn sale(&self, slug: &str, stock: usize) -> Result<Sale> {
        Ok(self.stores.create(&[draft(slug, stock)?]).await?.expect("one was created"))
    }

    pub async fn read_postgres(&self, slug: &str) -> domain::Result<Option<Sale>> {
        self.reads.fetch_add(1, Relaxed);
        Ok(self.stores.database.connection().await?.sale(slug).await?)
    }

    /// Since the last call.
    pub fn reads(&self) -> usize {
        self.reads.swap(0, Relaxed)
    }
}

pub fn draft(slug: &str, stock: usize) -> Result<NewSale> {
    Ok(serde_json::from_value(
        json!({ "slug": slug, "title": slug, "price_minor": 100, "currency": "USD", "stock": stock, "rehearsal": true }),
    )?)
}

pub fn purchase(sale: SaleId, buyer: usize) -> domain::Result<Purchase> {
    let buyer = Buyer::new(format!("buyer-{buyer}"))?;
    let id = OrderId::derive(sale, &buyer, IdempotencyKey::parse("1")?);
    // These orders never reach Postgres, so any key will do.
    Ok(Purchase {
        id,
        buyer_hash: BuyerKey::default().hash(&buyer),
        buyer,
        quantity: 1,
        variant: 0,
        options: Default::default(),
    })
}

/// One buyer, in a call of their own. Returns whether they won.
pub async fn buy(ledger: &Ledger, sale: SaleId, buyer: usize) -> Result<bool> {
    let outcomes = ledger.reserve(&[purchase(sale, buyer)?], ledger.reservation(u64::MAX)?).await?;
    Ok(matches!(outcomes[0], Outcome::Accepted(_)))
}

/// Runs `count` jobs, `at_once` at a time, and counts those that return true.
pub async fn crowd(
    count: usize,
    at_once: usize,
    job: impl AsyncFn(usize) -> Result<bool>,
) -> Result<usize> {
    let results = stream::iter(0..count).map(|number| job(number)).buffer_unordered(at_once);
    results.try_fold(0, async |wins, won| Ok(wins + usize::from(won))).await
}

pub async fn pause(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}
