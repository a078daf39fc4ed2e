//! Wiring: from settings to each role's routes and background tasks.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use database::{Database, FeedSubscriber};
use detail_page::Pages;
use metrics_exporter_prometheus::PrometheusHandle;
use operations::{BlockedBuyers, Catalog, Stores};
use redis_client::{Policy, Redis, RedisUrl};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use web::Admission;

use super::{Arguments, Role, checks, demo};
use crate::health;
use crate::settings::{Settings, redis_url};

/// Enough for an office or a campus behind one address.
const PER_ADDRESS: NonZeroU32 = NonZeroU32::new(1_000).unwrap();
/// A demo's crowd all comes from one machine.
const PER_ADDRESS_IN_DEMO: NonZeroU32 = NonZeroU32::new(1_000_000).unwrap();

/// Every open page polls its status, while few of its visitors are buying.
const PAGE_READS_PER_ORDER_REQUEST: NonZeroU32 = NonZeroU32::new(10).unwrap();

pub struct Started {
    pub public: Router,
    pub admin: Router,
    /// Dropping this stops them.
    pub _tasks: JoinSet<()>,
}

pub async fn start(
    arguments: &Arguments,
    metrics: PrometheusHandle,
    leaving: CancellationToken,
) -> Result<Started> {
    let Arguments { roles, demo_url, settings } = arguments;
    let (has, demo) = (|role| roles.contains(&role), demo_url.is_some());
    let ((url, policy), database) = (settings.stores.redis()?, settings.stores.database()?);
    let tokens = has(Role::Orders).then(|| settings.login.tokens()).transpose()?;
    let token = settings.admin_token.clone().filter(|token| token.len() >= 16);
    let token = token.context("set SECKILL_ADMIN_TOKEN to a secret of 16 bytes or more")?;
    let (access, blocked) = (admin::Access::new(token), Arc::new(BlockedBuyers::default()));
    let admin_settings =
        admin::Settings { access: access.clone(), peers: settings.peers.clone(), metrics };

    let redis = checks::redis(url.clone(), policy).await?;
    let stores = |role, connections| Stores {
        database: Database::new(&database, role, connections),
        redis: redis.clone(),
    };
    let feed = stores("feed", 1);
    checks::postgres(&feed.database, policy.durability).await?;
    if demo && has(Role::Admin) {
        demo::create_sales(&feed).await?;
    }

    let catalog = Arc::new(Catalog::default());
    let health = health::routes(catalog.clone(), has(Role::Orders).then(|| redis.clone()), leaving);
    let description =
        web::openapi::route("seckill", [order_api::openapi(), detail_page::openapi()]);
    let mut public = health.clone();
    let mut cacheable = description;
    let mut admin = health.merge(admin::metrics_router(&admin_settings));
    let mut subscribers: Vec<Arc<dyn FeedSubscriber>> = vec![access, blocked.clone()];
    let mut tasks = JoinSet::new();

    if let Some(tokens) = tokens {
        public = order_routes(
            stores("orders", order_api::CONNECTIONS),
            catalog.clone(),
            blocked,
            tokens,
            settings,
            demo,
        )
        .merge(public);
    }
    if has(Role::Page) {
        let pages = pages(stores("page", detail_page::CONNECTIONS), url, settings, demo).await?;
        subscribers.extend(pages.subscribers());
        cacheable = cacheable.merge(pages.router());
    }
    let page_reads = per_address(settings, demo).saturating_mul(PAGE_READS_PER_ORDER_REQUEST);
    let admission = Admission::for_pages(page_reads, settings.limits.trusted_proxies.clone());
    public =
        public.merge(admission.guard(cacheable, "pages", settings.limits.max_connections as usize));
    if has(Role::Admin) {
        let crowd = demo_url
            .clone()
            .map(|shop| anyhow::Ok(admin::Crowd::new(shop, settings.login.tokens()?)?))
            .transpose()?;
        admin = admin.merge(admin::router(
            stores("admin", admin::CONNECTIONS),
            catalog.clone(),
            admin_settings,
            crowd,
        ));
    }
    if has(Role::Writer) {
        let archive_after = Duration::from_secs(settings.archive_seconds.into());
        // A step is a chain of round trips, and is shortest when no reply has to wake a second thread.
        let writer = order_writer::run(
            stores("writer", order_writer::CONNECTIONS),
            stores("writer steps", order_writer::SHARED_STEP_CONNECTIONS),
            archive_after,
        );
        tasks.spawn_on(writer, &web::runtime_on_own_thread("writer".into())?);
        // Apart, so that no receiver can keep an order waiting.
        tasks.spawn(order_writer::send_webhooks(Database::new(
            &database,
            "webhooks",
            order_writer::WEBHOOK_CONNECTIONS,
        )));
    }

    // Last, so that a sale which the catalog has is known to the pages too.
    subscribers.push(catalog.clone());
    tasks.spawn(feed.database.follow(subscribers));
    while !catalog.is_loaded() {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    tasks.spawn(operations::report_backlog(redis, catalog));
    Ok(Started {
        public: web::with_fallbacks(public),
        admin: web::with_fallbacks(admin),
        _tasks: tasks,
    })
}

fn per_address(settings: &Settings, demo: bool) -> NonZeroU32 {
    settings.limits.limit_per_address.unwrap_or(if demo {
        PER_ADDRESS_IN_DEMO
    } else {
        PER_ADDRESS
    })
}

fn order_routes(
    stores: Stores,
    catalog: Arc<Catalog>,
    blocked: Arc<BlockedBuyers>,
    tokens: web::TokenSettings,
    settings: &Settings,
    demo: bool,
) -> Router {
    let limits = &settings.limits;
    let per_address = per_address(settings, demo);
    let settings = order_api::Settings {
        tokens,
        per_buyer: limits.limit_per_buyer,
        max_in_flight: limits.max_in_flight as usize,
        max_backlog: limits.max_backlog,
        allowed_origins: settings.shop.allowed_origins.clone(),
        demo,
        blocked,
    };
    order_api::router(
        stores,
        catalog,
        &Admission::new(per_address, limits.trusted_proxies.clone()),
        settings,
    )
}

async fn pages(
    stores: Stores,
    ledger: RedisUrl,
    settings: &Settings,
    demo: bool,
) -> Result<Arc<Pages>> {
    let shop = settings.shop.clone();
    let url = shop.cache_url.map_or(Ok(ledger), |url| redis_url("SECKILL_CACHE_URL", &url))?;
    let shared = Redis::connect(url, Policy::CACHE).await;
    let mut lock_nodes = Vec::new();
    for url in &shop.lock_urls {
        lock_nodes.push(Redis::connect(redis_url("SECKILL_LOCK_URLS", url)?, Policy::CACHE).await);
    }
    if lock_nodes.is_empty() {
        lock_nodes.push(shared.clone());
    }
    let (login_url, checkout_url, memory_bytes) =
        (shop.login_url, shop.checkout_url, u64::from(shop.cache_megabytes) << 20);
    Ok(Pages::new(
        stores,
        shared,
        lock_nodes,
        detail_page::Settings { demo, login_url, checkout_url, memory_bytes },
    ))
}
