use std::path::PathBuf;

use admin::Imported;
use anyhow::{Context, Result};
use books::Audit;
use chrono::Utc;
use clap::Subcommand;
use domain::{DateTime, IdempotencyKey, Sale, money};
use reqwest::Method;
use serde_json::json;

use super::sale_fields::Fields;
use super::{progress, show, table};
use crate::client::Client;

#[derive(Subcommand)]
pub enum Action {
    /// Create a sale; it needs --title, --price, --currency and --stock
    Create {
        slug: String,
        /// Units on sale
        #[arg(long)]
        stock: i64,
        #[command(flatten)]
        fields: Fields,
    },
    /// List every sale
    List,
    /// Show a sale and its books
    Show { slug: String },
    /// Change a sale; price, currency, limit and opening only before it opens
    Edit {
        slug: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Add units, or withdraw unsold ones with a negative number
    Restock {
        slug: String,
        #[arg(allow_negative_numbers = true)]
        units: i64,
        /// The same key never restocks twice [default: a new one]
        #[arg(long)]
        key: Option<String>,
    },
    /// Stop selling for now
    Pause { slug: String },
    /// Sell again after a pause
    Resume { slug: String },
    /// Stop selling for good
    Close { slug: String },
    /// Rebuild a sale's ledger, keeping any order that only Redis knows
    Recover { slug: String },
    /// Create the sales of a CSV file, all or none; safe to repeat
    Import {
        /// Columns: slug, title, price, currency, stock; optionally description, image_url,
        /// list_price, per_buyer_limit, opens_at, closes_at, pay_within_seconds
        file: PathBuf,
        /// Check the file, and create nothing
        #[arg(long)]
        dry_run: bool,
        /// For times without an offset, such as Europe/Berlin
        #[arg(long)]
        time_zone: Option<String>,
        /// For a file that is not UTF-8, such as windows-1252
        #[arg(long)]
        encoding: Option<String>,
    },
}

pub async fn run(client: Client, action: Action) -> Result<()> {
    let post = |path: &[&str]| client.request(Method::POST, path);
    let sale: Sale = match action {
        Action::Create { slug, stock, fields } => {
            let mut draft = fields.into_json(None)?;
            (draft["slug"], draft["stock"]) = (slug.into(), stock.into());
            client.send(post(&["sales"]).json(&draft)).await?
        }
        Action::Edit { slug, fields } => {
            let sale: Sale = client.call(Method::GET, &["sales", &slug]).await?;
            client
                .send(
                    client
                        .request(Method::PATCH, &["sales", &slug])
                        .json(&fields.into_json(Some(&sale))?),
                )
                .await?
        }
        Action::Restock { slug, units, key } => {
            let key = key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
            let request = post(&["sales", &slug, "restock"]).header(IdempotencyKey::HEADER, &key);
            let restocked = client.send(request.json(&json!({ "units": units }))).await;
            restocked.map_err(|error| {
                anyhow::anyhow!("{error:#}\nTo repeat this restock safely, add --key {key}")
            })?
        }
        Action::Pause { slug } => client.send(post(&["sales", &slug, "pause"])).await?,
        Action::Resume { slug } => client.send(post(&["sales", &slug, "resume"])).await?,
        Action::Close { slug } => client.send(post(&["sales", &slug, "close"])).await?,
        Action::Recover { slug } => client.send(post(&["sales", &slug, "recover"])).await?,
        Action::Show { slug } => return show_one(&client, &slug).await,
        Action::List => {
            let sales: Vec<Sale> = client.all(&["sales"]).await?;
            return show(&client, &sales, || summary(&sales));
        }
        Action::Import { file, dry_run, time_zone, encoding } => {
            let query = [
                ("dry_run", Some(dry_run.to_string())),
                ("time_zone", time_zone),
                ("encoding", encoding),
            ];
            let content =
                std::fs::read(&file).with_context(|| format!("reading {}", file.display()))?;
            let progress = progress("Importing, {elapsed}")?;
            let imported = client.send(post(&["sale-imports"]).query(&query).body(content)).await?;
            drop(progress);
            return show(&client, &imported, || report(&imported));
        }
    };
    show(&client, &sale, || summary(std::slice::from_ref(&sale)))
}

async fn show_one(client: &Client, slug: &str) -> Result<()> {
    let sale: Sale = client.call(Method::GET, &["sales", slug]).await?;
    if client.json {
        return show(client, &sale, String::new);
    }
    let books: Result<Audit> = client
        .send(client.request(Method::GET, &["sales", slug, "audit"]).query(&[("quick", true)]))
        .await;
    let rows = [
        ("State", state(&sale).into()),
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
    super::say(table([slug, &sale.title], rows.map(|(name, value)| [name.into(), value])))
}

fn summary(sales: &[Sale]) -> String {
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
fn report(Imported { dry_run, created, unchanged }: &Imported) -> String {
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
