//! Sales from a spreadsheet. A cell that has two readings is refused, and never guessed at.
//!
//! | File | Job |
//! |---|---|
//! | `options` | what the caller says about the file |
//! | `table` | finds the headings and the rows |
//! | `columns` | gives each cell its field |
//! | `shopify`, `woocommerce` | do that for their product exports |
//! | `numbers`, `times` | read a cell |
//! | `drafts` | makes a sale of the rows that share a slug |
//! | `findings` | all that is wrong or worth knowing, in one answer |

mod columns;
mod drafts;
mod findings;
mod numbers;
mod options;
mod shopify;
mod table;
#[cfg(test)]
mod tests;
mod times;
mod woocommerce;

use std::collections::HashMap;

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use domain::{Error, FIELDS, NewSale, Result, Sale};
use futures_util::stream;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use web::Reply;

use crate::Shared;
use drafts::{Drafts, Origin};
use findings::Findings;
use options::Options;

const MAX_BYTES: usize = 32 * 1024 * 1024;
const SALES_PER_PIECE: usize = 1_000;
/// Converting HTML recurses once for each element that is nested in another.
const STACK_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Imported<Sale = NewSale> {
    pub dry_run: bool,
    /// Sales that exist already, just as the file describes them.
    pub unchanged: usize,
    /// How the file was read, where that may surprise.
    pub notes: Vec<String>,
    pub created: Vec<Sale>,
}

/// Create the sales of a CSV file, all or none. Safe to repeat.
#[utoipa::path(post, path = "/admin/sale-imports", params(options::Parameters), security(("admin" = [])),
    request_body(content = String, content_type = "text/csv"),
    responses((status = 200, body = Imported<NewSale>, description = "What was done, or would be.")))]
pub async fn import(admin: Shared, request: Request) -> Reply {
    let options = Options::from_query(request.uri())?;
    let (dry_run, bytes) = (options.dry_run, web::read_body(request.into_body(), MAX_BYTES).await?);
    // Reading a large file takes a while, and other requests share this runtime.
    let (send, receive) = tokio::sync::oneshot::channel();
    let reader = std::thread::Builder::new().stack_size(STACK_BYTES);
    let busy = || Error::unavailable("The file could not be read just now.");
    reader
        .spawn(move || send.send(read(&bytes, &options)).is_ok())
        .map_err(|error| busy().because(error))?;
    let (Drafts { mut sales, origins }, mut findings) = receive.await.map_err(|_| busy())??;

    let mut is_new = Vec::new();
    for (drafts, origins) in sales.chunks(SALES_PER_PIECE).zip(origins.chunks(SALES_PER_PIECE)) {
        let slugs: Vec<_> = drafts.iter().map(|draft| draft.slug.as_str()).collect();
        let existing = admin.stores.database.connection().await?.sales_as_created(&slugs).await?;
        let existing: HashMap<_, _> = existing.iter().map(|sale| (&sale.slug, sale)).collect();
        for (draft, origin) in drafts.iter().zip(origins) {
            let sale = existing.get(&draft.slug);
            let mistake = match sale {
                None => draft
                    .check()
                    .err()
                    .map(|error| format!("column {error}").replacen("_minor", "", 1)),
                Some(sale) => difference(draft, origin, sale).map(|column| {
                    format!("column {column}: the sale {} exists with another value", sale.slug)
                }),
            };
            mistake.inspect(|mistake| findings.mistake(origin.row, mistake));
            is_new.push(sale.is_none());
        }
    }
    let notes = findings.into_notes()?;
    let mut is_new = is_new.into_iter();
    sales.retain(|_| is_new.next() == Some(true));
    if !dry_run && let Some(last) = admin.stores.create(&sales).await? {
        admin.catalog.wait_for(&last).await;
    }
    Ok(answer_in_pieces(Imported {
        dry_run,
        unchanged: origins.len() - sales.len(),
        notes,
        created: sales,
    }))
}

fn read(bytes: &[u8], options: &Options) -> Result<(Drafts, Findings)> {
    let (text, _, is_garbled) = options.encoding.decode(bytes);
    if is_garbled || text.contains('\0') {
        let advice = "save it as CSV UTF-8, or name its encoding, such as --encoding windows-1252";
        return Err(Error::invalid(
            "encoding",
            format!("the file is not {} text; {advice}", options.encoding.name()),
        ));
    }
    let mut findings = Findings::default();
    let rows = columns::read(&text, options, &mut findings)?;
    Ok((drafts::read(rows, options, &mut findings), findings))
}

/// The first column in which a draft and its sale differ.
fn difference(draft: &NewSale, origin: &Origin, sale: &Sale) -> Option<&'static str> {
    let (in_file, stored) = (draft.fields.to_json(), sale.fields.to_json());
    // A file that was imported when descriptions were plain text is still safe to repeat.
    let mut compared = FIELDS.iter().filter(|field| {
        field.name != "markdown" && (origin.has_opening || field.name != "opens_at")
    });
    let differing = compared.rfind(|field| in_file[&field.name] != stored[&field.name]);
    let variants = draft.variants.iter().flatten().map(|one| (&*one.id, one.label(), one.stock));
    let has_its_variants =
        variants.eq(sale.variants.iter().map(|one| (&*one.id, &*one.label, one.stock)));
    (differing.map(|field| field.name_as_text()))
        .or((draft.total_stock() != sale.stock).then_some("stock"))
        .or((!has_its_variants).then_some("variant"))
}

/// As one text, the answer to a large file would take more memory than all the rest.
fn answer_in_pieces(mut imported: Imported) -> axum::response::Response {
    let sales = std::mem::take(&mut imported.created);
    let frame = serde_json::to_string(&imported).expect("it has string keys");
    let (start, end) = frame.split_at(frame.len() - "]}".len());
    let pieces = (0..sales.len()).step_by(SALES_PER_PIECE).map(move |first| {
        let piece = sales[first..].iter().take(SALES_PER_PIECE).map(|sale| json!(sale).to_string());
        format!("{}{}", if first == 0 { "" } else { "," }, piece.collect::<Vec<_>>().join(","))
    });
    let body =
        [start.to_owned()].into_iter().chain(pieces).chain([end.to_owned()]).map(Ok::<_, Error>);
    web::json(StatusCode::OK, &()).map(|_| Body::from_stream(stream::iter(body)))
}
