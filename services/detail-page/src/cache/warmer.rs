use std::collections::HashMap;
use std::sync::Weak;
use std::time::Duration;

use chrono::Utc;
use domain::{CatalogEntry, DateTime, Slug};
use parking_lot::Mutex;

use super::Cache;

const AHEAD: Duration = Duration::from_secs(60);
const EVERY: Duration = Duration::from_secs(1);

/// The sales that have yet to open.
#[derive(Default)]
pub struct Upcoming(Mutex<HashMap<Slug, DateTime>>);

impl Upcoming {
    pub fn note(&self, sale: &CatalogEntry) {
        if sale.opens_at > Utc::now() {
            self.0.lock().insert(sale.slug.clone(), sale.opens_at);
        }
    }

    fn take_due(&self) -> Vec<Slug> {
        let soon = Utc::now() + AHEAD;
        self.0.lock().extract_if(|_, opens_at| *opens_at <= soon).map(|(slug, _)| slug).collect()
    }
}

/// Loads each page shortly before its crowd arrives.
pub async fn keep_warming(cache: Weak<Cache>) {
    while let Some(cache) = cache.upgrade() {
        for slug in cache.upcoming.take_due() {
            // If this fails, the first visitor loads the page.
            let _ = cache.get(slug.as_str()).await;
        }
        drop(cache);
        tokio::time::sleep(EVERY).await;
    }
}
