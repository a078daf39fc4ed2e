use std::ops::RangeInclusive;

use chrono::{Datelike, Timelike};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::{DateTime, Error, Result, Sale, Slug, money};

pub const MAX_STOCK: i64 = 1_000_000_000;
/// Times the largest quantity, this still fits 64 bits.
const MAX_PRICE_MINOR: i64 = 1_000_000_000_000;
const MAX_PAY_WITHIN_SECONDS: i64 = 366 * 24 * 3600;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSale {
    pub slug: Slug,
    #[schema(min_length = 1, max_length = 200)]
    pub title: String,
    #[serde(default)]
    #[schema(max_length = 10000)]
    pub description: String,
    pub image_url: Option<String>,
    #[schema(minimum = 0, maximum = 1000000000000_i64)]
    pub price_minor: i64,
    pub list_price_minor: Option<i64>,
    /// An ISO 4217 code.
    #[schema(example = "USD")]
    pub currency: String,
    #[schema(minimum = 0, maximum = 1000000000)]
    pub stock: i64,
    #[serde(default = "NewSale::default_limit")]
    #[schema(minimum = 1, maximum = 1000000000, default = 1)]
    pub per_buyer_limit: i64,
    /// Now, if left out.
    pub opens_at: Option<DateTime>,
    pub closes_at: Option<DateTime>,
    #[serde(default = "NewSale::default_pay_within")]
    #[schema(minimum = 1, maximum = 31622400, default = 900)]
    pub pay_within_seconds: i64,
}

impl NewSale {
    pub fn default_limit() -> i64 {
        1
    }

    pub fn default_pay_within() -> i64 {
        900
    }

    pub fn check(&self) -> Result<()> {
        if self.title.trim().is_empty() {
            return Err(Error::invalid("title", "must not be empty"));
        }
        check_text("title", &self.title, 200, &[])?;
        check_text("description", &self.description, 10_000, &['\n', '\r', '\t'])?;
        if let Some(url) = &self.image_url {
            check_web_url("image_url", url)?;
        }
        check_range("price_minor", self.price_minor, 0..=MAX_PRICE_MINOR)?;
        check_range("list_price_minor", self.list_price_minor.unwrap_or(0), 0..=MAX_PRICE_MINOR)?;
        money::decimals(&self.currency).map_err(|why| Error::invalid("currency", why))?;
        check_range("stock", self.stock, 0..=MAX_STOCK)?;
        check_range("per_buyer_limit", self.per_buyer_limit, 1..=MAX_STOCK)?;
        check_range("pay_within_seconds", self.pay_within_seconds, 1..=MAX_PAY_WITHIN_SECONDS)?;
        check_time("opens_at", self.opens_at)?;
        check_time("closes_at", self.closes_at)?;
        match (self.opens_at, self.closes_at) {
            (Some(opens), Some(closes)) if closes <= opens => {
                Err(Error::invalid("closes_at", "must be after opens_at"))
            }
            _ => Ok(()),
        }
    }
}

/// Fields left out stay as they are; `null` clears an optional one.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SalePatch {
    pub title: Option<String>,
    pub description: Option<String>,
    #[serde(deserialize_with = "given")]
    pub image_url: Option<Option<String>>,
    pub price_minor: Option<i64>,
    #[serde(deserialize_with = "given")]
    pub list_price_minor: Option<Option<i64>>,
    pub currency: Option<String>,
    pub per_buyer_limit: Option<i64>,
    pub opens_at: Option<DateTime>,
    #[serde(deserialize_with = "given")]
    pub closes_at: Option<Option<DateTime>>,
    pub pay_within_seconds: Option<i64>,
}

impl SalePatch {
    pub fn apply(self, sale: &Sale) -> NewSale {
        let sale = sale.clone();
        NewSale {
            slug: sale.slug,
            title: self.title.unwrap_or(sale.title),
            description: self.description.unwrap_or(sale.description),
            image_url: self.image_url.unwrap_or(sale.image_url),
            price_minor: self.price_minor.unwrap_or(sale.price_minor),
            list_price_minor: self.list_price_minor.unwrap_or(sale.list_price_minor),
            currency: self.currency.unwrap_or(sale.currency),
            stock: sale.stock,
            per_buyer_limit: self.per_buyer_limit.unwrap_or(sale.per_buyer_limit),
            opens_at: self.opens_at.or(Some(sale.opens_at)),
            closes_at: self.closes_at.unwrap_or(sale.closes_at),
            pay_within_seconds: self.pay_within_seconds.unwrap_or(sale.pay_within_seconds),
        }
    }
}

/// Tells a `null` from a field that was left out.
fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

pub fn check_web_url(field: &str, text: &str) -> Result<()> {
    check_text(field, text, 2_000, &[])?;
    match url::Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        _ => Err(Error::invalid(field, "must be an http:// or https:// URL")),
    }
}

pub fn check_time(field: &str, time: Option<DateTime>) -> Result<()> {
    let Some(time) = time else { return Ok(()) };
    if !(1970..=9999).contains(&time.year()) {
        return Err(Error::invalid(field, "must be in the years 1970 to 9999"));
    }
    if time.nanosecond() >= 1_000_000_000 {
        return Err(Error::invalid(field, "must not be a leap second"));
    }
    Ok(())
}

fn check_text(field: &str, text: &str, most: usize, allowed: &[char]) -> Result<()> {
    if text.chars().count() > most {
        return Err(Error::invalid(field, format!("must be at most {most} characters long")));
    }
    if text.contains(|c: char| c.is_control() && !allowed.contains(&c)) {
        return Err(Error::invalid(field, "must not contain control characters"));
    }
    Ok(())
}

fn check_range(field: &str, value: i64, range: RangeInclusive<i64>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(field, format!("must be from {} to {}", range.start(), range.end())))
}
