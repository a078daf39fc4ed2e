use std::path::PathBuf;

use admin::Imported;
use anyhow::{Context, Result};
use clap::Args;
use domain::{FIELDS, NewSale};
use reqwest::Method;
use serde::de::IgnoredAny;

use super::sale_tables::price;
use super::{progress, say, show, table, time};
use crate::client::Client;

#[derive(Args)]
pub struct Import {
    #[arg(help = columns())]
    file: PathBuf,
    /// Show how the file is read, and create nothing
    #[arg(long)]
    dry_run: bool,
    /// The file is a product export
    #[arg(long, value_parser = ["shopify", "woocommerce"])]
    from: Option<String>,
    /// Read a field from the column with that heading, or leave one out with skip=HEADING; repeat it for each
    #[arg(long, value_name = "FIELD=HEADING")]
    column: Vec<String>,
    /// Give every sale this value, such as currency=USD; repeat it for each
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
    /// For dates such as 03/04/2027
    #[arg(long, value_parser = ["dmy", "mdy"])]
    date_order: Option<String>,
    /// For times without an offset, such as Europe/Berlin
    #[arg(long)]
    time_zone: Option<String>,
    /// For a file that is not UTF-8, such as windows-1252
    #[arg(long)]
    encoding: Option<String>,
}

fn columns() -> String {
    let names = |required| {
        let fields = FIELDS.iter().filter(|field| field.required == required);
        fields.map(|field| field.name_as_text()).collect::<Vec<_>>().join(", ")
    };
    format!(
        "Columns: slug, stock, {}; optionally variant, variant_label, {}",
        names(true),
        names(false)
    )
}

impl Import {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Self { file, dry_run, from, column, set, date_order, time_zone, encoding } = self;
        let mut query = vec![
            ("from", from),
            ("date_order", date_order),
            ("time_zone", time_zone),
            ("encoding", encoding),
            ("dry_run", Some(dry_run.to_string())),
        ];
        query.extend(column.into_iter().map(|text| ("column", Some(text))));
        query.extend(set.into_iter().map(|text| ("set", Some(text))));
        let content =
            std::fs::read(&file).with_context(|| format!("reading {}", file.display()))?;
        let lines = content.iter().filter(|byte| **byte == b'\n').count();
        let progress = progress(&format!("Importing {lines} lines, {{elapsed}}"))?;
        let request = client.request(Method::POST, &["sale-imports"]).query(&query).body(content);
        if dry_run || client.json {
            let imported: Imported = client.send(request).await?;
            drop(progress);
            return show(client, &imported, || {
                format!("{}\n{}", preview(&imported.created), summary("Would create", &imported))
            });
        }
        let imported: Imported<IgnoredAny> = client.send(request).await?;
        drop(progress);
        say(summary("Created", &imported))
    }
}

fn summary<Sale>(
    done: &str,
    Imported { created, unchanged, notes, .. }: &Imported<Sale>,
) -> String {
    let notes: String = notes.iter().map(|note| format!("{note}\n")).collect();
    format!("{notes}{done}: {}. Already there: {unchanged}.", created.len())
}

fn preview(sales: &[NewSale]) -> String {
    let row = |sale @ NewSale { fields, .. }: &NewSale| {
        let variants =
            sale.variants.iter().flatten().map(|one| format!("\n  {}: {}", one.label(), one.stock));
        [
            sale.slug.to_string(),
            fields.title.clone(),
            price(fields.price_minor, &fields.currency),
            format!("{}{}", sale.total_stock(), variants.collect::<String>()),
            time(Some(fields.opens_at)),
            time(fields.draw_at),
            time(fields.closes_at),
        ]
    };
    table(["SLUG", "TITLE", "PRICE", "STOCK", "OPENS", "DRAW", "CLOSES"], sales.iter().map(row))
}
