use admin::SaleWithResults;
use anyhow::Result;
use clap::Subcommand;
use domain::{IdempotencyKey, NewVariant, Sale};
use operations::Audit;
use reqwest::Method;
use serde_json::json;

use super::import::Import;
use super::sale_fields::{self, FieldFlags};
use super::sale_tables::{details, summary};
use super::{confirm, progress, show};
use crate::client::Client;

#[derive(Subcommand)]
pub enum Action {
    /// Create a sale; it needs --title, --price, --currency, and --stock or --variant
    Create {
        slug: String,
        /// Units on sale
        #[arg(long, required_unless_present = "variants", conflicts_with = "variants")]
        stock: Option<i64>,
        /// A size or other variant with its own stock, such as 42=30 or "42=30:EU 42"; repeat it for each
        #[arg(long = "variant", value_name = "ID=STOCK[:LABEL]", value_parser = sale_fields::variant)]
        variants: Vec<NewVariant>,
        #[command(flatten)]
        fields: FieldFlags,
    },
    /// List every sale, with its state and revenue
    List {
        /// Only those with this in their slug or title
        #[arg(long)]
        search: Option<String>,
    },
    /// Show a sale and its books
    Show { slug: String },
    /// Change a sale; price, currency, limit, opening and draw time only before it opens
    Edit {
        slug: String,
        #[command(flatten)]
        fields: FieldFlags,
    },
    /// Add units, or withdraw unsold ones with a negative number
    Restock {
        slug: String,
        #[arg(allow_negative_numbers = true)]
        units: i64,
        /// Which variant, in a sale that has them
        #[arg(long, value_name = "ID")]
        variant: Option<String>,
        /// The same key never restocks twice [default: a new one]
        #[arg(long)]
        key: Option<String>,
    },
    /// Add a variant to a sale that has some, also while it sells
    AddVariant {
        slug: String,
        #[arg(value_name = "ID=STOCK[:LABEL]", value_parser = sale_fields::variant)]
        variant: NewVariant,
    },
    /// Stop selling for now
    Pause { slug: String },
    /// Sell again after a pause
    Resume { slug: String },
    /// Stop selling for good
    Close { slug: String },
    /// Delete a closed sale and its orders; one with paid orders only if it is a rehearsal
    Delete {
        slug: String,
        /// Don't ask first
        #[arg(long)]
        yes: bool,
    },
    /// Give Postgres back what only Redis remembers, rebuild the ledger, and list what needs a person
    Recover {
        slug: String,
        /// Where the stores contradict each other, keep Postgres's rows and reject the other orders
        #[arg(long)]
        reject_conflicts: bool,
    },
    /// Create the sales of a CSV file, all or none; safe to repeat
    Import(Import),
}

pub async fn run(client: Client, action: Action) -> Result<()> {
    let post = |path: &[&str]| client.request(Method::POST, path);
    let sale: SaleWithResults = match action {
        Action::Create { slug, stock, variants, fields } => {
            let mut draft = fields.into_json(None)?;
            draft.insert("slug".into(), slug.into());
            match stock {
                Some(stock) => draft.insert("stock".into(), stock.into()),
                None => draft.insert("variants".into(), json!(variants)),
            };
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
        Action::Restock { slug, units, variant, key } => {
            let key = key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
            let request = post(&["sales", &slug, "restock"]).header(IdempotencyKey::HEADER, &key);
            let restocked =
                client.send(request.json(&json!({ "units": units, "variant": variant }))).await;
            restocked.map_err(|error| {
                anyhow::anyhow!("{error:#}\nTo repeat this restock safely, add --key {key}")
            })?
        }
        Action::AddVariant { slug, variant } => {
            client.send(post(&["sales", &slug, "variants"]).json(&variant)).await?
        }
        Action::Pause { slug } => client.send(post(&["sales", &slug, "pause"])).await?,
        Action::Resume { slug } => client.send(post(&["sales", &slug, "resume"])).await?,
        Action::Close { slug } => client.send(post(&["sales", &slug, "close"])).await?,
        Action::Recover { slug, reject_conflicts } => {
            return super::recover::run(&client, &slug, reject_conflicts).await;
        }
        Action::Show { slug } => return show_one(&client, &slug).await,
        Action::List { search } => {
            let mut sales: Vec<SaleWithResults> = Vec::new();
            let keep = |page: Vec<_>| {
                sales.extend(page);
                Ok(())
            };
            client.each_page(&["sales"], &[("search", search)], keep).await?;
            return show(&client, &sales, || summary(&sales));
        }
        Action::Delete { slug, yes } => {
            let SaleWithResults { sale, sold, .. } =
                client.call(Method::GET, &["sales", &slug]).await?;
            confirm(
                format!(
                    "Delete {:?} and all of its orders? Units paid for: {}.",
                    sale.fields.title, sold.paid
                ),
                yes,
            )?;
            let progress = progress("Deleting, {elapsed}")?;
            client.call::<()>(Method::DELETE, &["sales", &slug]).await?;
            drop(progress);
            return show(&client, &json!({ "deleted": slug }), || format!("Deleted {slug}."));
        }
        Action::Import(import) => return import.run(&client).await,
    };
    show(&client, &sale, || summary(std::slice::from_ref(&sale)))
}

async fn show_one(client: &Client, slug: &str) -> Result<()> {
    let sale: SaleWithResults = client.call(Method::GET, &["sales", slug]).await?;
    if client.json {
        return show(client, &sale, String::new);
    }
    let books: Result<Audit> = client
        .send(client.request(Method::GET, &["sales", slug, "audit"]).query(&[("quick", true)]))
        .await;
    super::say(details(&sale, books))
}
