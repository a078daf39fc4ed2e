//! The buyer's side: buy, look up, cancel.
//!
//! | File | Job |
//! |---|---|
//! | `buy` | the purchase route |
//! | `reserver` | many purchases into one call to the ledger |
//! | `confirmation` | the wait for Postgres, where Redis is not trusted |
//! | `orders` | a buyer's own orders |
//! | `demo` | guests and pretend payment, for the demo shop only |

mod buy;
mod confirmation;
mod demo;
mod orders;
mod reserver;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use axum::response::Response;
use domain::Result;
use operations::{BlockedBuyers, Catalog, Orders, Stores};
use tower_http::cors::CorsLayer;
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::{Admission, Identity, RateLimit, TokenSettings, Tokens};

pub use reserver::{Reserver, reserver};

pub const CONNECTIONS: u32 = 6;

pub struct Settings {
    pub tokens: TokenSettings,
    pub per_buyer: NonZeroU32,
    pub max_in_flight: usize,
    pub max_backlog: u64,
    pub allowed_origins: Vec<HeaderValue>,
    pub demo: bool,
    pub blocked: Arc<BlockedBuyers>,
}

struct Api {
    orders: Orders,
    catalog: Arc<Catalog>,
    blocked: Arc<BlockedBuyers>,
    reserver: Reserver,
    tokens: Tokens,
    per_buyer: RateLimit,
}

impl Api {
    async fn admit_buyer(&self, headers: &HeaderMap) -> Result<Identity> {
        let identity = self.tokens.verify(web::bearer(headers)?).await?;
        self.per_buyer.check(&identity.buyer)?;
        Ok(identity)
    }
}

type Routes = OpenApiRouter<Arc<Api>>;

fn purchases() -> Routes {
    Routes::new().routes(routes!(buy::buy))
}

fn look_ups() -> Routes {
    Routes::new()
        .routes(routes!(orders::list))
        .routes(routes!(orders::list_by_post))
        .routes(routes!(orders::show))
        .routes(routes!(orders::cancel))
}

pub fn openapi() -> OpenApi {
    purchases().merge(look_ups()).into_openapi()
}

pub fn router(
    stores: Stores,
    catalog: Arc<Catalog>,
    admission: &Arc<Admission>,
    settings: Settings,
) -> Router {
    let api = Arc::new(Api {
        // No sale gets more than half of the places, so a hot one can't starve another.
        reserver: reserver(
            stores.redis.clone(),
            settings.max_in_flight.div_ceil(2),
            settings.max_backlog,
        ),
        tokens: Tokens::new(&settings.tokens, settings.max_in_flight),
        per_buyer: RateLimit::new(settings.per_buyer, "This buyer sends too many requests."),
        orders: Orders::new(&stores),
        blocked: settings.blocked,
        catalog,
    });
    let mut look_ups = Router::from(look_ups());
    if settings.demo {
        look_ups = look_ups.merge(demo::routes(settings.tokens));
    }
    let look_ups = look_ups.route_layer(axum::middleware::map_response(vary_by_token));
    // Look-ups wait on Postgres, so they have places of their own, and never a purchase's.
    let look_ups = admission.guard(
        look_ups.with_state(api.clone()),
        "orders",
        settings.max_in_flight.div_ceil(4),
    );
    let purchases = admission.guard(
        Router::from(purchases()).with_state(api),
        "purchases",
        settings.max_in_flight,
    );
    let routes = web::with_fallbacks(purchases.merge(look_ups));
    if settings.allowed_origins.is_empty() {
        routes
    } else {
        routes.route_layer(cors(settings.allowed_origins))
    }
}

/// For a cache that stores an answer despite `no-store`.
async fn vary_by_token(mut response: Response) -> Response {
    response.headers_mut().append(header::VARY, HeaderValue::from_static("Authorization"));
    response
}

fn cors(origins: Vec<HeaderValue>) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(origins)
        .allow_methods([Method::GET, Method::POST])
        .allow_headers([
            header::AUTHORIZATION,
            header::CONTENT_TYPE,
            HeaderName::from_static("idempotency-key"),
        ])
        .expose_headers([header::LOCATION, header::RETRY_AFTER])
        .max_age(Duration::from_secs(7200))
}
