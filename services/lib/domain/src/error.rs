use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use crate::Price;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs to branch on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    InvalidRequest,
    IdempotencyKeyReused,
    Unauthorized,
    Forbidden,
    Blocked,
    NotFound,
    NotOpen,
    Paused,
    Ended,
    SoldOut,
    LimitReached,
    ListFull,
    PriceChanged,
    WrongStatus,
    SlugTaken,
    RateLimited,
    Overloaded,
    Unavailable,
}

/// The numbers behind a refusal.
#[derive(Clone, Debug)]
pub enum Figures {
    Limit { limit: i64, held: i64 },
    Available(i64),
    Price(Arc<Price>),
}

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    /// A sentence for the client.
    pub detail: Cow<'static, str>,
    /// The input that was wrong, if one was.
    pub field: Option<String>,
    pub figures: Option<Figures>,
    /// For the log only: it may name hosts and tables.
    pub cause: Option<String>,
}

impl Error {
    pub fn new(code: Code, detail: impl Into<Cow<'static, str>>) -> Self {
        Self { code, detail: detail.into(), field: None, figures: None, cause: None }
    }

    pub fn invalid(field: &str, reason: impl fmt::Display) -> Self {
        let field = shortened(field);
        let detail = format!("{field}: {}", shortened(&reason.to_string()));
        Self { field: Some(field), ..Self::new(Code::InvalidRequest, detail) }
    }

    /// The outcome is unknown, and the request is safe to send again.
    pub fn unavailable(detail: &'static str) -> Self {
        Self::new(Code::Unavailable, detail)
    }

    pub fn no_such_sale() -> Self {
        Self::new(Code::NotFound, "No sale has this slug.")
    }

    pub fn no_such_order() -> Self {
        Self::new(Code::NotFound, "There is no such order.")
    }

    pub fn because(self, cause: impl fmt::Display) -> Self {
        Self { cause: Some(cause.to_string()), ..self }
    }
}

/// A message that quotes its input must stay short, however long the input is.
pub fn shortened(text: &str) -> String {
    const KEPT_AT_EACH_END: usize = 200;
    if text.len() <= 2 * KEPT_AT_EACH_END {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(KEPT_AT_EACH_END)];
    format!("{start}…{}", &text[text.ceil_char_boundary(text.len() - KEPT_AT_EACH_END)..])
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(f, "{} ({cause})", self.detail),
            None => f.write_str(&self.detail),
        }
    }
}

impl std::error::Error for Error {}
