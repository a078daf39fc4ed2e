//! Sales, laid out for people.

use admin::Imported;
use anyhow::Result;
use chrono::Utc;
use domain::{DateTime, Sale, money};
use operations::Audit;

use super::table;

pub fn details(sale: &Sale, books: Result<Audit>) -> String {
    let rows = [
        ("State", state(sale).into()),
        ("Price", price(sale.price_minor, &sale.currency)),
        (
            "List price",
            sale.list_price_minor.map_or("-".into(), |minor| price(minor, &sale.currency)),
        ),
        (
            "Stock",
            books.map_or_else(
                |error| format!("{} ({error})", sale.stock),
                |books| super::audit::equation(&books),
            ),
        ),
        ("Limit per buyer", sale.per_buyer_limit.to_string()),
        ("Opens", time(Some(sale.opens_at))),
        ("Closes", time(sale.closes_at)),
        ("Time to pay", format!("{} s", sale.pay_within_seconds)),
        ("Image", sale.image_url.clone().unwrap_or("-".into())),
        ("Description", sale.description.clone()),
    ];
    table([sale.slug.as_str(), &sale.title], rows.map(|(name, value)| [name.into(), value]))
}

pub fn summary(sales: &[Sale]) -> String {
    let row = |sale: &Sale| {
        let (slug, title, stock) =
            (sale.slug.to_string(), sale.title.clone(), sale.stock.to_string());
        [
            slug,
            title,
            state(sale).into(),
            price(sale.price_minor, &sale.currency),
            stock,
            time(Some(sale.opens_at)),
            time(sale.closes_at),
        ]
    };
    table(["SLUG", "TITLE", "STATE", "PRICE", "STOCK", "OPENS", "CLOSES"], sales.iter().map(row))
}

/// A dry run shows how each row was read.
pub fn report(Imported { dry_run, created, unchanged }: &Imported) -> String {
    if !dry_run {
        return format!("Created: {}. Already there: {unchanged}.", created.len());
    }
    let rows = created.iter().map(|sale| {
        let (slug, title, stock) =
            (sale.slug.to_string(), sale.title.clone(), sale.stock.to_string());
        [
            slug,
            title,
            price(sale.price_minor, &sale.currency),
            stock,
            time(sale.opens_at),
            time(sale.closes_at),
        ]
    });
    let rows = table(["SLUG", "TITLE", "PRICE", "STOCK", "OPENS", "CLOSES"], rows);
    format!("{rows}\nWould create: {}. Already there: {unchanged}.", created.len())
}

fn state(sale: &Sale) -> &'static str {
    match sale {
        _ if sale.archived => "archived",
        _ if sale.has_ended(Utc::now()) => "ended",
        _ if sale.paused => "paused",
        _ if sale.opens_at > Utc::now() => "scheduled",
        _ => "open",
    }
}

fn price(minor: i64, currency: &str) -> String {
    format!("{} {currency}", money::to_amount(minor, currency))
}

fn time(time: Option<DateTime>) -> String {
    time.map_or("-".into(), |time| time.format("%F %T UTC").to_string())
}
