//! Sales, laid out for people.

use admin::{SaleWithResults, Sold};
use anyhow::Result;
use domain::{FIELDS, FieldKind, money};
use operations::Audit;

use serde_json::Value;

use super::{table, time};

pub fn details(
    results @ SaleWithResults { sale, .. }: &SaleWithResults,
    audit: Result<Audit>,
) -> String {
    let stock = match &audit {
        Ok(audit) => super::audit::equation(&audit.units),
        Err(error) => format!("{} ({error})", sale.stock),
    };
    let mut rows = vec![["state".into(), results.state.to_string()], ["stock".into(), stock]];
    for variant in audit.iter().flat_map(|audit| &audit.variants) {
        rows.push([format!("  {}", variant.id), super::audit::equation(&variant.units)]);
    }
    rows.push(["revenue".into(), revenue(results)]);
    rows.push(["sold".into(), sold(&results.sold)]);
    rows.extend(
        sale.variants
            .iter()
            .zip(&results.sold_by_variant)
            .map(|(variant, of_it)| [format!("  {}", variant.id), sold(of_it)]),
    );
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

pub fn summary(sales: &[SaleWithResults]) -> String {
    let row = |results @ SaleWithResults { sale, state, sold, .. }: &SaleWithResults| {
        [
            sale.slug.to_string(),
            sale.fields.title.clone(),
            state.to_string(),
            price(sale.fields.price_minor, &sale.fields.currency),
            sale.stock.to_string(),
            sold.paid.to_string(),
            revenue(results),
            time(Some(sale.fields.opens_at)),
            time(sale.fields.closes_at),
        ]
    };
    table(
        ["SLUG", "TITLE", "STATE", "PRICE", "STOCK", "PAID", "REVENUE", "OPENS", "CLOSES"],
        sales.iter().map(row),
    )
}

fn revenue(SaleWithResults { sale, revenue_minor, .. }: &SaleWithResults) -> String {
    if sale.fields.rehearsal {
        "rehearsal".into()
    } else {
        price(*revenue_minor, &sale.fields.currency)
    }
}

fn sold(Sold { paid, sell_through, expired_orders }: &Sold) -> String {
    format!(
        "{paid} paid, {:.0}% of the stock; expired orders: {expired_orders}",
        sell_through * 100.0
    )
}

pub fn price(minor: i64, currency: &str) -> String {
    format!("{} {currency}", money::to_amount(minor, currency))
}
