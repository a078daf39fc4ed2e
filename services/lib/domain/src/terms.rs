use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{DateTime, LineProgress, VariantPosition};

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
    pub early_opens_at: Option<DateTime>,
    pub draw_at: Option<DateTime>,
    pub drawn: bool,
    pub waiting_list: bool,
    pub max_entries: i64,
    pub max_lapses: i64,
    pub paused: bool,
    pub closed: bool,
    /// Every unit is paid for, so none will come back by itself.
    pub all_paid: bool,
    /// By position.
    #[sqlx(json)]
    pub variants: Vec<VariantStock>,
    /// For the status only. A line that has never moved is left out.
    #[sqlx(json)]
    pub lines: BTreeMap<VariantPosition, LineProgress>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct VariantStock {
    /// `None` in a sale without variants.
    pub id: Option<String>,
    pub stock: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SaleState {
    Scheduled,
    /// Every purchase is an entry in the draw.
    Entering,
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

    pub fn takes_entries(&self, now: DateTime) -> bool {
        self.draw_at.is_some_and(|draw_at| now < draw_at)
    }

    pub fn awaits_draw(&self) -> bool {
        self.draw_at.is_some() && !self.drawn
    }

    /// The one place that says what state a sale is in. `reserve.lua` refuses in the same order.
    pub fn state(&self, now: DateTime, has_free_units: bool) -> SaleState {
        if self.closed || self.closes_at.is_some_and(|closes_at| closes_at <= now) {
            SaleState::Ended
        } else if self.paused {
            SaleState::Paused
        } else if now < self.opens_at {
            SaleState::Scheduled
        } else if self.takes_entries(now) {
            SaleState::Entering
        } else if has_free_units {
            SaleState::Open
        } else if self.all_paid {
            SaleState::SoldOut
        } else {
            SaleState::AllHeld
        }
    }
}
