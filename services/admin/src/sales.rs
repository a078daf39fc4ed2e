use axum::http::{HeaderMap, StatusCode};
use domain::{Error, NewSale, Sale, SalePatch, Slug};
use operations::Audit;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use web::{Body, Path, Query, Reply};

use crate::paging::{Page, Paging};
use crate::{Shared, ok};

/// Create a sale.
#[utoipa::path(post, path = "/admin/sales", request_body = NewSale, security(("admin" = [])),
    responses((status = 201, body = Sale, description = "Every instance knows it within a second.")))]
pub async fn create(admin: Shared, Body(draft): Body<NewSale>) -> Reply {
    let sale = admin.stores.create(&[draft]).await?.remove(0);
    admin.catalog.expect(&sale.slug).await;
    Ok(web::json(StatusCode::CREATED, &sale))
}

/// List the sales.
#[utoipa::path(get, path = "/admin/sales", params(Paging), security(("admin" = [])),
    responses((status = 200, body = Page<Sale>, description = "By slug.")))]
pub async fn list(admin: Shared, Query(paging): Query<Paging>) -> Reply {
    let sales = admin
        .stores
        .database
        .connection()
        .await?
        .sales_after(paging.after_slug()?, paging.rows_to_read()?)
        .await?;
    ok(&paging.page(sales, |sale| sale.slug.to_string())?)
}

/// Read a sale.
#[utoipa::path(get, path = "/admin/sales/{slug}", params(("slug" = Slug, Path)), security(("admin" = [])),
    responses((status = 200, body = Sale, description = "The sale.")))]
pub async fn show(admin: Shared, Path(slug): Path<Slug>) -> Reply {
    ok(&admin
        .stores
        .database
        .connection()
        .await?
        .sale(slug.as_str())
        .await?
        .ok_or_else(Error::no_such_sale)?)
}

/// Edit a sale. Price, currency, buyer limit and opening time are fixed once it has opened.
#[utoipa::path(patch, path = "/admin/sales/{slug}", params(("slug" = Slug, Path)), request_body = SalePatch,
    security(("admin" = [])), responses((status = 200, body = Sale, description = "The edited sale.")))]
pub async fn edit(admin: Shared, Path(slug): Path<String>, Body(patch): Body<SalePatch>) -> Reply {
    ok(&admin.stores.edit(admin.id_of(&slug)?, patch).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Restock {
    /// Negative to withdraw unsold units.
    units: i64,
}

/// Add or withdraw units.
#[utoipa::path(post, path = "/admin/sales/{slug}/restock", request_body = Restock, security(("admin" = [])),
    params(("slug" = Slug, Path), ("Idempotency-Key" = String, Header)),
    responses((status = 200, body = Sale, description = "Done, now or earlier with this key.")))]
pub async fn restock(
    admin: Shared,
    Path(slug): Path<String>,
    headers: HeaderMap,
    Body(body): Body<Restock>,
) -> Reply {
    ok(&admin
        .stores
        .restock(admin.id_of(&slug)?, web::idempotency_key(&headers)?, body.units)
        .await?)
}

/// Stop selling for now.
#[utoipa::path(post, path = "/admin/sales/{slug}/pause", params(("slug" = Slug, Path)), security(("admin" = [])),
    responses((status = 200, body = Sale, description = "It holds on every instance.")))]
pub async fn pause(admin: Shared, Path(slug): Path<String>) -> Reply {
    ok(&admin.stores.set_paused(admin.id_of(&slug)?, true).await?)
}

/// Sell again after a pause.
#[utoipa::path(post, path = "/admin/sales/{slug}/resume", params(("slug" = Slug, Path)), security(("admin" = [])),
    responses((status = 200, body = Sale, description = "It holds on every instance.")))]
pub async fn resume(admin: Shared, Path(slug): Path<String>) -> Reply {
    ok(&admin.stores.set_paused(admin.id_of(&slug)?, false).await?)
}

/// Stop selling for good. Unpaid orders can still be paid.
#[utoipa::path(post, path = "/admin/sales/{slug}/close", params(("slug" = Slug, Path)), security(("admin" = [])),
    responses((status = 200, body = Sale, description = "It holds on every instance.")))]
pub async fn close(admin: Shared, Path(slug): Path<String>) -> Reply {
    ok(&admin.stores.close(admin.id_of(&slug)?).await?)
}

/// Have a writer rebuild the ledger, after copying to Postgres any order that only Redis knows.
#[utoipa::path(post, path = "/admin/sales/{slug}/recover", params(("slug" = Slug, Path)), security(("admin" = [])),
    responses((status = 202, body = Sale, description = "A sale that was stopped comes back paused.")))]
pub async fn recover(admin: Shared, Path(slug): Path<String>) -> Reply {
    let mut db = admin.stores.database.connection().await?;
    db.ask_for_recovery(admin.id_of(&slug)?).await?;
    Ok(web::json(StatusCode::ACCEPTED, &db.sale(&slug).await?))
}

#[derive(Deserialize, IntoParams)]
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
