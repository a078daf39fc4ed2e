use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use domain::Error;
use operations::Catalog;
use redis_client::Redis;
use serde_json::json;
use web::Reply;

/// Readiness ignores Postgres, which no purchase waits on, and asks of Redis only where the
/// instance sells: pages are served through an outage of both.
pub fn routes(catalog: Arc<Catalog>, sells_on: Option<Redis>) -> Router {
    let ready = move || async move {
        if !catalog.is_loaded() {
            return Err(Error::unavailable("The list of sales is not loaded yet.").into());
        }
        if sells_on.is_some_and(|redis| !redis.can_sell()) {
            return Err(Error::unavailable(
                "Redis is down, or set up so that it could lose orders.",
            )
            .into());
        }
        alive().await
    };
    Router::new().route("/healthz", get(alive)).route("/readyz", get(ready))
}

async fn alive() -> Reply {
    Ok(web::json(StatusCode::OK, &json!({ "status": "ok" })))
}
