use std::io::{Write, stdout};

use anyhow::Result;
use clap::Args;
use domain::{DateTime, Order};

use super::progress;
use crate::client::Client;

const COLUMNS: [&str; 18] = [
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
    "paid_at",
    "refunded_at",
    "refunded_quantity",
];

#[derive(Args)]
pub struct Export {
    slug: String,
    /// For Excel: names in any script, times that it reads as times (in UTC), and long numbers kept as text
    #[arg(long, conflicts_with = "json")]
    excel: bool,
    /// For an Excel that writes 19,99: semicolons between cells, and a comma in amounts
    #[arg(long, requires = "excel")]
    decimal_comma: bool,
}

impl Export {
    pub async fn run(self, client: Client) -> Result<()> {
        let (progress, mut is_first) = (progress("{human_pos} orders")?, true);
        let write_page = |orders: Vec<Order>| {
            let text = if client.json {
                json_lines(&orders)?
            } else {
                self.csv(std::mem::take(&mut is_first), &orders)?
            };
            progress.inc(orders.len() as u64);
            Ok(progress.suspend(|| stdout().write_all(&text))?)
        };
        client.each_page(&["sales", &self.slug, "orders"], &(), write_page).await
    }

    fn csv(&self, is_first: bool, orders: &[Order]) -> Result<Vec<u8>> {
        // Without this mark, Excel takes UTF-8 for the system's own encoding. A program would take it for text.
        let start = if is_first && self.excel { "\u{feff}" } else { "" };
        let mut csv = csv::WriterBuilder::new();
        // Quoted throughout, since a spreadsheet may split at a semicolon or a tab as well.
        csv.quote_style(csv::QuoteStyle::Always).delimiter(if self.decimal_comma {
            b';'
        } else {
            b','
        });
        let mut csv = csv.from_writer(Vec::from(start));
        is_first.then(|| csv.write_record(COLUMNS)).transpose()?;
        let format = if self.excel { "%F %T" } else { "%FT%T%.3fZ" };
        let time = |time: Option<DateTime>| {
            time.map(|time| time.format(format).to_string()).unwrap_or_default()
        };
        let text = |text: Option<&str>| self.inert(text.unwrap_or_default());
        for order in orders {
            csv.write_record([
                order.id.to_string(),
                text(Some(order.sale.as_str())),
                text(Some(order.buyer.as_str())),
                order.quantity.to_string(),
                order.status.to_string(),
                order.total.replace('.', if self.decimal_comma { "," } else { "." }),
                order.total_minor.to_string(),
                order.currency.clone(),
                time(Some(order.placed_at)),
                time(order.pay_by),
                text(order.payment_reference.as_deref()),
                text(order.refund_reference.as_deref()),
                text(order.variant.as_deref()),
                order.ticket.map(|ticket| ticket.to_string()).unwrap_or_default(),
                order.place.map(|place| place.to_string()).unwrap_or_default(),
                time(order.paid_at),
                time(order.refunded_at),
                order.refunded_quantity.to_string(),
            ])?;
        }
        Ok(csv.into_inner()?)
    }

    /// A leading apostrophe keeps a spreadsheet from running the text as a formula. Excel would also
    /// drop the zeros of 007, round a long number, and take the size 3-4 for a date.
    fn inert(&self, text: &str) -> String {
        let starts = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
        let looks_like_a_number = text.starts_with(|c: char| c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_digit() || "-/.,:eE ".contains(c));
        match text {
            _ if text.trim_start().starts_with(starts) => format!("'{text}"),
            _ if self.excel && looks_like_a_number => format!("=\"{text}\""),
            _ => text.into(),
        }
    }
}

fn json_lines(orders: &[Order]) -> Result<Vec<u8>> {
    let lines = orders.iter().map(|order| Ok(serde_json::to_string(order)? + "\n"));
    Ok(lines.collect::<Result<String>>()?.into_bytes())
}
