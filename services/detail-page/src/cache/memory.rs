use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Instant;

use domain::{CatalogEntry, Sale, Slug};
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::lifetime::{IN_MEMORY, jittered};
use crate::render::{Detail, Storefront};

const RETRY_REFRESH_AFTER_SECONDS: u64 = 1;

/// When it is full, a newcomer gets in only if it is asked for more often than what it would
/// push out. So a crawler, which asks for everything once, can't evict the hot sale.
pub fn bounded<K, V>(bytes: u64, size: fn(&V) -> usize) -> Cache<K, V>
where
    K: Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    let builder = Cache::builder().eviction_policy(EvictionPolicy::tiny_lfu()).max_capacity(bytes);
    builder.weigher(move |_, value| size(value) as u32).build()
}

/// An entry never leaves because of its age, so there is always a page to serve in an outage.
pub struct Entry {
    pub page: Arc<Detail>,
    loaded: Instant,
    refresh_after_seconds: AtomicU64,
    outdated: AtomicBool,
}

impl Entry {
    pub fn is_outdated(&self) -> bool {
        self.outdated.load(SeqCst)
    }

    pub fn outdate_below(&self, version: i64) {
        self.outdated.fetch_or(self.page.sale.version < version, SeqCst);
    }

    /// True for one caller, once the entry is due to be refreshed in the background.
    pub fn claim_refresh(&self) -> bool {
        let age = self.loaded.elapsed().as_secs();
        let postpone = |due| (age >= due).then_some(age + RETRY_REFRESH_AFTER_SECONDS);
        self.refresh_after_seconds.fetch_update(SeqCst, SeqCst, postpone).is_ok()
    }
}

pub struct Memory(Cache<Slug, Arc<Entry>>);

impl Memory {
    pub fn new(bytes: u64) -> Self {
        Self(bounded(bytes, |entry| entry.page.bytes_held()))
    }

    pub fn get(&self, slug: &str) -> Option<Arc<Entry>> {
        self.0.get(slug)
    }

    /// Renders only if the sale is newer than the one held, or the shop has been edited since.
    pub fn insert(&self, sale: Sale, storefront: &Storefront) -> Arc<Entry> {
        let page = match self.get(sale.slug.as_str()).map(|held| held.page.clone()) {
            Some(held) if held.sale.version >= sale.version => {
                match held.shop_edits == storefront.shop_edits() {
                    true => held,
                    false => Arc::new(storefront.detail(held.sale.clone())),
                }
            }
            _ => Arc::new(storefront.detail(sale)),
        };
        let entry = Arc::new(Entry {
            page,
            loaded: Instant::now(),
            refresh_after_seconds: jittered(IN_MEMORY).as_secs().into(),
            outdated: false.into(),
        });
        self.0.insert(entry.page.sale.slug.clone(), entry.clone());
        entry
    }

    /// Returns whether it held an older version.
    pub fn outdate_below(&self, sale: &CatalogEntry) -> bool {
        let older =
            self.get(sale.slug.as_str()).filter(|entry| entry.page.sale.version < sale.version);
        older.inspect(|entry| entry.outdate_below(sale.version)).is_some()
    }

    pub fn remove(&self, slug: &str) {
        self.0.invalidate(slug);
    }

    pub fn retain(&self, sales: &[CatalogEntry]) {
        let existing: HashSet<_> = sales.iter().map(|sale| sale.id).collect();
        for (slug, _) in self.0.iter().filter(|(_, entry)| !existing.contains(&entry.page.sale.id))
        {
            self.remove(slug.as_str());
        }
    }
}
