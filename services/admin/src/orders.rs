use chrono::{Days, Utc};
use domain::input::{check_line, check_time};
use domain::{DateTime, Error, Order, OrderId, Slug, Transition};
use serde::Deserialize;
use utoipa::ToSchema;
use web::{Body, NoInput, Path, Reply};

use crate::{Admin, Shared, ok};

type OrderPath = Path<(String, OrderId)>;

/// Read an order. A queued one is waited for.
#[utoipa::path(get, path = "/admin/sales/{slug}/orders/{id}", params(("slug" = Slug, Path), ("id" = OrderId, Path)),
    security(("admin" = [])), responses((status = 200, body = Order, description = "The order.")))]
pub async fn show_order(admin: Shared, Path((slug, id)): OrderPath, _: NoInput) -> Reply {
    ok(&admin.orders.written(&*admin.catalog.find(&slug)?, id).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Payment {
    /// The payment's name at the shop's provider.
    reference: String,
}

/// Mark an order paid. Capture the payment after a 200, and void it after a 409.
#[utoipa::path(post, path = "/admin/sales/{slug}/orders/{id}/pay", request_body = Payment,
    params(("slug" = Slug, Path), ("id" = OrderId, Path)), security(("admin" = [])),
    responses((status = 200, body = Order, description = "Paid with this reference, now or earlier.")))]
pub async fn pay(
    admin: Shared,
    order: OrderPath,
    Body(Payment { reference }): Body<Payment>,
) -> Reply {
    check_line("reference", &reference)?;
    apply(&admin, order, Transition::Pay { reference }).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Refund {
    reference: String,
    /// By default, all the units that have not been refunded.
    #[schema(minimum = 1)]
    quantity: Option<i64>,
    /// False writes the units off the stock. The default puts them back on sale.
    restock: Option<bool>,
}

/// Mark a paid order refunded, or some of its units. A reference refunds only once.
#[utoipa::path(post, path = "/admin/sales/{slug}/orders/{id}/refund", request_body = Refund,
    params(("slug" = Slug, Path), ("id" = OrderId, Path)), security(("admin" = [])),
    responses((status = 200, body = Order, description = "Refunded with this reference, now or earlier.")))]
pub async fn refund(
    admin: Shared,
    order: OrderPath,
    Body(Refund { reference, quantity, restock }): Body<Refund>,
) -> Reply {
    check_line("reference", &reference)?;
    apply(
        &admin,
        order,
        Transition::Refund { reference, quantity, restock: restock.unwrap_or(true) },
    )
    .await
}

/// Cancel an unpaid or waiting order.
#[utoipa::path(post, path = "/admin/sales/{slug}/orders/{id}/cancel",
    params(("slug" = Slug, Path), ("id" = OrderId, Path)), security(("admin" = [])),
    responses((status = 200, body = Order, description = "Cancelled, now or earlier.")))]
pub async fn cancel(admin: Shared, order: OrderPath, _: NoInput) -> Reply {
    apply(&admin, order, Transition::Cancel).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Extension {
    /// Within a year. The default is the sale's time to pay, counted from now.
    pay_by: Option<DateTime>,
}

/// Give an unpaid order more time. It never gets less.
#[utoipa::path(post, path = "/admin/sales/{slug}/orders/{id}/extend", request_body = Extension,
    params(("slug" = Slug, Path), ("id" = OrderId, Path)), security(("admin" = [])),
    responses((status = 200, body = Order, description = "The order, with its deadline.")))]
pub async fn extend(
    admin: Shared,
    order: OrderPath,
    Body(Extension { pay_by }): Body<Extension>,
) -> Reply {
    check_time("pay_by", pay_by)?;
    let now = Utc::now();
    if pay_by.is_some_and(|pay_by| !(now..now + Days::new(366)).contains(&pay_by)) {
        return Err(Error::invalid("pay_by", "must be in the future, and within a year").into());
    }
    apply(&admin, order, Transition::Extend { pay_by }).await
}

async fn apply(admin: &Admin, Path((slug, id)): OrderPath, transition: Transition) -> Reply {
    let sale = admin.catalog.find(&slug)?;
    let order = admin.orders.written(&sale, id).await?;
    ok(&admin.orders.apply(&sale, &order, transition).await?)
}
