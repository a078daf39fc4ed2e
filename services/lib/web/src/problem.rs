use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use domain::{Code, Error, Figures};
use serde::Serialize;
use utoipa::ToSchema;

pub type Reply<T = Response> = Result<T, Problem>;

pub(crate) const PROBLEM_JSON: &str = "application/problem+json";

#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    error: Error,
}

/// An error, as RFC 9457 describes it.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub(crate) struct Details<'a> {
    title: &'a str,
    status: u16,
    code: Code,
    detail: &'a str,
    /// The input that was wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<&'a str>,
    /// With `limit_reached`: the units that one buyer may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<i64>,
    /// With `limit_reached`: the units that this buyer has, or waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    held: Option<i64>,
    /// With a purchase's `sold_out`: the units that were left.
    #[serde(skip_serializing_if = "Option::is_none")]
    available: Option<i64>,
    /// With `price_changed`: the sale's unit price now.
    #[serde(skip_serializing_if = "Option::is_none")]
    price_minor: Option<i64>,
    /// The same as decimal text.
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    currency: Option<&'a str>,
}

/// What went wrong inside. It goes to the log, never to the client.
#[derive(Clone)]
pub(crate) struct Cause(pub String);

impl Problem {
    pub fn with_status(status: StatusCode, error: Error) -> Self {
        Self { status, error }
    }

    pub fn bad_request(error: Error) -> Self {
        Self::with_status(StatusCode::BAD_REQUEST, error)
    }
}

impl<E: Into<Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        use Code::*;
        let error: Error = error.into();
        let status = match error.code {
            InvalidRequest | IdempotencyKeyReused => StatusCode::UNPROCESSABLE_ENTITY,
            Unauthorized => StatusCode::UNAUTHORIZED,
            Forbidden | Blocked => StatusCode::FORBIDDEN,
            NotFound => StatusCode::NOT_FOUND,
            NotOpen | Paused | Ended | SoldOut | LimitReached | ListFull | PriceChanged
            | WrongStatus | SlugTaken => StatusCode::CONFLICT,
            RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Overloaded | Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self { status, error }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, error: Error { code, detail, field, figures, cause } } = self;
        let (limit, held, available, price) = match &figures {
            Some(Figures::Limit { limit, held }) => (Some(*limit), Some(*held), None, None),
            Some(Figures::Available(units)) => (None, None, Some(*units), None),
            Some(Figures::Price(price)) => (None, None, None, Some(price)),
            None => (None, None, None, None),
        };
        let title = status.canonical_reason().unwrap_or_default();
        let details = Details {
            title,
            status: status.as_u16(),
            code,
            detail: &detail,
            field: field.as_deref(),
            limit,
            held,
            available,
            price_minor: price.map(|price| price.minor),
            price: price.map(|price| domain::money::to_amount(price.minor, &price.currency)),
            currency: price.map(|price| &*price.currency),
        };
        let mut response = private(status, HeaderValue::from_static(PROBLEM_JSON), &details);
        let headers = response.headers_mut();
        match code {
            Code::Unauthorized => {
                headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            Code::RateLimited | Code::Overloaded | Code::Unavailable => {
                headers.insert(RETRY_AFTER, HeaderValue::from_static("1"))
            }
            _ => None,
        };
        if let Some(cause) = cause {
            response.extensions_mut().insert(Cause(cause));
        }
        response
    }
}

/// An answer for one caller. Some caches would store it despite the request's token.
pub fn json(status: StatusCode, value: &impl Serialize) -> Response {
    private(status, const { HeaderValue::from_static("application/json") }, value)
}

fn private(status: StatusCode, content_type: HeaderValue, value: &impl Serialize) -> Response {
    let mut body = Vec::with_capacity(256);
    serde_json::to_writer(&mut body, value).expect("our types have string keys");
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
        .headers_mut()
        .insert(CACHE_CONTROL, const { HeaderValue::from_static("private, no-store") });
    response
}

/// Unknown paths and methods are problems like any other.
pub fn with_fallbacks(router: Router) -> Router {
    let refuse = |status: StatusCode, code, detail: &'static str| {
        move || async move {
            crate::observe::request_counter("unknown", status).increment(1);
            Problem::with_status(status, Error::new(code, detail))
        }
    };
    let no_path = refuse(StatusCode::NOT_FOUND, Code::NotFound, "There is nothing at this path.");
    let no_method = refuse(
        StatusCode::METHOD_NOT_ALLOWED,
        Code::InvalidRequest,
        "This path does not take this method.",
    );
    router.fallback(no_path).method_not_allowed_fallback(no_method)
}
