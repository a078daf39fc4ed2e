use std::ops::Not;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Buyer, BuyerHash, DateTime, Event, EventKind, OrderId, Price, Slug, Ticket, VariantPosition,
    money,
};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    sqlx::Type,
    strum::Display,
    strum::IntoStaticStr,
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
    /// Entered in a draw, or in line for units that come back.
    Waiting,
    /// The sale closed before its turn came.
    Lost,
}

impl Status {
    /// Whether the order counts against the stock.
    pub fn holds_units(self) -> bool {
        matches!(self, Self::Queued | Self::Unpaid | Self::Paid)
    }

    /// Whether the order counts against its buyer's limit, and comes before any new purchase.
    pub fn claims_units(self) -> bool {
        self.holds_units() || self == Self::Waiting
    }

    /// Whether transitions lead from this status to the other.
    pub fn comes_before(self, later: Self) -> bool {
        use Status::*;
        matches!(
            (self, later),
            (Waiting, Unpaid | Lost)
                | (Waiting | Unpaid, Paid | Cancelled | Expired | Refunded)
                | (Paid, Refunded)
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
    pub refunded_quantity: i32,
}

impl RecordedOrder {
    /// Those that no refund has taken back.
    pub fn units_kept(&self) -> i32 {
        self.quantity - self.refunded_quantity
    }

    pub fn units_held(&self) -> i64 {
        if self.status.holds_units() { self.units_kept().into() } else { 0 }
    }

    pub fn units_claimed(&self) -> i64 {
        if self.status.claims_units() { self.units_kept().into() } else { 0 }
    }

    pub fn units_waiting(&self) -> i64 {
        self.units_claimed() - self.units_held()
    }

    /// Whether it was placed as an entry in a draw at that time.
    pub fn is_entry(&self, draw_at: Option<DateTime>) -> bool {
        draw_at.is_some_and(|draw_at| self.placed_at < draw_at)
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
    /// Empty if the name was erased, or if a restore of Postgres lost it and the buyer has not come back.
    pub buyer: Buyer,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub buyer_erased: bool,
    /// An order in a rehearsal is not to be charged or shipped. Set once Postgres has the order.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub rehearsal: bool,
    /// Stands in for a name that was lost.
    #[serde(skip)]
    pub buyer_hash: Option<BuyerHash>,
    /// Null in a sale without variants.
    pub variant: Option<String>,
    #[serde(skip)]
    pub variant_position: VariantPosition,
    pub quantity: i32,
    /// The order stays `paid` until this is all of its units.
    #[serde(default)]
    pub refunded_quantity: i32,
    /// In the currency's smallest unit by ISO 4217, which some payment providers count otherwise.
    pub total_minor: i64,
    /// The same amount as decimal text, such as "19.99".
    #[serde(default)]
    #[sqlx(skip)]
    pub total: String,
    pub currency: String,
    pub status: Status,
    pub placed_at: DateTime,
    /// Set once Postgres has the order, and it has its units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pay_by: Option<DateTime>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment_reference: Option<String>,
    /// Of the latest refund.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refund_reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[sqlx(skip)]
    pub paid_at: Option<DateTime>,
    /// Of the latest refund.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[sqlx(skip)]
    pub refunded_at: Option<DateTime>,
    /// What has happened since `placed_at`, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[sqlx(json)]
    pub history: Vec<Event>,
    /// Its name in the draw's public file of entries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<Ticket>,
    /// Where the draw put it among all entries, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<i32>,
    /// Its number in its variant's line, to compare with `lines` in the sale's status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<i32>,
    /// While it waits, at most so many orders for its variant come first. An entry has none before the draw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ahead: Option<i64>,
}

impl Order {
    /// The order as its ledger knows it, where one that is unpaid may not be in Postgres yet.
    pub fn from_ledger(sale: Slug, placed: Placed, variant: Option<String>, price: &Price) -> Self {
        let Placed { buyer, order } = placed;
        let unwritten = Self {
            id: order.id,
            sale,
            buyer,
            buyer_hash: None,
            buyer_erased: false,
            rehearsal: false,
            refunded_quantity: order.refunded_quantity,
            paid_at: None,
            refunded_at: None,
            history: Vec::new(),
            variant,
            variant_position: order.variant,
            quantity: order.quantity,
            total_minor: price.minor * i64::from(order.quantity),
            total: String::new(),
            currency: price.currency.clone(),
            status: if order.status == Status::Unpaid { Status::Queued } else { order.status },
            placed_at: order.placed_at,
            pay_by: None,
            payment_reference: None,
            refund_reference: None,
            ticket: None,
            place: None,
            turn: None,
            ahead: None,
        };
        unwritten.with_derived_fields()
    }

    pub fn recorded(&self) -> RecordedOrder {
        let Self {
            id,
            quantity,
            variant_position: variant,
            placed_at,
            status,
            refunded_quantity,
            ..
        } = *self;
        RecordedOrder { id, quantity, variant, placed_at, status, refunded_quantity }
    }

    /// Fills in the fields that follow from the others.
    pub fn with_derived_fields(mut self) -> Self {
        let latest = |kind| self.history.iter().rfind(|one| one.event == kind).map(|one| one.at);
        (self.paid_at, self.refunded_at) = (latest(EventKind::Paid), latest(EventKind::Refunded));
        self.total = money::to_amount(self.total_minor, &self.currency);
        self
    }
}
