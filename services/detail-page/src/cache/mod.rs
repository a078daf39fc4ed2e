//! Read-through: memory, then Redis, then Postgres.
//!
//! | Danger | Defence | File |
//! |---|---|---|
//! | penetration: sales that don't exist | a Bloom filter; remembering "not found" | `known`, `missing` |
//! | breakdown: a crowd on one cold key | one load in a process, one across them; warming | `flights`, `lock`, `warmer` |
//! | avalanche: many keys at once | jittered lifetimes; a bound on loads; stale pages | `lifetime`, here |
//! | pollution: a crawler | a bound in bytes, with admission by frequency | `memory` |
//! | staleness: a slow reader | versions at both levels | `versions`, `shared` |

mod flights;
mod known;
pub mod lifetime;
mod lock;
mod memory;
mod missing;
mod shared;
mod versions;
mod warmer;

use std::sync::Arc;
use std::time::Duration;

use database::{Database, DeletedSale, FeedSubscriber, SharedSettings};
use domain::{CatalogEntry, Code, Error, Result, Sale, Slug};
use metrics::{Counter, counter};
use redis_client::Redis;
use tokio::sync::Semaphore;
use tokio::time::timeout;

pub use flights::Flights;
pub use known::Known;
pub use lock::{Attempt, Lock, Locks};
pub use memory::bounded;
pub use missing::Missing;
pub use shared::SharedCache;

use crate::render::Storefront;
use memory::{Entry, Memory};
use versions::Versions;
use warmer::Upcoming;

const LOADS_AT_ONCE: usize = 64;
const WAIT_FOR_A_TURN: Duration = Duration::from_secs(2);
/// How long a visitor waits for a new version before getting the old one.
const WAIT_FOR_FRESH: Duration = Duration::from_millis(500);

pub(crate) struct Cache {
    known: Known,
    missing: Missing,
    memory: Memory,
    versions: Versions,
    flights: Flights<String, Arc<Entry>>,
    loads: Semaphore,
    shared: SharedCache,
    locks: Locks,
    upcoming: Upcoming,
    database: Database,
    storefront: Arc<Storefront>,
    memory_hits: Counter,
}

impl Cache {
    pub fn new(
        database: Database,
        shared: Redis,
        locks: Locks,
        storefront: Arc<Storefront>,
        bytes: u64,
    ) -> Arc<Self> {
        let cache = Arc::new(Self {
            known: Known::default(),
            missing: Missing::default(),
            memory: Memory::new(bytes),
            versions: Versions::default(),
            flights: Flights::default(),
            loads: Semaphore::new(LOADS_AT_ONCE),
            shared: SharedCache::new(shared),
            upcoming: Upcoming::default(),
            memory_hits: answered_by("memory"),
            locks,
            database,
            storefront,
        });
        tokio::spawn(warmer::keep_warming(Arc::downgrade(&cache)));
        cache
    }

    pub async fn get(self: &Arc<Self>, slug: &str) -> Result<Arc<Entry>> {
        let load = || self.flights.join(slug.to_owned(), || self.clone().load(slug.to_owned()));
        match self.memory.get(slug) {
            Some(entry)
                if !entry.is_outdated()
                    && entry.page.shop_edits == self.storefront.shop_edits() =>
            {
                self.memory_hits.increment(1);
                if entry.claim_refresh() {
                    drop(load());
                }
                Ok(entry)
            }
            None if !Slug::is_valid(slug)
                || !self.known.may_exist(slug)
                || self.missing.contains(slug) =>
            {
                answered_by("filter").increment(1);
                Err(Error::no_such_sale())
            }
            outdated => or_stale(load(), outdated).await,
        }
    }

    async fn load(self: Arc<Self>, slug: String) -> Result<Arc<Entry>> {
        let turn = timeout(WAIT_FOR_A_TURN, self.loads.acquire()).await;
        let _turn =
            turn.map_err(|_| Error::new(Code::Overloaded, "Too many pages are being loaded."))?;
        let floor = self.versions.floor(&slug);
        let Some(sale) = self.read_through(&slug, floor).await? else {
            self.memory.remove(&slug);
            self.missing.insert(&slug);
            if self.versions.floor(&slug) > floor {
                self.missing.remove(&slug);
            }
            return Err(Error::no_such_sale());
        };
        let entry = self.memory.insert(sale, &self.storefront);
        // An edit may have been announced while the old version was on its way here.
        entry.outdate_below(self.versions.floor(&slug));
        Ok(entry)
    }

    async fn read_through(&self, slug: &str, floor: i64) -> Result<Option<Sale>> {
        let from_redis =
            || async { self.shared.get(slug).await.filter(|sale| sale.version >= floor) };
        let lock = match self.locks.acquire_unless(slug, from_redis).await {
            Ok(lock) => lock,
            Err(sale) => {
                answered_by("redis").increment(1);
                return Ok(Some(sale));
            }
        };
        let sale = self.database.connection().await?.sale(slug).await?;
        answered_by("postgres").increment(1);
        if let Some(sale) = &sale {
            self.shared.put(sale).await;
        }
        drop(lock);
        Ok(sale)
    }
}

/// An old page is better than an error, and better than a long wait.
pub(crate) async fn or_stale<T>(
    loading: impl Future<Output = Result<T>>,
    stale: Option<T>,
) -> Result<T> {
    let Some(stale) = stale else { return loading.await };
    match timeout(WAIT_FOR_FRESH, loading).await {
        Ok(Ok(fresh)) => Ok(fresh),
        Ok(Err(error)) if error.code == Code::NotFound => Err(error),
        _ => {
            answered_by("stale").increment(1);
            Ok(stale)
        }
    }
}

fn answered_by(level: &'static str) -> Counter {
    counter!("seckill_cache_reads_total", "level" => level)
}

impl FeedSubscriber for Cache {
    /// The floor rises first, so a load that ends after this sees it.
    fn changed(&self, sale: &CatalogEntry) {
        self.versions.raise(&sale.slug, sale.version);
        self.known.insert(sale.slug.as_str());
        self.missing.remove(sale.slug.as_str());
        if self.memory.outdate_below(sale) {
            self.shared.remove_below(sale.slug.as_str(), sale.version);
        }
        self.upcoming.note(sale);
    }

    fn deleted(&self, DeletedSale { slug, version }: &DeletedSale) {
        self.versions.raise_above(slug, *version);
        self.memory.remove(slug.as_str());
        self.shared.remove_below(slug.as_str(), version + 1);
    }

    fn reloaded(&self, sales: &[CatalogEntry]) {
        sales.iter().for_each(|sale| self.changed(sale));
        self.known.replace(sales.iter().map(|sale| sale.slug.as_str()));
        self.memory.retain(sales);
    }

    fn settings_changed(&self, settings: &SharedSettings) {
        self.storefront.set_shop(&settings.shop);
    }

    fn lost(&self) {
        self.known.distrust();
    }
}
