//! The reading crowd: static pages, and a cache that keeps it away from Postgres.
//!
//! | File | Job |
//! |---|---|
//! | `routes` | the public reads |
//! | `render/` | the storefront's HTML |
//! | `assets/` | its styles, and the buy box's script, which starts in `buy-box/start.js` |
//! | `cache/` | memory, then Redis, then Postgres; one file for each defence |
//! | `front` | the list of sales |
//! | `entries` | a draw's file of entries |
//! | `status` | the one small document that changes |

pub mod cache;
mod entries;
mod front;
mod render;
mod routes;
mod status;

use std::sync::Arc;

use axum::Router;
use database::FeedSubscriber;
use operations::Stores;
use redis_client::Redis;
use url::Url;
use utoipa::openapi::OpenApi;

use crate::cache::{Cache, Locks};
use crate::entries::EntryFiles;
use crate::front::Front;
use crate::render::Storefront;
use crate::status::Statuses;

pub const CONNECTIONS: u32 = 4;

#[derive(Default)]
pub struct Settings {
    pub demo: bool,
    pub login_url: Option<Url>,
    pub checkout_url: Option<Url>,
    pub memory_bytes: u64,
}

pub struct Pages {
    cache: Arc<Cache>,
    entry_files: Arc<EntryFiles>,
    front: Arc<Front>,
    statuses: Arc<Statuses>,
    storefront: Arc<Storefront>,
}

impl Pages {
    /// `lock_nodes` are independent servers. With more than one, the lock is a Redlock.
    pub fn new(
        stores: Stores,
        shared: Redis,
        lock_nodes: Vec<Redis>,
        settings: Settings,
    ) -> Arc<Self> {
        let memory_bytes = settings.memory_bytes;
        let storefront = Arc::new(Storefront::new(settings));
        Arc::new(Self {
            cache: Cache::new(
                stores.database.clone(),
                shared,
                Locks::new(lock_nodes),
                storefront.clone(),
                memory_bytes,
            ),
            entry_files: EntryFiles::new(stores.database.clone()),
            front: Front::new(stores.database, storefront.clone()),
            statuses: Statuses::new(stores.redis),
            storefront,
        })
    }

    pub fn subscribers(&self) -> [Arc<dyn FeedSubscriber>; 2] {
        [self.cache.clone(), self.front.clone()]
    }

    pub fn router(self: Arc<Self>) -> Router {
        let assets = self.storefront.file_routes();
        Router::from(routes::all()).with_state(self).merge(assets)
    }
}

pub fn openapi() -> OpenApi {
    routes::all().into_openapi()
}
