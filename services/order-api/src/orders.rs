use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use database::Step;
use domain::{Order, OrderId, Slug};
use serde::Serialize;
use utoipa::ToSchema;
use web::{Path, Reply};

use crate::Api;

#[derive(Serialize, ToSchema)]
struct OwnOrders {
    items: Vec<Order>,
}

/// List the caller's orders in a sale.
#[utoipa::path(
    get,
    path = "/api/sales/{slug}/orders",
    params(("slug" = Slug, Path)),
    responses((status = 200, body = OwnOrders, description = "All of them, oldest first.")),
    security(("buyer" = [])),
)]
pub async fn list(
    State(api): State<Arc<Api>>,
    Path(slug): Path<String>,
    headers: HeaderMap,
) -> Reply {
    let buyer = api.admit_buyer(&headers).await?;
    let items = api.orders.all_of(&*api.catalog.find(&slug)?, &buyer).await?;
    Ok(web::json(StatusCode::OK, &OwnOrders { items }))
}

/// Read one of the caller's orders.
#[utoipa::path(
    get,
    path = "/api/sales/{slug}/orders/{id}",
    params(("slug" = Slug, Path), ("id" = OrderId, Path)),
    responses((status = 200, body = Order, description = "The order as it is now.")),
    security(("buyer" = [])),
)]
pub async fn show(
    State(api): State<Arc<Api>>,
    Path((slug, id)): Path<(String, OrderId)>,
    headers: HeaderMap,
) -> Reply {
    let buyer = api.admit_buyer(&headers).await?;
    let order = api.orders.own(&*api.catalog.find(&slug)?, &buyer, id).await?;
    Ok(web::json(StatusCode::OK, &order))
}

/// Cancel one of the caller's unpaid orders.
#[utoipa::path(
    post,
    path = "/api/sales/{slug}/orders/{id}/cancel",
    params(("slug" = Slug, Path), ("id" = OrderId, Path)),
    responses((status = 200, body = Order, description = "Cancelled, now or earlier. Its units are on sale again.")),
    security(("buyer" = [])),
)]
pub async fn cancel(
    State(api): State<Arc<Api>>,
    Path(order): Path<(String, OrderId)>,
    headers: HeaderMap,
) -> Reply {
    step_own_order(&api, &headers, order, Step::Cancel).await
}

pub async fn step_own_order(
    api: &Api,
    headers: &HeaderMap,
    (slug, id): (String, OrderId),
    step: Step,
) -> Reply {
    let buyer = api.admit_buyer(headers).await?;
    let sale = api.catalog.find(&slug)?;
    let order = api.orders.own(&sale, &buyer, id).await?;
    Ok(web::json(StatusCode::OK, &api.orders.take_step(&sale, &order, step).await?))
}
