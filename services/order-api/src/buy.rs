use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use domain::{CatalogEntry, Order, Outcome, Purchase, PurchaseOptions, Result};
use serde::Deserialize;
use utoipa::ToSchema;
use web::{Body, Path, Reply};

use crate::reserver::Judged;
use crate::{Api, confirmation};

const MAX_BODY_BYTES: usize = 4096;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewOrder {
    #[schema(minimum = 1, maximum = 1000000)]
    quantity: i64,
    /// The ID of a variant, in a sale that has them.
    variant: Option<String>,
    /// In a sale with a waiting list, join the line if too few units are left.
    #[serde(default)]
    wait: bool,
    /// The unit price that the buyer saw. If the sale has another, the purchase is refused.
    #[schema(minimum = 0)]
    price_minor: Option<i64>,
    /// Likewise for the currency.
    #[schema(example = "USD")]
    currency: Option<String>,
}

/// Buy units of a sale, enter its draw, or join its line.
#[utoipa::path(
    post,
    path = "/api/sales/{slug}/orders",
    params(
        ("slug" = domain::Slug, Path),
        ("Idempotency-Key" = String, Header, description = "The same for every retry of one purchase."),
    ),
    request_body = NewOrder,
    responses((status = 202, body = Order, description = "The units are the buyer's, unless the status is `waiting`. A retry gets the same order.")),
    security(("buyer" = [])),
)]
pub async fn buy(State(api): State<Arc<Api>>, Path(slug): Path<String>, request: Request) -> Reply {
    let ValidPurchase { sale, purchase, variant_id } = validate(&api, &slug, request).await?;
    let span = tracing::debug_span!(target: "order", "order", id = %purchase.id, sale = slug);

    let order = if sale.archived {
        Box::pin(replay_archived(&api, &sale, &purchase)).await?
    } else {
        let Judged { purchase, outcome, announcement } =
            api.reserver.submit(sale.id, purchase).await?;
        tracing::debug!(target: "order", parent: &span, outcome = <&str>::from(&outcome), "judged");
        let is_new = matches!(outcome, Outcome::Accepted(_));
        let receipt = outcome.into_receipt()?;
        let ticket = receipt.is_entry.then_some(purchase.buyer_hash.into());
        let order = Order::from_ledger(
            sale.slug.clone(),
            purchase.placed(&receipt),
            variant_id,
            &receipt.price,
        );
        let order = Order { ticket, ahead: receipt.ahead, ..order };
        match announcement {
            None => order,
            Some(announcement) => {
                Box::pin(confirmation::confirm(
                    &api.orders,
                    &sale,
                    order,
                    is_new.then_some(announcement),
                ))
                .await?
            }
        }
    };

    let mut response = web::json(StatusCode::ACCEPTED, &order);
    let location = format!("/api/sales/{slug}/orders/{}", order.id);
    response.headers_mut().insert(LOCATION, location.try_into().expect("slugs and IDs are ASCII"));
    Ok(response)
}

struct ValidPurchase {
    sale: Arc<CatalogEntry>,
    purchase: Purchase,
    variant_id: Option<String>,
}

/// Everything that can be refused without the ledger. The request is dropped before the wait for
/// Redis, so the connection can reuse its buffer.
async fn validate(api: &Api, slug: &str, request: Request) -> Reply<ValidPurchase> {
    let (head, body) = request.into_parts();
    web::check_no_query(&head.uri)?;
    let identity = api.admit_buyer(&head.headers).await?;
    api.blocked.check(&identity.buyer)?;
    let key = web::idempotency_key(&head.headers)?;
    let NewOrder { quantity, variant, wait, price_minor, currency } =
        Body::<_, MAX_BODY_BYTES>::read(&head.headers, body).await?;
    let sale = api.catalog.find(slug)?;
    let early = sale.early_group.as_ref().is_some_and(|group| identity.is_in_group(group));
    let mut purchase = Purchase::new(&sale, identity.buyer, key, quantity, variant.as_deref())?;
    purchase.options = PurchaseOptions::new(wait, early, price_minor, currency.as_deref())?;
    Ok(ValidPurchase { sale, purchase, variant_id: variant })
}

/// An archived sale has no ledger, but its winners may still retry.
async fn replay_archived(api: &Api, sale: &CatalogEntry, purchase: &Purchase) -> Result<Order> {
    match api.orders.own_row(sale, &purchase.buyer, purchase.id).await? {
        Some(row) => confirmation::same_purchase(row, purchase.quantity, purchase.variant),
        None => Err(Outcome::Ended.into_receipt().expect_err("it is a refusal")),
    }
}
