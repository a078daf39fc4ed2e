use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use database::{DeletedSale, FeedSubscriber};
use domain::{CatalogEntry, Code, Error, Result, Sale, Slug};
use foldhash::HashMap;
use parking_lot::RwLock;

/// Every sale, kept current by Postgres's notifications.
#[derive(Default)]
pub struct Catalog {
    sales: RwLock<HashMap<Slug, Arc<CatalogEntry>>>,
    /// Whether a slug that is missing here is missing in Postgres too.
    current: AtomicBool,
    loaded: AtomicBool,
}

impl Catalog {
    pub fn find(&self, slug: &str) -> Result<Arc<CatalogEntry>> {
        match self.sales.read().get(slug) {
            Some(sale) => Ok(sale.clone()),
            None if !Slug::is_valid(slug) => {
                Err(Error::new(Code::NotFound, format!("A sale's slug {}.", Slug::RULE)))
            }
            None if self.current.load(Relaxed) => Err(Error::no_such_sale()),
            None => Err(Error::unavailable("The list of sales is out of reach. Try again.")),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.load(Relaxed)
    }

    /// Whether Postgres answered when it was last asked.
    pub fn is_current(&self) -> bool {
        self.current.load(Relaxed)
    }

    /// Those that have a ledger.
    pub fn live_sales(&self) -> Vec<Arc<CatalogEntry>> {
        self.sales.read().values().filter(|sale| !sale.archived).cloned().collect()
    }

    /// Waits a moment for a new sale or variant, so that its creator can use it at once.
    pub async fn wait_for(&self, sale: &Sale) {
        wait_for_feed(|| {
            self.find(sale.slug.as_str()).is_ok_and(|known| known.version >= sale.version)
        })
        .await;
    }
}

/// Waits until this instance has heard of a change that it has committed, or for a second.
pub async fn wait_for_feed(has_heard: impl Fn() -> bool) {
    for _ in 0..500 {
        if has_heard() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

impl FeedSubscriber for Catalog {
    fn changed(&self, sale: &CatalogEntry) {
        self.sales.write().insert(sale.slug.clone(), Arc::new(sale.clone()));
    }

    fn deleted(&self, sale: &DeletedSale) {
        let mut sales = self.sales.write();
        if sales.get(&sale.slug).is_some_and(|known| known.version <= sale.version) {
            sales.remove(&sale.slug);
        }
    }

    fn reloaded(&self, sales: &[CatalogEntry]) {
        let sales = sales.iter().map(|sale| (sale.slug.clone(), Arc::new(sale.clone()))).collect();
        *self.sales.write() = sales;
        self.current.store(true, Relaxed);
        self.loaded.store(true, Relaxed);
    }

    fn lost(&self) {
        self.current.store(false, Relaxed);
    }
}
