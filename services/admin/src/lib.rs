//! The operator's side, and the shop's backend's.
//!
//! | File | Job |
//! |---|---|
//! | `sales`, `orders`, `shop`, `webhooks` | the routes |
//! | `import/` | sales from a spreadsheet |
//! | `paging` | lists by cursor |
//! | `console`, `readings`, `assets/` | the live console |
//! | `crowd` | the demo's crowd of buyers |

mod console;
mod crowd;
mod import;
mod orders;
mod paging;
mod readings;
mod sales;
mod shop;
mod webhooks;

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::routing::get;
use domain::{Code, Error, Result, SaleId};
use metrics_exporter_prometheus::PrometheusHandle;
use operations::{Catalog, Orders, Stores};
use url::Url;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Reply;

pub use crowd::Crowd;
pub use import::Imported;
pub use paging::Page;

pub const CONNECTIONS: u32 = 6;
const REQUESTS_AT_ONCE: usize = 1_000;

#[derive(Clone)]
pub struct Settings {
    pub token: String,
    /// The other instances' admin listeners, whose metrics the console adds to this one's.
    pub peers: Vec<Url>,
    pub metrics: PrometheusHandle,
}

struct Admin {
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
    let routes = behind_token(Router::new().route("/metrics", get(render)), &settings.token);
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
        .routes(routes!(sales::show, sales::edit))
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
        .routes(routes!(orders::list_orders))
        .routes(routes!(orders::show_order))
        .routes(routes!(orders::pay))
        .routes(routes!(orders::refund))
        .routes(routes!(orders::cancel))
        .routes(routes!(orders::extend))
        .routes(routes!(webhooks::add_webhook, webhooks::list_webhooks))
        .routes(routes!(webhooks::remove_webhook))
        .routes(routes!(webhooks::list_failures))
        .routes(routes!(webhooks::replay))
        .routes(routes!(webhooks::rotate_secret))
        .with_state(Arc::new(Admin { orders: Orders::new(&stores), stores, catalog }))
        .split_for_parts();
    let api = api.merge(readings::route(settings.clone(), crowd.is_some()));
    let api = api.merge(crowd.map(Crowd::route).unwrap_or_default());
    let routes = behind_token(api, &settings.token)
        .merge(console::page())
        .merge(web::openapi::route("seckill admin API", [operations]));
    web::guard_operator(routes, "admin", REQUESTS_AT_ONCE)
}

fn behind_token(routes: Router, token: &str) -> Router {
    let token: Arc<str> = token.into();
    routes.route_layer(from_fn(move |request, next| check_token(token.clone(), request, next)))
}

async fn check_token(token: Arc<str>, request: Request, next: Next) -> Reply {
    match verify_slices_are_equal(web::bearer(request.headers())?, token.as_bytes()) {
        Ok(()) => Ok(next.run(request).await),
        Err(_) => Err(Error::new(Code::Unauthorized, "The admin token is wrong.").into()),
    }
}

fn ok(value: &impl serde::Serialize) -> Reply {
    Ok(web::json(axum::http::StatusCode::OK, value))
}
