//! Sales, laid out for people.

use admin::Imported;
use anyhow::Result;
use chrono::Utc;
use domain::{DateTime, FIELDS, FieldKind, Sale, money};
use operations::Audit;

use serde_json::Value;

use super::table;

pub fn details(sale: &Sale, audit: Result<Audit>) -> String {
    let stock = match &audit {
        Ok(audit) => super::audit::equation(&audit.units),
        Err(error) => format!("{} ({error})", sale.stock),
    };
    let mut rows = vec![["state".into(), state(sale)], ["stock".into(), stock]];
    for variant in audit.iter().flat_map(|audit| &audit.variants) {
        rows.push([format!("  {}", variant.id), super::audit::equation(&variant.units)]);
    }
    rows.extend(sale.draw.iter().map(|draw| ["seed hash".into(), draw.seed_hash.clone()]));
    let values = sale.fields.to_json();
    for field in FIELDS.iter().filter(|field| field.name != "title") {
        let text = match (field.kind, &values[&field.name]) {
            (_, Value::Null) => "-".into(),
            (FieldKind::Price, minor) => price(minor.as_i64().unwrap_or(0), &sale.fields.currency),
            (FieldKind::Time, Value::String(text)) => time(text.parse().ok()),
            (_, Value::String(text)) => text.clone(),
            (_, other) => other.to_string(),
        };
        rows.push([field.name_as_text().replace('_', " "), text]);
    }
    table([sale.slug.as_str(), &sale.fields.title], rows)
}

pub fn summary(sales: &[Sale]) -> String {
    let row = |sale: &Sale| {
        let (slug, title, stock) =
            (sale.slug.to_string(), sale.fields.title.clone(), sale.stock.to_string());
        [
            slug,
            title,
            state(sale),
            price(sale.fields.price_minor, &sale.fields.currency),
            stock,
            time(Some(sale.fields.opens_at)),
            time(sale.fields.closes_at),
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
            (sale.slug.to_string(), sale.fields.title.clone(), sale.total_stock().to_string());
        [
            slug,
            title,
            price(sale.fields.price_minor, &sale.fields.currency),
            stock,
            time(Some(sale.fields.opens_at)),
            time(sale.fields.draw_at),
            time(sale.fields.closes_at),
        ]
    });
    let rows = table(["SLUG", "TITLE", "PRICE", "STOCK", "OPENS", "DRAW", "CLOSES"], rows);
    format!("{rows}\nWould create: {}. Already there: {unchanged}.", created.len())
}

fn state(sale: &Sale) -> String {
    if sale.archived {
        "archived".into()
    } else {
        sale.state_ignoring_stock(Utc::now()).to_string()
    }
}

fn price(minor: i64, currency: &str) -> String {
    format!("{} {currency}", money::to_amount(minor, currency))
}

fn time(time: Option<DateTime>) -> String {
    time.map_or("-".into(), |time| time.format("%F %T UTC").to_string())
}
