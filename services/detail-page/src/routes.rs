use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use domain::{Code, DateTime, Draw, Error, Sale, Slug};
use headers::{ETag, HeaderMapExt, IfNoneMatch};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::{Path, Problem, Reply};

use crate::Pages;
use crate::status::Status;

type Shared = State<Arc<Pages>>;

pub fn all() -> OpenApiRouter<Arc<Pages>> {
    OpenApiRouter::new()
        .route("/", get(front))
        .route("/sales/{slug}", get(page))
        .route("/sales/{slug}/calendar.ics", get(calendar))
        .routes(routes!(description))
        .routes(routes!(time))
        .routes(routes!(status))
        .routes(routes!(draw))
        .routes(routes!(draw_entries))
}

async fn front(pages: Shared, request: Request) -> Reply {
    Ok(pages.front.get().await?.respond(request.headers()))
}

async fn page(pages: Shared, Path(slug): Path<String>, request: Request) -> Response {
    match pages.cache.get(&slug).await {
        Ok(entry) => entry.page.html.respond(request.headers()),
        Err(error) => {
            let for_people = request
                .headers()
                .get("accept")
                .is_some_and(|types| types.as_bytes().starts_with(b"text/html"));
            let apology =
                for_people.then(|| pages.storefront.apology(error.code == Code::NotFound));
            let mut response = refusal(error);
            if let Some(html) = apology {
                *response.body_mut() = html.into();
                response
                    .headers_mut()
                    .insert(CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
            }
            response
        }
    }
}

async fn calendar(pages: Shared, Path(slug): Path<String>) -> Reply {
    let calendar = pages.storefront.calendar(&pages.cache.get(&slug).await?.page.sale);
    let headers =
        [(CONTENT_TYPE, "text/calendar; charset=utf-8"), (CACHE_CONTROL, "public, max-age=5")];
    Ok((headers, calendar).into_response())
}

#[derive(Serialize, ToSchema)]
struct Time {
    now: DateTime,
}

/// Read the clock that opens a sale, by a method that no cache stores.
#[utoipa::path(post, path = "/api/sales/{slug}/time", params(("slug" = Slug, Path)),
    responses((status = 200, body = Time, description = "For a countdown's last minutes.")))]
async fn time(pages: Shared, Path(slug): Path<String>) -> Reply {
    let now = pages.statuses.get(&pages.cache.get(&slug).await?.page.sale).await?.ledger_time();
    Ok(([(ACCESS_CONTROL_ALLOW_ORIGIN, "*")], web::json(StatusCode::OK, &Time { now }))
        .into_response())
}

/// Read a sale's description.
#[utoipa::path(get, path = "/api/sales/{slug}", params(("slug" = Slug, Path)),
    responses((status = 200, body = Sale, description = "Cacheable."), (status = 304, description = "Unchanged.")))]
async fn description(pages: Shared, Path(slug): Path<String>, request: Request) -> Response {
    let entry = pages.cache.get(&slug).await;
    entry.map_or_else(refusal, |entry| entry.page.json.respond(request.headers()))
}

/// Read a sale's state and stock.
#[utoipa::path(get, path = "/api/sales/{slug}/status", params(("slug" = Slug, Path)),
    responses((status = 200, body = Status, description = "Cacheable for a second.")))]
async fn status(pages: Shared, Path(slug): Path<String>) -> Reply {
    Ok(for_a_second(pages.statuses.get(&pages.cache.get(&slug).await?.page.sale).await?.json))
}

/// Read what is public of a sale's draw.
#[utoipa::path(get, path = "/api/sales/{slug}/draw", params(("slug" = Slug, Path)),
    responses((status = 200, body = Draw, description = "Cacheable for a second.")))]
async fn draw(pages: Shared, Path(slug): Path<String>) -> Reply {
    let entry = pages.cache.get(&slug).await?;
    let draw = entry.page.sale.draw.as_ref().ok_or_else(no_draw)?;
    Ok(for_a_second(serde_json::to_vec(draw).expect("a draw has string keys").into()))
}

/// Download the entries of a draw that has been held.
#[utoipa::path(get, path = "/api/sales/{slug}/draw/entries", params(("slug" = Slug, Path)), responses(
    (status = 200, body = String, content_type = "text/plain",
        description = "A line `ticket,quantity,variant` for each entry, sorted by ticket. Cacheable."),
    (status = 304, description = "Unchanged.")))]
async fn draw_entries(pages: Shared, Path(slug): Path<String>, request: Request) -> Reply {
    let page = pages.cache.get(&slug).await?.page.clone();
    let hash = page.sale.draw.as_ref().ok_or_else(no_draw)?.entries_hash.as_ref();
    let hash = hash.ok_or(Error::new(Code::NotFound, "The draw has not been held yet."))?;
    let tag: ETag = format!("\"{hash}\"").parse().expect("hex is a valid tag");
    let mut response = match request.headers().typed_get::<IfNoneMatch>() {
        Some(known) if !known.precondition_passes(&tag) => StatusCode::NOT_MODIFIED.into_response(),
        _ => {
            let body = pages.entry_files.clone().body(page).await?;
            ([(CONTENT_TYPE, "text/plain; charset=utf-8")], body).into_response()
        }
    };
    response.headers_mut().typed_insert(tag);
    let headers = [
        (CACHE_CONTROL, "public, max-age=300, stale-if-error=86400"),
        (ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, response).into_response())
}

/// A cache replaces its copy of a deleted sale only with an answer that it may store.
fn refusal(error: Error) -> Response {
    let is_missing = error.code == Code::NotFound;
    let mut response = Problem::from(error).into_response();
    if is_missing {
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, max-age=1"));
    }
    response
}

fn no_draw() -> Error {
    Error::new(Code::NotFound, "This sale has no draw.")
}

fn for_a_second(json: Bytes) -> Response {
    let headers = [
        (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        (CACHE_CONTROL, HeaderValue::from_static("public, max-age=1, stale-while-revalidate=1")),
        (ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*")),
    ];
    (headers, json).into_response()
}
