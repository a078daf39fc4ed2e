use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Buyer, BuyerHash, DateTime, OrderId, Price, Slug, VariantPosition, money};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "seckill.status", rename_all = "snake_case")]
pub enum Status {
    /// Accepted, and on its way to Postgres.
    Queued,
    Unpaid,
    Paid,
    Cancelled,
    Expired,
    Refunded,
    /// Accepted by a Redis that had lost data; the unit was already someone else's.
    Rejected,
}

impl Status {
    /// Whether the order counts against the stock and its buyer's limit.
    pub fn holds_units(self) -> bool {
        matches!(self, Self::Queued | Self::Unpaid | Self::Paid)
    }

    /// Whether transitions lead from this status to the other.
    pub fn comes_before(self, later: Self) -> bool {
        matches!(
            (self, later),
            (Self::Unpaid, Self::Paid | Self::Cancelled | Self::Expired | Self::Refunded)
                | (Self::Paid, Self::Refunded)
        )
    }
}

/// What both stores keep of an order. With its buyer, it is enough to rebuild either one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::FromRow)]
pub struct RecordedOrder {
    pub id: OrderId,
    pub quantity: i32,
    pub variant: VariantPosition,
    pub placed_at: DateTime,
    pub status: Status,
}

impl RecordedOrder {
    pub fn units_held(&self) -> i64 {
        if self.status.holds_units() { self.quantity.into() } else { 0 }
    }
}

/// An order on its way from the ledger to Postgres.
#[derive(Clone, Debug)]
pub struct Placed {
    pub buyer: Buyer,
    pub order: RecordedOrder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct Order {
    pub id: OrderId,
    pub sale: Slug,
    /// Empty if a restore of Postgres lost the name, until the buyer comes back.
    pub buyer: Buyer,
    /// Stands in for a name that was lost.
    #[serde(skip)]
    pub buyer_hash: Option<BuyerHash>,
    /// Null in a sale without variants.
    pub variant: Option<String>,
    #[serde(skip)]
    pub variant_position: VariantPosition,
    pub quantity: i32,
    /// In the currency's smallest unit by ISO 4217, which some payment providers count otherwise.
    pub total_minor: i64,
    /// The same amount as decimal text, such as "19.99".
    #[serde(default)]
    #[sqlx(skip)]
    pub total: String,
    pub currency: String,
    pub status: Status,
    pub placed_at: DateTime,
    /// Set once Postgres has the order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pay_by: Option<DateTime>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment_reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refund_reference: Option<String>,
}

impl Order {
    pub fn queued(sale: Slug, placed: Placed, variant: Option<String>, price: &Price) -> Self {
        let Placed { buyer, order } = placed;
        let queued = Self {
            id: order.id,
            sale,
            buyer,
            buyer_hash: None,
            variant,
            variant_position: order.variant,
            quantity: order.quantity,
            total_minor: price.minor * i64::from(order.quantity),
            total: String::new(),
            currency: price.currency.clone(),
            status: Status::Queued,
            placed_at: order.placed_at,
            pay_by: None,
            payment_reference: None,
            refund_reference: None,
        };
        queued.with_total()
    }

    /// Postgres does not know how many decimals a currency has.
    pub fn with_total(mut self) -> Self {
        self.total = money::to_amount(self.total_minor, &self.currency);
        self
    }
}
