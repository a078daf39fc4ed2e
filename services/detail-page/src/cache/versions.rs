use chrono::Utc;
use domain::Slug;
use moka::sync::Cache;

use super::lifetime::IN_REDIS;

/// The oldest acceptable version of each sale that changed lately. This is what invalidates the
/// copy in Redis, even if Redis was out of reach at the time. An older edit needs no floor,
/// because every copy from before it has expired.
pub struct Versions(Cache<Slug, i64>);

impl Default for Versions {
    fn default() -> Self {
        Self(Cache::builder().time_to_live(IN_REDIS * 2).build())
    }
}

impl Versions {
    pub fn floor(&self, slug: &str) -> i64 {
        self.0.get(slug).unwrap_or(0)
    }

    pub fn raise(&self, slug: &Slug, version: i64) {
        if version > (Utc::now() - IN_REDIS * 2).timestamp_micros() {
            self.0.insert(slug.clone(), version);
        }
    }

    /// However long ago its last edit was, no copy of a deleted sale is acceptable.
    pub fn raise_above(&self, slug: &Slug, version: i64) {
        self.0.insert(slug.clone(), self.floor(slug.as_str()).max(version + 1));
    }
}
