use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use domain::{Code, Error, Order, OrderId, Slug, Transition};
use serde::Serialize;
use utoipa::ToSchema;
use web::{NoInput, Path, Problem, Reply};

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
    api: State<Arc<Api>>,
    slug: Path<String>,
    headers: HeaderMap,
    _: NoInput,
) -> Reply {
    // Every buyer's list has this address. Given a minimum lifetime, as in its default policy,
    // CloudFront ignores both no-store and Vary, and would show one buyer's list to the next.
    if headers.contains_key("x-amz-cf-id") {
        let detail =
            "CloudFront may cache this answer for others. Use POST /api/sales/{slug}/orders/list.";
        return Err(Problem::bad_request(Error::new(Code::InvalidRequest, detail)));
    }
    list_by_post(api, slug, headers, NoInput).await
}

/// List the caller's orders in a sale, by a method that no cache stores.
#[utoipa::path(
    post,
    path = "/api/sales/{slug}/orders/list",
    params(("slug" = Slug, Path)),
    responses((status = 200, body = OwnOrders, description = "All of them, oldest first.")),
    security(("buyer" = [])),
)]
pub async fn list_by_post(
    State(api): State<Arc<Api>>,
    Path(slug): Path<String>,
    headers: HeaderMap,
    _: NoInput,
) -> Reply {
    let buyer = api.admit_buyer(&headers).await?.buyer;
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
    _: NoInput,
) -> Reply {
    let buyer = api.admit_buyer(&headers).await?.buyer;
    let order = api.orders.own(&*api.catalog.find(&slug)?, &buyer, id).await?;
    Ok(web::json(StatusCode::OK, &order))
}

/// Cancel one of the caller's unpaid orders, or leave the draw or the line.
#[utoipa::path(
    post,
    path = "/api/sales/{slug}/orders/{id}/cancel",
    params(("slug" = Slug, Path), ("id" = OrderId, Path)),
    responses((status = 200, body = Order, description = "Cancelled, now or earlier. Its units are the next buyer's.")),
    security(("buyer" = [])),
)]
pub async fn cancel(
    State(api): State<Arc<Api>>,
    Path(order): Path<(String, OrderId)>,
    headers: HeaderMap,
    _: NoInput,
) -> Reply {
    change_own_order(&api, &headers, order, Transition::Cancel).await
}

pub async fn change_own_order(
    api: &Api,
    headers: &HeaderMap,
    (slug, id): (String, OrderId),
    transition: Transition,
) -> Reply {
    let buyer = api.admit_buyer(headers).await?.buyer;
    let sale = api.catalog.find(&slug)?;
    let order = api.orders.own(&sale, &buyer, id).await?;
    Ok(web::json(StatusCode::OK, &api.orders.apply(&sale, &order, transition).await?))
}
