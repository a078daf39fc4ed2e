//! The operator's side, and the shop's backend's.
//!
//! | File | Job |
//! |---|---|
//! | `access` | who may call which route |
//! | `sales`, `orders`, `search`, `buyers`, `shop`, `webhooks`, `tokens` | the routes |
//! | `results` | a sale with its state and revenue |
//! | `import/` | sales from a spreadsheet |
//! | `paging` | lists by cursor |
//! | `console`, `readings`, `assets/` | the live console |
//! | `crowd` | the demo's crowd of buyers |

mod access;
mod buyers;
mod console;
mod crowd;
mod import;
mod orders;
mod paging;
mod readings;
mod results;
mod sales;
mod search;
mod shop;
mod tokens;
mod webhooks;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::get;
use domain::{Result, SaleId};
use metrics_exporter_prometheus::PrometheusHandle;
use operations::{Catalog, Orders, Stores};
use url::Url;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Reply;

pub use access::Access;
pub use crowd::Crowd;
pub use import::Imported;
pub use paging::Page;
pub use results::{SaleWithResults, Sold};

pub const CONNECTIONS: u32 = 6;
const REQUESTS_AT_ONCE: usize = 1_000;

#[derive(Clone)]
pub struct Settings {
    pub access: Arc<Access>,
    /// The other instances' admin listeners, whose metrics the console adds to this one's.
    pub peers: Vec<Url>,
    pub metrics: PrometheusHandle,
}

struct Admin {
    access: Arc<Access>,
    stores: Stores,
    orders: Orders,
    catalog: Arc<Catalog>,
}

impl Admin {
    fn id_of(&self, slug: &str) -> Result<SaleId> {
        Ok(self.catalog.find(slug)?.id)
    }
}

type Shared = axum::extract::State<Arc<Admin>>;

/// Every instance serves this, whatever its roles.
pub fn metrics_router(settings: &Settings) -> Router {
    let metrics = settings.metrics.clone();
    let render =
        move || async move { ([("content-type", "text/plain; version=0.0.4")], metrics.render()) };
    let routes = settings.access.guard(Router::new().route("/metrics", get(render)));
    web::guard_operator(routes, "metrics", REQUESTS_AT_ONCE)
}

pub fn router(
    stores: Stores,
    catalog: Arc<Catalog>,
    settings: Settings,
    crowd: Option<Crowd>,
) -> Router {
    let (api, operations) = OpenApiRouter::new()
        .routes(routes!(sales::create, sales::list))
        .routes(routes!(sales::show, sales::edit, sales::delete))
        .routes(routes!(sales::restock))
        .routes(routes!(sales::add_variant))
        .routes(routes!(sales::pause))
        .routes(routes!(sales::resume))
        .routes(routes!(sales::close))
        .routes(routes!(sales::recover))
        .routes(routes!(sales::show_recovery))
        .routes(routes!(sales::audit))
        .routes(routes!(shop::show_shop, shop::set_shop))
        .routes(routes!(import::import))
        .routes(routes!(search::find_orders))
        .routes(routes!(search::list_orders))
        .routes(routes!(orders::show_order))
        .routes(routes!(orders::pay))
        .routes(routes!(orders::refund))
        .routes(routes!(orders::cancel))
        .routes(routes!(orders::extend))
        .routes(routes!(buyers::block))
        .routes(routes!(buyers::unblock))
        .routes(routes!(buyers::list_blocked))
        .routes(routes!(buyers::erase))
        .routes(routes!(tokens::add_token, tokens::list_tokens))
        .routes(routes!(tokens::revoke_token))
        .routes(routes!(webhooks::add_webhook, webhooks::list_webhooks))
        .routes(routes!(webhooks::remove_webhook))
        .routes(routes!(webhooks::list_failures))
        .routes(routes!(webhooks::replay))
        .routes(routes!(webhooks::rotate_secret))
        .with_state(Arc::new(Admin {
            access: settings.access.clone(),
            orders: Orders::new(&stores),
            stores,
            catalog,
        }))
        .split_for_parts();
    let api = api
        .merge(readings::route(settings.clone(), crowd.as_ref().map(|crowd| crowd.shop.clone())));
    let api = api.merge(crowd.map(Crowd::route).unwrap_or_default());
    let routes = settings
        .access
        .guard(api)
        .merge(console::page())
        .merge(web::openapi::route("seckill admin API", [operations]));
    web::guard_operator(routes, "admin", REQUESTS_AT_ONCE)
}

fn ok(value: &impl serde::Serialize) -> Reply {
    Ok(web::json(StatusCode::OK, value))
}

fn no_content() -> Reply {
    Ok(StatusCode::NO_CONTENT.into_response())
}
