use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri};
use bytes::Bytes;
use domain::{Code, Error, IdempotencyKey};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Problem, Reply};

/// A JSON object of at most `LIMIT` bytes. No body at all reads as `{}`.
pub struct Body<T, const LIMIT: usize = { 256 * 1024 }>(pub T);

impl<T: DeserializeOwned, const LIMIT: usize> Body<T, LIMIT> {
    pub async fn read(headers: &HeaderMap, body: axum::body::Body) -> Reply<T> {
        let bytes = read_body(body, LIMIT).await?;
        if !bytes.is_empty() && !is_json(headers) {
            let error = Error::invalid("Content-Type", "must be application/json");
            return Err(Problem::with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
        }
        let text = if bytes.is_empty() { b"{}" } else { bytes.trim_ascii_start() };
        if !text.starts_with(b"{") {
            return Err(Problem::bad_request(Error::invalid("body", "must be a JSON object")));
        }
        serde_json::from_slice(text).map_err(|error| explain::<T>(text, &error))
    }
}

impl<S: Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S> for Body<T, LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Reply<Self> {
        let (parts, body) = request.into_parts();
        check_no_query(&parts.uri)?;
        Self::read(&parts.headers, body).await.map(Self)
    }
}

/// For a route that takes neither a query nor a body. Ignoring one would do something other than
/// what the caller meant.
pub struct NoInput;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoFields {}

impl<S: Sync> FromRequest<S> for NoInput {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Reply<Self> {
        check_no_query(request.uri())?;
        check_no_body(request).await.map(|()| Self)
    }
}

async fn check_no_body(request: Request) -> Reply<()> {
    let (parts, body) = request.into_parts();
    match read_body(body, 4096).await? {
        bytes if bytes.is_empty() || bytes == "null" => Ok(()),
        bytes => Body::<NoFields>::read(&parts.headers, bytes.into()).await.map(drop),
    }
}

pub fn check_no_query(uri: &Uri) -> Reply<()> {
    uri.query().map_or(Ok(()), |_| Query::<NoFields>::read(uri).map(drop))
}

fn is_json(headers: &HeaderMap) -> bool {
    let media_type =
        headers.get(CONTENT_TYPE).and_then(|value| value.as_bytes().split(|b| *b == b';').next());
    media_type.is_some_and(|name| name.trim_ascii().eq_ignore_ascii_case(b"application/json"))
}

/// Parses once more, this time keeping track of the field, which a good body need not pay for.
fn explain<T: DeserializeOwned>(text: &[u8], error: &serde_json::Error) -> Problem {
    if !error.is_data() {
        return Problem::bad_request(Error::invalid("body", format!("is not valid JSON: {error}")));
    }
    let tracked = domain::input::read::<T>(&mut serde_json::Deserializer::from_slice(text));
    tracked.err().unwrap_or_else(|| Error::invalid("body", error)).into()
}

pub async fn read_body(body: axum::body::Body, limit: usize) -> Reply<Bytes> {
    match Limited::new(body, limit).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => {
            let error = Error::invalid("body", format!("must be at most {limit} bytes long"));
            Err(Problem::with_status(StatusCode::PAYLOAD_TOO_LARGE, error))
        }
        Err(_) => Err(Problem::bad_request(Error::invalid("body", "was cut off"))),
    }
}

/// A path that can't name anything is not found.
pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(path) => Ok(Self(path.0)),
            Err(rejection) => Err(Error::new(Code::NotFound, rejection.body_text()).into()),
        }
    }
}

/// For a route that takes a query and no body. `T` must deny unknown fields.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned> Query<T> {
    pub fn read(uri: &Uri) -> Reply<T> {
        Self::parse(uri.query().unwrap_or_default())
    }

    pub fn parse(query: &str) -> Reply<T> {
        let pairs = url::form_urlencoded::parse(query.as_bytes());
        domain::input::read(serde_urlencoded::Deserializer::new(pairs))
            .map_err(Problem::bad_request)
    }
}

impl<S: Sync, T: DeserializeOwned + Send> FromRequest<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Reply<Self> {
        let query = Self::read(request.uri())?;
        check_no_body(request).await.map(|()| Self(query))
    }
}

pub fn bearer(headers: &HeaderMap) -> domain::Result<&[u8]> {
    match headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(7)) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"bearer ") => Ok(token.trim_ascii()),
        _ => Err(Error::new(Code::Unauthorized, "Send a token as Authorization: Bearer <token>.")),
    }
}

pub fn idempotency_key(headers: &HeaderMap) -> Reply<IdempotencyKey<'_>> {
    static NAME: HeaderName = HeaderName::from_static("idempotency-key");
    let invalid = |reason| Err(Error::invalid(IdempotencyKey::HEADER, reason));
    let key = match headers.get(&NAME).map(|value| str::from_utf8(value.as_bytes())) {
        Some(Ok(key)) => IdempotencyKey::parse(key),
        Some(Err(_)) => invalid("must be UTF-8"),
        None => invalid("this header is required; send the same value with each retry"),
    };
    key.map_err(Problem::bad_request)
}
