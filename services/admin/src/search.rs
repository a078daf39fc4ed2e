use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use database::{OrderFilter, SearchPosition};
use domain::input::check_line;
use domain::{Buyer, Error, Order, OrderId, Slug, Status};
use serde::Deserialize;
use utoipa::IntoParams;
use web::{Path, Query, Reply};

use crate::paging::{Page, Paging, foreign_cursor};
use crate::{Admin, Shared, ok};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Search {
    /// The whole `sub` of their token, in its own letter case.
    buyer: Option<String>,
    id: Option<OrderId>,
    /// Of the payment, or of the latest refund.
    reference: Option<String>,
    status: Option<Status>,
    sale: Option<Slug>,
    /// A variant's ID.
    variant: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 10000, default = 100)]
    limit: Option<i64>,
}

/// Find orders in all sales, among those that Postgres has.
#[utoipa::path(get, path = "/admin/orders", params(Search), security(("admin" = [])),
    responses((status = 200, body = Page<Order>, description = "Those that match every filter.")))]
pub async fn find_orders(admin: Shared, Query(search): Query<Search>) -> Reply {
    find(&admin, search).await
}

/// List a sale's orders, or find some, among those that Postgres has.
#[utoipa::path(get, path = "/admin/sales/{slug}/orders", params(("slug" = Slug, Path), Search), security(("admin" = [])),
    responses((status = 200, body = Page<Order>, description = "By ID, unless a status or a variant is asked for.")))]
pub async fn list_orders(
    admin: Shared,
    Path(slug): Path<Slug>,
    Query(search): Query<Search>,
) -> Reply {
    if search.sale.as_ref().is_some_and(|other| *other != slug) {
        return Err(Error::invalid("sale", "differs from the sale in the path").into());
    }
    find(&admin, Search { sale: Some(slug), ..search }).await
}

async fn find(
    admin: &Admin,
    Search { buyer, id, reference, status, sale, variant, cursor, limit }: Search,
) -> Reply {
    reference.iter().try_for_each(|text| check_line("reference", text))?;
    variant.iter().try_for_each(|text| check_line("variant", text))?;
    if status == Some(Status::Queued) {
        return Err(Error::invalid(
            "status",
            "can't be queued: those orders are not in Postgres yet",
        )
        .into());
    }
    let buyer = buyer.map(|name| Buyer::from_field("buyer", name)).transpose()?;
    let sale = sale.map(|slug| admin.id_of(slug.as_str())).transpose()?;
    let read = |text: &str| serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok();
    let after =
        cursor.as_deref().map_or(Some(SearchPosition::START), read).ok_or_else(foreign_cursor)?;

    let (filter, paging) =
        (OrderFilter { sale, buyer, id, reference, status, variant }, Paging { cursor, limit });
    let mut connection = admin.stores.database.connection().await?.with_long_timeout();
    let found = connection.find_orders(&filter, after, paging.rows_to_read()?).await?;
    let write = |(position, _): &(SearchPosition, Order)| {
        BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(position).to_string())
    };
    let Page { items, next_cursor } = paging.page(found, write)?;
    ok(&Page { items: items.into_iter().map(|(_, order)| order).collect(), next_cursor })
}
