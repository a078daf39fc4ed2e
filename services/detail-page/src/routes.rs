use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use domain::{Code, Sale, Slug};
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
        .routes(routes!(description))
        .routes(routes!(status))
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
            let mut response = Problem::from(error).into_response();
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

/// Read a sale's description.
#[utoipa::path(get, path = "/api/sales/{slug}", params(("slug" = Slug, Path)),
    responses((status = 200, body = Sale, description = "Cacheable."), (status = 304, description = "Unchanged.")))]
async fn description(pages: Shared, Path(slug): Path<String>, request: Request) -> Reply {
    Ok(pages.cache.get(&slug).await?.page.json.respond(request.headers()))
}

/// Read a sale's state and stock.
#[utoipa::path(get, path = "/api/sales/{slug}/status", params(("slug" = Slug, Path)),
    responses((status = 200, body = Status, description = "Cacheable for a second.")))]
async fn status(pages: Shared, Path(slug): Path<String>) -> Reply {
    let document = pages.statuses.get(&pages.cache.get(&slug).await?.page.sale).await?;
    let headers = [
        (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        (CACHE_CONTROL, HeaderValue::from_static("public, max-age=1, stale-while-revalidate=1")),
        (ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*")),
    ];
    Ok((headers, document).into_response())
}
