use std::borrow::Cow;
use std::io::{Write, stdout};

use anyhow::Result;
use clap::Subcommand;
use domain::{DateTime, Order};

use super::progress;
use crate::client::Client;

const COLUMNS: [&str; 15] = [
    "id",
    "sale",
    "buyer",
    "quantity",
    "status",
    "total",
    "total_minor",
    "currency",
    "placed_at",
    "pay_by",
    "payment_reference",
    "refund_reference",
    "variant",
    "ticket",
    "place",
];

#[derive(Subcommand)]
pub enum Action {
    /// Write a sale's orders to standard output: CSV, or a JSON object on each line
    Export { slug: String },
}

pub async fn run(client: Client, Action::Export { slug }: Action) -> Result<()> {
    let (progress, mut header) = (progress("{human_pos} orders")?, Some(COLUMNS));
    let write_page = |orders: Vec<Order>| {
        let text =
            if client.json { json_lines(&orders)? } else { csv_rows(header.take(), &orders)? };
        progress.inc(orders.len() as u64);
        Ok(progress.suspend(|| stdout().write_all(&text))?)
    };
    client.each_page(&["sales", &slug, "orders"], write_page).await
}

fn json_lines(orders: &[Order]) -> Result<Vec<u8>> {
    let lines = orders.iter().map(|order| Ok(serde_json::to_string(order)? + "\n"));
    Ok(lines.collect::<Result<String>>()?.into_bytes())
}

fn csv_rows(header: Option<[&str; COLUMNS.len()]>, orders: &[Order]) -> Result<Vec<u8>> {
    // Quoted throughout, since a spreadsheet may split at a semicolon or a tab as well.
    let mut csv =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    header.map(|header| csv.write_record(header)).transpose()?;
    let time = |time: DateTime| time.format("%FT%T%.3fZ").to_string();
    for order in orders {
        csv.write_record([
            &order.id.to_string(),
            order.sale.as_str(),
            &inert(order.buyer.as_str()),
            &order.quantity.to_string(),
            &order.status.to_string(),
            &order.total,
            &order.total_minor.to_string(),
            &order.currency,
            &time(order.placed_at),
            &order.pay_by.map(time).unwrap_or_default(),
            &inert(order.payment_reference.as_deref().unwrap_or_default()),
            &inert(order.refund_reference.as_deref().unwrap_or_default()),
            &inert(order.variant.as_deref().unwrap_or_default()),
            &order.ticket.map(|ticket| ticket.to_string()).unwrap_or_default(),
            &order.place.map(|place| place.to_string()).unwrap_or_default(),
        ])?;
    }
    Ok(csv.into_inner()?)
}

/// A leading apostrophe keeps a spreadsheet from running the text as a formula.
fn inert(text: &str) -> Cow<'_, str> {
    let starts = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    if text.trim_start().starts_with(starts) { format!("'{text}").into() } else { text.into() }
}
