//! Stands in for a shop's login and checkout. These routes exist only in demo mode.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use domain::{Buyer, Error, OrderId, Transition};
use serde_json::json;
use web::{NoInput, Path, Reply, TokenSettings};

use crate::Api;
use crate::orders::change_own_order;

/// A guest has no other way back to their orders.
const GUEST_FOR: Duration = Duration::from_secs(366 * 24 * 3600);

pub fn routes(tokens: TokenSettings) -> Router<Arc<Api>> {
    Router::new()
        .route("/api/demo/guests", post(move |_: NoInput| async move { guest(&tokens) }))
        .route("/api/demo/sales/{slug}/orders/{id}/pay", post(pay))
}

fn guest(tokens: &TokenSettings) -> Reply {
    let buyer = Buyer::new(format!("guest-{:012x}", fastrand::u64(..1 << 48)))?;
    let token = tokens
        .sign(&buyer, &[], GUEST_FOR)
        .ok_or(Error::unavailable("Guests need SECKILL_JWT_SECRET."))?;
    Ok(web::json(StatusCode::CREATED, &json!({ "buyer": buyer, "token": token })))
}

async fn pay(
    State(api): State<Arc<Api>>,
    Path(order): Path<(String, OrderId)>,
    headers: HeaderMap,
    _: NoInput,
) -> Reply {
    change_own_order(&api, &headers, order, Transition::Pay { reference: "demo".into() }).await
}
