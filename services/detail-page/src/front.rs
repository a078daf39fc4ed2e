use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use database::{Database, DeletedSale, FeedSubscriber, SharedSettings};
use domain::{CatalogEntry, Result};
use parking_lot::RwLock;
use web::Asset;

use crate::cache::Flights;
use crate::render::Storefront;

const SALES_SHOWN: i64 = 60;

/// The list of sales, rendered again only after one of them, or the shop, has changed.
pub struct Front {
    database: Database,
    storefront: Arc<Storefront>,
    changes: AtomicU64,
    /// With the number of changes that it includes.
    rendered: RwLock<Option<(u64, Arc<Asset>)>>,
    flights: Flights<(), Arc<Asset>>,
}

impl Front {
    pub fn new(database: Database, storefront: Arc<Storefront>) -> Arc<Self> {
        Arc::new(Self {
            database,
            storefront,
            changes: 0.into(),
            rendered: None.into(),
            flights: Flights::default(),
        })
    }

    pub async fn get(self: &Arc<Self>) -> Result<Arc<Asset>> {
        let rendered = self.rendered.read().clone();
        match rendered {
            Some((changes, page)) if changes == self.changes.load(SeqCst) => Ok(page),
            outdated => {
                let loading = self.flights.join((), || self.clone().render());
                crate::cache::or_stale(loading, outdated.map(|(_, page)| page)).await
            }
        }
    }

    async fn render(self: Arc<Self>) -> Result<Arc<Asset>> {
        let changes = self.changes.load(SeqCst);
        let sales = self.database.connection().await?.current_sales(SALES_SHOWN).await?;
        let page = Arc::new(self.storefront.front(&sales));
        *self.rendered.write() = Some((changes, page.clone()));
        Ok(page)
    }
}

impl FeedSubscriber for Front {
    fn changed(&self, _: &CatalogEntry) {
        self.changes.fetch_add(1, SeqCst);
    }

    fn settings_changed(&self, _: &SharedSettings) {
        self.changes.fetch_add(1, SeqCst);
    }

    fn deleted(&self, _: &DeletedSale) {
        self.changes.fetch_add(1, SeqCst);
    }

    fn reloaded(&self, _: &[CatalogEntry]) {
        self.changes.fetch_add(1, SeqCst);
    }
}
