use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use domain::Error;
use operations::Catalog;
use redis_client::{Node, Redis};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use web::Reply;

const CHECKS_AT_ONCE: usize = 1_000;

/// Readiness asks about the stores only where the instance sells, since pages are served through
/// an outage of both. Postgres counts only while every purchase has to wait for it.
pub fn routes(
    catalog: Arc<Catalog>,
    sells_on: Option<Redis>,
    leaving: CancellationToken,
) -> Router {
    let ready = move || async move {
        if !catalog.is_loaded() {
            return Err(Error::unavailable("The list of sales is not loaded yet.").into());
        }
        if leaving.is_cancelled() {
            return Err(Error::unavailable("This instance is stopping.").into());
        }
        if let Some(redis) = &sells_on {
            if !redis.can_sell() {
                let detail = "Redis is down, is a replica, or can't keep SECKILL_DURABILITY.";
                return Err(Error::unavailable(detail).into());
            }
            let is_trusted = |node: &Arc<Node>| node.is_up() && node.is_trusted().unwrap_or(false);
            if !catalog.is_current() && !redis.primaries().iter().any(is_trusted) {
                return Err(
                    Error::unavailable("Postgres is down, and purchases wait for it.").into()
                );
            }
        }
        alive().await
    };
    let routes = Router::new().route("/healthz", get(alive)).route("/readyz", get(ready));
    web::guard_operator(routes, "health", CHECKS_AT_ONCE)
}

async fn alive() -> Reply {
    Ok(web::json(StatusCode::OK, &json!({ "status": "ok" })))
}
