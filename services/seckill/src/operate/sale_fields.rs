use anyhow::{Context, Result, anyhow, ensure};
use chrono::Utc;
use clap::Args;
use domain::{DateTime, Sale, money};
use serde_json::{Value, json};

/// What `sale create` and `sale edit` both take.
#[derive(Args)]
pub struct Fields {
    #[arg(long)]
    title: Option<String>,
    #[arg(long)]
    description: Option<String>,
    /// `none` clears it
    #[arg(long)]
    image_url: Option<String>,
    /// Such as 19.99
    #[arg(long)]
    price: Option<String>,
    /// Shown struck through; `none` clears it
    #[arg(long)]
    list_price: Option<String>,
    /// An ISO 4217 code, such as USD
    #[arg(long)]
    currency: Option<String>,
    /// Units that one buyer may hold [new sales: 1]
    #[arg(long)]
    per_buyer_limit: Option<i64>,
    /// Such as 2027-03-01T09:00:00+01:00, or +90s, +5m or +2h from now [new sales: now]
    #[arg(long)]
    opens_at: Option<String>,
    /// Like --opens-at; `none` clears it
    #[arg(long)]
    closes_at: Option<String>,
    /// How long an unpaid order holds its units [new sales: 900]
    #[arg(long)]
    pay_within_seconds: Option<i64>,
}

impl Fields {
    /// Only the fields that were given. `sale` is the one being edited.
    pub fn into_json(self, sale: Option<&Sale>) -> Result<Value> {
        ensure!(
            sale.is_some()
                || self.title.is_some() && self.price.is_some() && self.currency.is_some(),
            "a new sale needs --title, --price and --currency"
        );
        ensure!(
            self.currency.is_none() || self.price.is_some(),
            "a new currency needs its --price"
        );
        let currency = self.currency.map(|code| code.to_uppercase());
        let code = currency.as_deref().or(sale.map(|sale| &*sale.currency)).unwrap_or_default();
        let amount = |text: &str| {
            money::to_minor(text, code).map(Value::from).map_err(|reason| anyhow!(reason))
        };
        let fields = [
            ("title", self.title.map(Value::from)),
            ("description", self.description.map(Value::from)),
            ("image_url", clearable(self.image_url, |url| Ok(url.into()))?),
            ("price_minor", self.price.as_deref().map(amount).transpose().context("--price")?),
            ("list_price_minor", clearable(self.list_price, amount).context("--list-price")?),
            ("currency", currency.as_deref().map(Value::from)),
            ("per_buyer_limit", self.per_buyer_limit.map(Value::from)),
            ("opens_at", self.opens_at.as_deref().map(time).transpose().context("--opens-at")?),
            ("closes_at", clearable(self.closes_at, time).context("--closes-at")?),
            ("pay_within_seconds", self.pay_within_seconds.map(Value::from)),
        ];
        Ok(Value::Object(
            fields
                .into_iter()
                .filter_map(|(name, value)| Some((name.to_owned(), value?)))
                .collect(),
        ))
    }
}

fn clearable(text: Option<String>, read: impl Fn(&str) -> Result<Value>) -> Result<Option<Value>> {
    text.map(|text| if text == "none" { Ok(Value::Null) } else { read(&text) }).transpose()
}

fn time(text: &str) -> Result<Value> {
    let time: Option<DateTime> = match text.strip_prefix('+') {
        Some(delay) => Utc::now()
            .checked_add_signed(chrono::TimeDelta::from_std(humantime::parse_duration(delay)?)?),
        None => text.parse().ok(),
    };
    Ok(json!(time.with_context(|| format!(
        "{text:?} is not a time with its zone, such as 2027-03-01T09:00:00+01:00"
    ))?))
}
