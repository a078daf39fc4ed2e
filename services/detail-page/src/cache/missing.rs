use std::time::Duration;

use moka::sync::Cache;

const SLUGS_HELD: u64 = 10_000;
const FOR: Duration = Duration::from_secs(5);

/// Slugs that Postgres didn't have a moment ago. They stay in this process, so that made-up ones
/// can't fill a Redis that must not evict.
pub struct Missing(Cache<String, ()>);

impl Default for Missing {
    fn default() -> Self {
        Self(Cache::builder().max_capacity(SLUGS_HELD).time_to_live(FOR).build())
    }
}

impl Missing {
    pub fn contains(&self, slug: &str) -> bool {
        self.0.contains_key(slug)
    }

    pub fn insert(&self, slug: &str) {
        self.0.insert(slug.to_owned(), ());
    }

    pub fn remove(&self, slug: &str) {
        self.0.invalidate(slug);
    }
}
