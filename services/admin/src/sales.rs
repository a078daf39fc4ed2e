use axum::http::{HeaderMap, StatusCode};
use database::Recovery;
use domain::input::check_text;
use domain::{Error, JsonObject, NewSale, NewVariant, Sale, SaleFields, Slug};
use futures_util::{StreamExt, stream};
use operations::{Audit, wait_for_feed};
use serde::Deserialize;
use utoipa::openapi::{RefOr, Schema};
use utoipa::{IntoParams, PartialSchema, ToSchema};
use web::{Body, NoInput, Path, Query, Reply};

use crate::paging::{Page, Paging};
use crate::results::SaleWithResults;
use crate::{Admin, Shared, no_content, ok};

const LEDGERS_AT_ONCE: usize = 16;

/// Create a sale.
#[utoipa::path(post, path = "/admin/sales", request_body = NewSale, security(("admin" = [])),
    responses((status = 201, body = SaleWithResults, description = "Every instance knows it within a second.")))]
pub async fn create(admin: Shared, Body(draft): Body<JsonObject>) -> Reply {
    let sale = admin
        .stores
        .create(&[NewSale::from_json(draft)?])
        .await?
        .ok_or_else(Error::no_such_sale)?;
    answer_with(&admin, StatusCode::CREATED, sale).await
}

/// Once this instance can use the sale as it is now.
async fn answer_with(admin: &Admin, status: StatusCode, sale: Sale) -> Reply {
    admin.catalog.wait_for(&sale).await;
    Ok(web::json(status, &admin.read_results(sale.id).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SaleSearch {
    /// Part of the slug or the title, in any letter case.
    #[serde(default)]
    search: String,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 10000, default = 100)]
    limit: Option<i64>,
}

/// List the sales.
#[utoipa::path(get, path = "/admin/sales", params(SaleSearch), security(("admin" = [])),
    responses((status = 200, body = Page<SaleWithResults>, description = "By slug.")))]
pub async fn list(
    admin: Shared,
    Query(SaleSearch { search, cursor, limit }): Query<SaleSearch>,
) -> Reply {
    check_text("search", &search, 200, &[])?;
    let paging = Paging { cursor, limit };
    let (after, rows) = (paging.after_slug()?, paging.rows_to_read()?);
    let sales =
        admin.stores.database.connection().await?.sale_results_after(after, &search, rows).await?;
    let sales = stream::iter(sales)
        .map(|sale| admin.with_results(sale))
        .buffered(LEDGERS_AT_ONCE)
        .collect()
        .await;
    ok(&paging.page(sales, |one: &SaleWithResults| one.sale.slug.to_string())?)
}

/// Read a sale.
#[utoipa::path(get, path = "/admin/sales/{slug}", params(("slug" = Slug, Path)), security(("admin" = [])),
    responses((status = 200, body = SaleWithResults, description = "The sale.")))]
pub async fn show(admin: Shared, Path(slug): Path<Slug>, _: NoInput) -> Reply {
    let sale = admin.stores.database.connection().await?.catalog_entry(slug.as_str()).await?;
    ok(&admin.read_results(sale.id).await?)
}

/// Delete a closed sale and its orders. None may be unpaid, and none paid unless it is a rehearsal.
#[utoipa::path(delete, path = "/admin/sales/{slug}", params(("slug" = Slug, Path)), security(("admin" = [])),
    responses((status = 204, description = "Its slug is free.")))]
pub async fn delete(admin: Shared, Path(slug): Path<String>, _: NoInput) -> Reply {
    let sale = admin.id_of(&slug)?;
    admin.stores.delete(sale).await?;
    wait_for_feed(|| admin.id_of(&slug).ok() != Some(sale)).await;
    no_content()
}

/// A sale's fields, none of them required. Only its schema is used.
struct SalePatch;

impl ToSchema for SalePatch {}

impl PartialSchema for SalePatch {
    fn schema() -> RefOr<Schema> {
        let mut schema = SaleFields::schema();
        if let RefOr::T(Schema::Object(object)) = &mut schema {
            object.required.clear();
        }
        schema
    }
}

/// Edit a sale. Fields left out stay as they are, and `null` clears an optional one. Price, currency, buyer limit, opening times and draw time are fixed once it has opened.
#[utoipa::path(patch, path = "/admin/sales/{slug}", params(("slug" = Slug, Path)), request_body = SalePatch,
    security(("admin" = [])), responses((status = 200, body = SaleWithResults, description = "The edited sale.")))]
pub async fn edit(admin: Shared, Path(slug): Path<String>, Body(patch): Body<JsonObject>) -> Reply {
    let sale = admin.stores.edit(admin.id_of(&slug)?, patch).await?;
    answer_with(&admin, StatusCode::OK, sale).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Restock {
    /// Negative to withdraw unsold units.
    units: i64,
    /// The ID of a variant, in a sale that has them.
    variant: Option<String>,
}

/// Add or withdraw units.
#[utoipa::path(post, path = "/admin/sales/{slug}/restock", request_body = Restock, security(("admin" = [])),
    params(("slug" = Slug, Path), ("Idempotency-Key" = String, Header)),
    responses((status = 200, body = SaleWithResults, description = "Done, now or earlier with this key.")))]
pub async fn restock(
    admin: Shared,
    Path(slug): Path<String>,
    headers: HeaderMap,
    Body(body): Body<Restock>,
) -> Reply {
    let (sale, key) = (admin.catalog.find(&slug)?, web::idempotency_key(&headers)?);
    let variant = sale.variant_position(body.variant.as_deref())?;
    answer_with(
        &admin,
        StatusCode::OK,
        admin.stores.restock(sale.id, key, variant, body.units).await?,
    )
    .await
}

/// Add a variant to a sale that has some, also while it sells.
#[utoipa::path(post, path = "/admin/sales/{slug}/variants", request_body = NewVariant, security(("admin" = [])),
    params(("slug" = Slug, Path)),
    responses((status = 201, body = SaleWithResults, description = "Every instance knows it within a second.")))]
pub async fn add_variant(
    admin: Shared,
    Path(slug): Path<String>,
    Body(variant): Body<NewVariant>,
) -> Reply {
    let sale = admin.stores.add_variant(admin.id_of(&slug)?, &variant).await?;
    answer_with(&admin, StatusCode::CREATED, sale).await
}

/// Stop selling for now.
#[utoipa::path(post, path = "/admin/sales/{slug}/pause", params(("slug" = Slug, Path)), security(("admin" = [])),
    responses((status = 200, body = SaleWithResults, description = "It holds on every instance.")))]
pub async fn pause(admin: Shared, Path(slug): Path<String>, _: NoInput) -> Reply {
    answer_with(&admin, StatusCode::OK, admin.stores.set_paused(admin.id_of(&slug)?, true).await?)
        .await
}

/// Sell again after a pause.
#[utoipa::path(post, path = "/admin/sales/{slug}/resume", params(("slug" = Slug, Path)), security(("admin" = [])),
    responses((status = 200, body = SaleWithResults, description = "It holds on every instance.")))]
pub async fn resume(admin: Shared, Path(slug): Path<String>, _: NoInput) -> Reply {
    answer_with(&admin, StatusCode::OK, admin.stores.set_paused(admin.id_of(&slug)?, false).await?)
        .await
}

/// Stop selling for good. Unpaid orders can still be paid, and waiting ones are lost.
#[utoipa::path(post, path = "/admin/sales/{slug}/close", params(("slug" = Slug, Path)), security(("admin" = [])),
    responses((status = 200, body = SaleWithResults, description = "It holds on every instance.")))]
pub async fn close(admin: Shared, Path(slug): Path<String>, _: NoInput) -> Reply {
    answer_with(&admin, StatusCode::OK, admin.stores.close(admin.id_of(&slug)?).await?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RecoveryOptions {
    /// Where the stores contradict each other, keep Postgres's rows and reject the other orders.
    #[serde(default)]
    reject_conflicts: bool,
}

/// Have a writer give Postgres back what only Redis remembers, and rebuild the ledger.
#[utoipa::path(post, path = "/admin/sales/{slug}/recover", params(("slug" = Slug, Path)), security(("admin" = [])),
    request_body = RecoveryOptions,
    responses((status = 202, body = Sale, description = "A sale that was stopped comes back paused.")))]
pub async fn recover(
    admin: Shared,
    Path(slug): Path<String>,
    Body(options): Body<RecoveryOptions>,
) -> Reply {
    let mut connection = admin.stores.database.connection().await?;
    let sale = connection.sale_by_id(admin.id_of(&slug)?).await?;
    if !sale.archived {
        connection.ask_for_recovery(sale.id, options.reject_conflicts).await?;
    }
    Ok(web::json(StatusCode::ACCEPTED, &sale))
}

/// Read how the last recovery went, and what it leaves to a person.
#[utoipa::path(get, path = "/admin/sales/{slug}/recovery", params(("slug" = Slug, Path)), security(("admin" = [])),
    responses((status = 200, body = Recovery, description = "Ask again while it is running.")))]
pub async fn show_recovery(admin: Shared, Path(slug): Path<String>, _: NoInput) -> Reply {
    let sale = admin.catalog.find(&slug)?;
    let mut recovery = admin.stores.database.connection().await?.recovery(sale.id).await?;
    if recovery.stopped.is_none() && !sale.archived {
        recovery.running |= admin.stores.ledger(sale.id).state().await?.loaded().is_err();
    }
    ok(&recovery)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Depth {
    /// Check the equation only, without reading every order.
    #[serde(default)]
    quick: bool,
}

/// Check that Redis and Postgres agree.
#[utoipa::path(get, path = "/admin/sales/{slug}/audit", params(("slug" = Slug, Path), Depth),
    security(("admin" = [])), responses((status = 200, body = Audit, description = "The books, balanced or not.")))]
pub async fn audit(admin: Shared, Path(slug): Path<String>, Query(depth): Query<Depth>) -> Reply {
    let sale = admin.id_of(&slug)?;
    ok(&if depth.quick {
        admin.stores.balance(sale).await
    } else {
        admin.stores.audit(sale).await
    }?)
}
