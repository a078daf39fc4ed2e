//! A sale's editable fields are declared once, in [`SaleFields`]. The API, the edit, the command
//! line and the import all follow from it. A new field needs a line here, its column in
//! `database/src/sales.rs`, and a migration.

use std::sync::LazyLock;

use chrono::{SubsecRound, Utc};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use utoipa::{PartialSchema, ToSchema};

use crate::input::{self, check_name, check_range, check_text, check_time, check_web_url};
use crate::language::Language;
use crate::{DateTime, Error, JsonObject, MAX_ORDERS_PER_BUYER, MAX_STOCK, Result, money};

/// Times the largest quantity, this still fits 64 bits.
const MAX_PRICE_MINOR: i64 = 1_000_000_000_000;
const MAX_PAY_WITHIN_SECONDS: i64 = 366 * 24 * 3600;
const MAX_IMAGES: usize = 20;
/// A draw sorts its entries in memory.
const MAX_ENTRIES: i64 = 10_000_000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct SaleFields {
    /// The page's heading.
    #[schema(min_length = 1, max_length = 200)]
    pub title: String,
    /// The page's text.
    #[serde(default)]
    #[schema(max_length = 10000)]
    pub description: String,
    /// Whether the description is Markdown, and not plain text. By default true.
    #[serde(default = "yes")]
    #[schema(default = true)]
    pub markdown: bool,
    /// The page's language, such as de or pt-BR. By default the shop's.
    pub language: Option<String>,
    /// The page's first photo.
    pub image_url: Option<String>,
    /// What that photo shows, for those who can't see it. By default the title.
    #[schema(min_length = 1, max_length = 500)]
    pub image_alt: Option<String>,
    /// More photos.
    #[serde(default)]
    #[schema(max_items = 20)]
    #[sqlx(json)]
    pub images: Vec<Image>,
    /// What one unit costs.
    #[schema(minimum = 0, maximum = 1000000000000_i64)]
    pub price_minor: i64,
    /// A higher price, shown struck through.
    pub list_price_minor: Option<i64>,
    /// An ISO 4217 code, such as USD.
    #[schema(example = "USD")]
    pub currency: String,
    /// Units that one buyer may hold, of all variants together. By default 1.
    #[serde(default = "default_limit")]
    #[schema(minimum = 1, maximum = 1000000000, default = 1)]
    pub per_buyer_limit: i64,
    /// When selling begins. By default now.
    #[serde(default = "now", deserialize_with = "time_or_now")]
    pub opens_at: DateTime,
    /// When selling ends.
    pub closes_at: Option<DateTime>,
    /// How long an unpaid order holds its units. By default 900.
    #[serde(default = "default_time_to_pay")]
    #[schema(minimum = 1, maximum = 31622400, default = 900)]
    pub pay_within_seconds: i64,
    /// Makes the sale a draw: until this time, every purchase is an entry.
    pub draw_at: Option<DateTime>,
    /// Whether buyers may wait in line once it is sold out. By default false, and always true in a draw.
    #[serde(default)]
    #[schema(default = false)]
    pub waiting_list: bool,
    /// Orders that may enter the draw or join the line. By default 1,000,000.
    #[serde(default = "default_max_entries")]
    #[schema(minimum = 1, maximum = 10000000, default = 1000000)]
    pub max_entries: i64,
    /// Cancelled or expired orders that a buyer may have, and still buy. By default 5.
    #[serde(default = "default_max_lapses")]
    #[schema(minimum = 0, maximum = 1000, default = 5)]
    pub max_lapses: i64,
    /// Whether the front page and search engines show it. By default true.
    #[serde(default = "yes")]
    #[schema(default = true)]
    pub listed: bool,
    /// A trial run: unlisted, marked on its page, in no revenue, and sent only to webhooks that ask. It can't be changed later.
    #[serde(default)]
    #[schema(default = false)]
    pub rehearsal: bool,
    /// Buyers whose token has this name in its `groups` may buy from `early_opens_at`.
    #[schema(min_length = 1, max_length = 200)]
    pub early_group: Option<String>,
    /// When selling begins for `early_group`.
    pub early_opens_at: Option<DateTime>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Image {
    pub url: String,
    /// What it shows. By default the sale's title.
    #[serde(default)]
    #[schema(max_length = 500)]
    pub alt: String,
}

impl Image {
    /// Each line is a photo's address, and after a space its alternative text.
    pub fn from_lines(text: &str) -> Vec<Self> {
        let read = |line: &str| {
            let (url, alt) = line.split_once(' ').unwrap_or((line, ""));
            Self { url: url.into(), alt: alt.trim().into() }
        };
        text.lines().map(str::trim).filter(|line| !line.is_empty()).map(read).collect()
    }
}

fn default_max_entries() -> i64 {
    1_000_000
}

fn default_max_lapses() -> i64 {
    5
}

fn yes() -> bool {
    true
}

fn default_limit() -> i64 {
    1
}

fn default_time_to_pay() -> i64 {
    900
}

fn now() -> DateTime {
    Utc::now().trunc_subsecs(0)
}

fn time_or_now<'de, D: Deserializer<'de>>(from: D) -> Result<DateTime, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_else(now))
}

impl SaleFields {
    pub fn check(&self) -> Result<()> {
        check_name("title", &self.title, 200)?;
        check_text("description", &self.description, 10_000, &['\n', '\r', '\t'])?;
        self.language.iter().try_for_each(|tag| Language::parse("language", tag).map(drop))?;
        self.check_images()?;
        check_range("price_minor", self.price_minor, 0..=MAX_PRICE_MINOR)?;
        check_range("list_price_minor", self.list_price_minor.unwrap_or(0), 0..=MAX_PRICE_MINOR)?;
        money::decimals(&self.currency).map_err(|why| Error::invalid("currency", why))?;
        check_range("per_buyer_limit", self.per_buyer_limit, 1..=MAX_STOCK)?;
        check_range("pay_within_seconds", self.pay_within_seconds, 1..=MAX_PAY_WITHIN_SECONDS)?;
        check_range("max_entries", self.max_entries, 1..=MAX_ENTRIES)?;
        check_range("max_lapses", self.max_lapses, 0..=MAX_ORDERS_PER_BUYER as i64)?;
        self.early_group.as_deref().map_or(Ok(()), |name| check_name("early_group", name, 200))?;
        self.check_times()
    }

    fn check_images(&self) -> Result<()> {
        self.image_url.iter().try_for_each(|url| check_web_url("image_url", url))?;
        self.image_alt.iter().try_for_each(|alt| check_name("image_alt", alt, 500))?;
        if self.images.len() > MAX_IMAGES {
            return Err(Error::invalid(
                "images",
                format!("must be at most {MAX_IMAGES} in number"),
            ));
        }
        self.images.iter().enumerate().try_for_each(|(at, Image { url, alt })| {
            check_web_url(&format!("images[{at}].url"), url)?;
            check_text(&format!("images[{at}].alt"), alt, 500, &[])
        })
    }

    fn check_times(&self) -> Result<()> {
        let Self { early_opens_at, opens_at, draw_at, closes_at, .. } = *self;
        check_time("early_opens_at", early_opens_at)?;
        check_time("opens_at", Some(opens_at))?;
        check_time("draw_at", draw_at)?;
        check_time("closes_at", closes_at)?;
        let (field, rule) = if closes_at.is_some_and(|closes_at| closes_at <= opens_at) {
            ("closes_at", "must be after opens_at")
        } else if draw_at.is_some_and(|draw_at| draw_at <= opens_at) {
            ("draw_at", "must be after opens_at")
        } else if draw_at.zip(closes_at).is_some_and(|(draw_at, closes_at)| closes_at <= draw_at) {
            ("draw_at", "must be before closes_at, when everyone who still waits has lost")
        } else if early_opens_at.is_some_and(|early| opens_at <= early) {
            ("early_opens_at", "must be before opens_at")
        } else {
            match (&self.early_group, early_opens_at) {
                (Some(_), None) => ("early_opens_at", "is required with early_group"),
                (None, Some(_)) => ("early_group", "is required with early_opens_at"),
                _ => return Ok(()),
            }
        };
        Err(Error::invalid(field, rule))
    }

    /// Whether the two differ in a field that can't change once the sale has opened.
    pub fn differs_in_fixed_fields(&self, other: &Self) -> bool {
        let times = |sale: &Self| (sale.early_opens_at, sale.opens_at, sale.draw_at);
        (self.price_minor, &self.currency, self.per_buyer_limit, times(self))
            != (other.price_minor, &other.currency, other.per_buyer_limit, times(other))
    }

    pub fn from_json(json: JsonObject) -> Result<Self> {
        if let Some(name) = json.keys().find(|name| FIELDS.iter().all(|field| field.name != **name))
        {
            return Err(Error::invalid(name, "is not a field that can be set here"));
        }
        let fields: Self = input::read(Value::Object(json))?;
        Ok(Self {
            waiting_list: fields.waiting_list || fields.draw_at.is_some(),
            listed: fields.listed && !fields.rehearsal,
            ..fields
        })
    }

    pub fn to_json(&self) -> JsonObject {
        serde_json::from_value(json!(self)).expect("a struct is an object")
    }

    /// Fields that the patch leaves out stay as they are. `null` clears an optional one.
    pub fn patched(&self, patch: JsonObject) -> Result<Self> {
        if patch.get("opens_at").is_some_and(Value::is_null) {
            return Err(Error::invalid("opens_at", "must be a time"));
        } else if patch.get("rehearsal").is_some_and(|asked| *asked != self.rehearsal) {
            return Err(Error::invalid(
                "rehearsal",
                "can't be changed; make a copy of the sale instead",
            ));
        }
        Self::from_json(self.to_json().into_iter().chain(patch).collect())
    }
}

/// One of [`SaleFields`], for the interfaces that take it as text.
pub struct Field {
    pub name: String,
    pub help: String,
    pub kind: FieldKind,
    pub required: bool,
    pub clearable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FieldKind {
    Text,
    Currency,
    Count,
    YesOrNo,
    /// Minor units in JSON, and an amount such as 19.99 as text.
    Price,
    Time,
    /// As text, a line for each.
    Images,
}

impl Field {
    /// A column's heading, and with hyphens a flag's name.
    pub fn name_as_text(&self) -> &str {
        self.name.trim_end_matches("_minor")
    }
}

pub static FIELDS: LazyLock<Vec<Field>> = LazyLock::new(|| {
    let schema = json!(SaleFields::schema());
    let lists = |list: &Value, name: &str| {
        *list == name || list.as_array().is_some_and(|list| list.contains(&name.into()))
    };
    let describe = |(name, property): (&String, &Value)| Field {
        name: name.clone(),
        help: property["description"].as_str().unwrap_or_default().into(),
        required: lists(&schema["required"], name),
        clearable: lists(&property["type"], "null"),
        kind: match name {
            _ if name == "currency" => FieldKind::Currency,
            _ if name == "images" => FieldKind::Images,
            _ if name.ends_with("_minor") => FieldKind::Price,
            _ if property["format"] == "date-time" => FieldKind::Time,
            _ if lists(&property["type"], "integer") => FieldKind::Count,
            _ if lists(&property["type"], "boolean") => FieldKind::YesOrNo,
            _ => FieldKind::Text,
        },
    };
    schema["properties"].as_object().into_iter().flatten().map(describe).collect()
});
