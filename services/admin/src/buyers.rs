//! A buyer is named in the body, so that the name is in no proxy's log.

use database::BlockedBuyer;
use domain::{Buyer, Order, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use web::{Body, Query, Reply};

use crate::paging::{Page, Paging};
use crate::{Shared, ok};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedBuyer {
    /// The `sub` of their token.
    #[schema(min_length = 1, max_length = 255)]
    buyer: String,
}

impl NamedBuyer {
    fn checked(self) -> Result<Buyer> {
        Buyer::from_field("buyer", self.buyer)
    }
}

#[derive(Serialize, ToSchema)]
struct Block {
    blocked: bool,
    /// The unpaid and waiting orders that this request cancelled.
    cancelled: Vec<Order>,
}

/// Refuse a buyer's purchases in every sale, and cancel their unpaid and waiting orders.
#[utoipa::path(post, path = "/admin/buyers/block", request_body = NamedBuyer, security(("admin" = [])),
    responses((status = 200, body = Block, description = "It holds on every instance within a second.")))]
pub async fn block(admin: Shared, Body(named): Body<NamedBuyer>) -> Reply {
    ok(&Block {
        blocked: true,
        cancelled: admin.orders.block(&admin.catalog, &named.checked()?).await?,
    })
}

/// Let a blocked buyer buy again.
#[utoipa::path(post, path = "/admin/buyers/unblock", request_body = NamedBuyer, security(("admin" = [])),
    responses((status = 200, body = Block, description = "It holds on every instance within a second.")))]
pub async fn unblock(admin: Shared, Body(named): Body<NamedBuyer>) -> Reply {
    let buyer = named.checked()?;
    admin.stores.database.connection().await?.unblock_buyer(&buyer).await?;
    ok(&Block { blocked: false, cancelled: Vec::new() })
}

/// List the blocked buyers.
#[utoipa::path(get, path = "/admin/buyers/blocked", params(Paging), security(("admin" = [])),
    responses((status = 200, body = Page<BlockedBuyer>, description = "In no particular order.")))]
pub async fn list_blocked(admin: Shared, Query(paging): Query<Paging>) -> Reply {
    let (after, rows) = (paging.after_id()?, paging.rows_to_read()?);
    let blocked =
        admin.stores.database.connection().await?.blocked_buyers_after(after, rows).await?;
    ok(&paging.page(blocked, |buyer| buyer.hash.to_string())?)
}

#[derive(Serialize, ToSchema)]
struct Erased {
    /// How many had the name.
    orders: usize,
}

/// Remove a buyer's name from both stores. Their limit and any block still hold.
#[utoipa::path(post, path = "/admin/buyers/erase", request_body = NamedBuyer, security(("admin" = [])),
    responses((status = 200, body = Erased, description = "The name is gone, now or earlier.")))]
pub async fn erase(admin: Shared, Body(named): Body<NamedBuyer>) -> Reply {
    ok(&Erased { orders: admin.orders.erase(&admin.catalog, &named.checked()?).await? })
}
