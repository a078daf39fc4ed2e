//! Sales from a spreadsheet: `sheet` finds the table, `cells` reads its numbers and times.

mod cells;
mod sheet;

use std::collections::HashMap;

use axum::extract::Request;
use chrono::SubsecRound;
use domain::{Code, DateTime, Error, NewSale, Result, Sale};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use web::{Query, Reply};

use crate::{Shared, ok};

const MAX_BYTES: usize = 32 * 1024 * 1024;
const MISTAKES_SHOWN: usize = 50;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Options {
    /// Check everything, and create nothing.
    #[serde(default)]
    dry_run: bool,
    /// For times without an offset: a name such as Europe/Berlin.
    time_zone: Option<String>,
    /// For a file that is not UTF-8 and has no byte order mark: a name such as windows-1252.
    encoding: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Imported {
    pub dry_run: bool,
    pub created: Vec<NewSale>,
    /// Rows whose sale exists already, just as they describe it.
    pub unchanged: usize,
}

/// Create the sales of a CSV file, all or none. Safe to repeat.
#[utoipa::path(post, path = "/admin/sale-imports", params(Options), security(("admin" = [])),
    request_body(content = String, content_type = "text/csv"),
    responses((status = 200, body = Imported, description = "What was done, or would be.")))]
pub async fn import(admin: Shared, Query(options): Query<Options>, request: Request) -> Reply {
    let zone = options.time_zone.map(|name| name.parse()).transpose();
    let zone = zone
        .map_err(|_| Error::invalid("time_zone", "must be a name such as Europe/Berlin or UTC"))?;
    let bytes = web::read_body(request.into_body(), MAX_BYTES).await?;
    let (rows, mut mistakes) = sheet::read(&decode(&bytes, options.encoding.as_deref())?, zone)?;

    let slugs: Vec<_> = rows.iter().map(|(_, draft)| draft.slug.as_str()).collect();
    let existing = admin.stores.database.connection().await?.sales_as_created(&slugs).await?;
    let existing: HashMap<_, _> = existing.iter().map(|sale| (&sale.slug, sale)).collect();
    let mut created = Vec::new();
    for (row, draft) in rows {
        match existing.get(&draft.slug).map(|sale| difference(&draft, sale)) {
            None => created.push(draft),
            Some(None) => {}
            Some(Some(column)) => {
                mistakes.push((
                    row,
                    format!("column {column}: the sale {} exists with another value", draft.slug),
                ));
            }
        }
    }
    refuse(mistakes)?;
    if let Some(last) = created.last().filter(|_| !options.dry_run) {
        admin.stores.create(&created).await?;
        admin.catalog.expect(&last.slug).await;
    }
    ok(&Imported { dry_run: options.dry_run, created, unchanged: existing.len() })
}

fn decode(bytes: &[u8], label: Option<&str>) -> Result<String> {
    let encoding = encoding_rs::Encoding::for_label(label.unwrap_or("utf-8").as_bytes());
    let encoding = encoding
        .ok_or_else(|| Error::invalid("encoding", "must be a name such as windows-1252"))?;
    match encoding.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        (_, tried, _) => Err(Error::invalid(
            "encoding",
            format!(
                "the file is not {} text; save it as CSV UTF-8, or name its encoding, such as windows-1252",
                tried.name()
            ),
        )),
    }
}

/// The first column in which a row and its sale differ.
fn difference(row: &NewSale, sale: &Sale) -> Option<&'static str> {
    let stored = |time: Option<DateTime>| time.map(|time| time.trunc_subsecs(6));
    let columns = [
        ("title", row.title == sale.title),
        ("description", row.description == sale.description),
        ("image_url", row.image_url == sale.image_url),
        ("price", row.price_minor == sale.price_minor),
        ("list_price", row.list_price_minor == sale.list_price_minor),
        ("currency", row.currency == sale.currency),
        ("stock", row.stock == sale.stock),
        ("per_buyer_limit", row.per_buyer_limit == sale.per_buyer_limit),
        ("opens_at", stored(row.opens_at).is_none_or(|time| time == sale.opens_at)),
        ("closes_at", stored(row.closes_at) == sale.closes_at),
        ("pay_within_seconds", row.pay_within_seconds == sale.pay_within_seconds),
    ];
    columns.into_iter().find(|(_, same)| !same).map(|(column, _)| column)
}

fn refuse(mut mistakes: Vec<(u64, String)>) -> Result<()> {
    if mistakes.is_empty() {
        return Ok(());
    }
    mistakes.sort_by_key(|(row, _)| *row);
    let lines = mistakes
        .iter()
        .take(MISTAKES_SHOWN)
        .map(|(row, mistake)| format!("\nrow {row}, {mistake}"));
    let mut detail = format!("Nothing was imported.{}", lines.collect::<String>());
    if mistakes.len() > MISTAKES_SHOWN {
        detail += &format!("\nand {} more", mistakes.len() - MISTAKES_SHOWN);
    }
    Err(Error::new(Code::InvalidRequest, detail))
}
