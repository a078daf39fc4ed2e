use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use domain::{CatalogEntry, Order, Outcome, Placed, Purchase, Result};
use serde::Deserialize;
use utoipa::ToSchema;
use web::{Body, Path, Reply};

use crate::Api;

const MAX_BODY_BYTES: usize = 4096;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewOrder {
    #[schema(minimum = 1, maximum = 1000000)]
    quantity: i64,
}

/// Buy units of a sale.
#[utoipa::path(
    post,
    path = "/api/sales/{slug}/orders",
    params(
        ("slug" = domain::Slug, Path),
        ("Idempotency-Key" = String, Header, description = "The same for every retry of one purchase."),
    ),
    request_body = NewOrder,
    responses((status = 202, body = Order, description = "The units are the buyer's. A retry gets the same order.")),
    security(("buyer" = [])),
)]
pub async fn buy(State(api): State<Arc<Api>>, Path(slug): Path<String>, request: Request) -> Reply {
    let (sale, purchase) = validate(&api, &slug, request).await?;

    let order = if sale.archived {
        Box::pin(replay_archived(&api, &sale, &purchase)).await?
    } else {
        let (Purchase { id, buyer, quantity }, outcome) =
            api.reserver.submit(sale.id, purchase).await?;
        let receipt = outcome.into_receipt()?;
        let placed = Placed { id, buyer, quantity, placed_at: receipt.placed_at };
        Order::queued(sale.slug.clone(), placed, &receipt.price)
    };

    let mut response = web::json(StatusCode::ACCEPTED, &order);
    let location = format!("/api/sales/{slug}/orders/{}", order.id);
    response.headers_mut().insert(LOCATION, location.try_into().expect("slugs and IDs are ASCII"));
    Ok(response)
}

/// Everything that can be refused without the ledger. The request is freed before the wait for
/// it, which lets the connection reuse its buffer.
async fn validate(api: &Api, slug: &str, request: Request) -> Reply<(Arc<CatalogEntry>, Purchase)> {
    let (head, body) = request.into_parts();
    let buyer = api.admit_buyer(&head.headers).await?;
    let key = web::idempotency_key(&head.headers)?;
    let NewOrder { quantity } = Body::<_, MAX_BODY_BYTES>::read(&head.headers, body).await?;
    let sale = api.catalog.find(slug)?;
    let purchase = Purchase::new(sale.id, buyer, key, quantity)?;
    Ok((sale, purchase))
}

/// An archived sale has no ledger, but its winners may still retry.
async fn replay_archived(api: &Api, sale: &CatalogEntry, purchase: &Purchase) -> Result<Order> {
    let refusal = match api.orders.row(sale.id, purchase.id).await? {
        Some(order) if order.quantity == purchase.quantity => return Ok(order),
        Some(_) => Outcome::KeyReused,
        None => Outcome::Ended,
    };
    Err(refusal.into_receipt().expect_err("both are refusals"))
}
