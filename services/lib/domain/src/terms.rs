use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::DateTime;

#[derive(Clone, Debug, Default, PartialEq, Eq, sqlx::FromRow)]
pub struct Price {
    #[sqlx(rename = "price_minor")]
    pub minor: i64,
    pub currency: String,
}

/// What a ledger must know to judge a purchase without Postgres.
#[derive(Clone, Debug, Default, PartialEq, sqlx::FromRow)]
pub struct Terms {
    #[sqlx(flatten)]
    pub price: Price,
    pub per_buyer_limit: i64,
    pub opens_at: DateTime,
    pub closes_at: Option<DateTime>,
    pub paused: bool,
    pub closed: bool,
    /// Every unit is paid for, so none will come back by itself.
    pub all_paid: bool,
    /// By position.
    #[sqlx(json)]
    pub variants: Vec<VariantStock>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct VariantStock {
    /// `None` in a sale without variants.
    pub id: Option<String>,
    pub stock: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SaleState {
    Scheduled,
    Open,
    Paused,
    /// No unit is free, but queued or unpaid ones may return.
    AllHeld,
    SoldOut,
    Ended,
}

impl Terms {
    pub fn stock(&self) -> i64 {
        self.variants.iter().map(|variant| variant.stock).sum()
    }

    /// The one place that says what state a sale is in. `reserve.lua` refuses in the same order.
    pub fn state(&self, now: DateTime, has_free_units: bool) -> SaleState {
        if self.closed || self.closes_at.is_some_and(|closes_at| closes_at <= now) {
            SaleState::Ended
        } else if self.paused {
            SaleState::Paused
        } else if now < self.opens_at {
            SaleState::Scheduled
        } else if has_free_units {
            SaleState::Open
        } else if self.all_paid {
            SaleState::SoldOut
        } else {
            SaleState::AllHeld
        }
    }
}
