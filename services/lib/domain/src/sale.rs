use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{DateTime, Slug};

/// Random, so that a ledger left by another database never passes for a sale of this one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct SaleId(pub i64);

impl SaleId {
    pub fn random() -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self(((high ^ low) >> 1).cast_signed())
    }
}

impl fmt::Display for SaleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct Sale {
    #[serde(skip)]
    pub id: SaleId,
    pub slug: Slug,
    pub title: String,
    pub description: String,
    pub image_url: Option<String>,
    /// In the currency's smallest unit: 1999 is 19.99 USD, or 1,999 JPY.
    pub price_minor: i64,
    pub list_price_minor: Option<i64>,
    pub currency: String,
    /// All units of the sale, sold or not.
    pub stock: i64,
    pub per_buyer_limit: i64,
    pub opens_at: DateTime,
    pub closes_at: Option<DateTime>,
    pub pay_within_seconds: i64,
    pub paused: bool,
    pub closed: bool,
    pub archived: bool,
    /// Grows with every edit: the time of the last one, in microseconds.
    pub version: i64,
}

impl Sale {
    /// The terms of a sale that nothing has happened to yet.
    pub fn first_terms(&self) -> Terms {
        Terms {
            stock: self.stock,
            per_buyer_limit: self.per_buyer_limit,
            price_minor: self.price_minor,
            currency: self.currency.clone(),
            opens_at: self.opens_at,
            closes_at: self.closes_at,
            paused: self.paused,
            closed: self.closed,
            all_paid: self.stock == 0,
            last_change: 0,
        }
    }

    pub fn has_ended(&self, now: DateTime) -> bool {
        self.closed || self.closes_at.is_some_and(|closes_at| closes_at <= now)
    }
}

/// The little that every instance knows about every sale.
#[derive(Clone, Debug, Deserialize, sqlx::FromRow)]
pub struct CatalogEntry {
    pub id: SaleId,
    pub slug: Slug,
    pub opens_at: DateTime,
    pub archived: bool,
    pub version: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Price {
    pub minor: i64,
    pub currency: String,
}

/// What a ledger must know to judge a purchase without Postgres.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Terms {
    pub stock: i64,
    pub per_buyer_limit: i64,
    pub price_minor: i64,
    pub currency: String,
    pub opens_at: DateTime,
    pub closes_at: Option<DateTime>,
    pub paused: bool,
    pub closed: bool,
    /// Every unit is paid for, so none will come back by itself.
    pub all_paid: bool,
    /// The number of the last change that these terms include.
    pub last_change: i64,
}

impl Terms {
    pub fn price(&self) -> Price {
        Price { minor: self.price_minor, currency: self.currency.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SaleState {
    Scheduled,
    Open,
    Paused,
    /// No unit is free, but queued or unpaid ones may return.
    AllHeld,
    SoldOut,
    Ended,
}
