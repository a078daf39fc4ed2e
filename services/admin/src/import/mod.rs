//! Sales from a spreadsheet: `sheet` finds the table, `cells` reads its numbers and times.

mod cells;
mod mistakes;
mod sheet;

use std::borrow::Cow;
use std::collections::HashMap;

use axum::extract::Request;
use domain::{Error, FIELDS, NewSale, Result, Sale};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use web::{Query, Reply};

use crate::{Shared, ok};
use sheet::SaleRow;

const MAX_BYTES: usize = 32 * 1024 * 1024;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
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
pub async fn import(admin: Shared, request: Request) -> Reply {
    let options: Options = Query::read(request.uri())?;
    let zone = options.time_zone.map(|name| name.parse()).transpose();
    let zone = zone
        .map_err(|_| Error::invalid("time_zone", "must be a name such as Europe/Berlin or UTC"))?;
    let bytes = web::read_body(request.into_body(), MAX_BYTES).await?;
    // Reading a large file takes a while, and other requests share this runtime.
    let read = move || sheet::read(&decode(&bytes, options.encoding.as_deref())?, zone);
    let (rows, mut mistakes) =
        tokio::task::spawn_blocking(read).await.expect("reading does not panic")?;

    let slugs: Vec<_> = rows.iter().map(|row| row.draft.slug.as_str()).collect();
    let existing = admin.stores.database.connection().await?.sales_as_created(&slugs).await?;
    let existing: HashMap<_, _> = existing.iter().map(|sale| (&sale.slug, sale)).collect();
    let mut created = Vec::new();
    for row in rows {
        match existing.get(&row.draft.slug).map(|sale| difference(&row, sale)) {
            None => match row.draft.check() {
                Ok(()) => created.push(row.draft),
                Err(error) => {
                    mistakes.add(row.number, &format!("column {error}").replacen("_minor", "", 1))
                }
            },
            Some(None) => {}
            Some(Some(column)) => {
                let slug = &row.draft.slug;
                mistakes.add(
                    row.number,
                    &format!("column {column}: the sale {slug} exists with another value"),
                );
            }
        }
    }
    mistakes.refuse_if_any()?;
    if !options.dry_run && !created.is_empty() {
        admin.catalog.wait_for(&admin.stores.create(&created).await?).await;
    }
    ok(&Imported { dry_run: options.dry_run, created, unchanged: existing.len() })
}

fn decode<'a>(bytes: &'a [u8], label: Option<&str>) -> Result<Cow<'a, str>> {
    let encoding = encoding_rs::Encoding::for_label(label.unwrap_or("utf-8").as_bytes());
    let encoding = encoding
        .ok_or_else(|| Error::invalid("encoding", "must be a name such as windows-1252"))?;
    match encoding.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text),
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
fn difference(row: &SaleRow, sale: &Sale) -> Option<&'static str> {
    let (in_row, stored) = (row.draft.fields.to_json(), sale.fields.to_json());
    // A file that was imported when descriptions were plain text is still safe to repeat.
    let mut compared = FIELDS
        .iter()
        .filter(|field| field.name != "markdown" && (row.has_opening || field.name != "opens_at"));
    let differing = compared.rfind(|field| in_row[&field.name] != stored[&field.name]);
    differing
        .map(|field| field.name_as_text())
        .or((row.draft.total_stock() != sale.stock).then_some("stock"))
}
