use std::borrow::Borrow;
use std::fmt;

use serde::{Deserialize, Serialize};
use siphasher::sip128::SipHasher24;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::Result;
use crate::input::check_line;

/// A sale's name in URLs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(try_from = "String")]
#[schema(pattern = "^[a-z0-9][a-z0-9_-]{0,63}$", example = "demo")]
#[sqlx(transparent)]
pub struct Slug(String);

impl Slug {
    pub const RULE: &str =
        "must be 1 to 64 lower-case letters, digits, '-' or '_', and start with a letter or digit";

    pub fn is_valid(text: &str) -> bool {
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
        (1..=64).contains(&text.len()) && text.bytes().all(allowed) && !text.starts_with(['-', '_'])
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Slug {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if Self::is_valid(&text) { Ok(Self(text)) } else { Err(Self::RULE) }
    }
}

impl Borrow<str> for Slug {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The `sub` of a buyer's token. It has no control characters, so Postgres accepts it and a
/// newline can separate buyers in a stream entry.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema, sqlx::Type,
)]
#[sqlx(transparent)]
pub struct Buyer(String);

impl Buyer {
    /// For an order whose buyer's name was lost. No token has an empty `sub`.
    pub const UNKNOWN: Self = Self(String::new());

    pub fn new(name: String) -> Result<Self> {
        Self::from_field("sub", name)
    }

    /// A refusal names `field`.
    pub fn from_field(field: &str, name: String) -> Result<Self> {
        check_line(field, &name)?;
        Ok(Self(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// How the ledger knows a buyer. It has a fixed width, and without its key it tells no name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(transparent)]
pub struct BuyerHash(pub Uuid);

/// A secret, of one sale or of the blocked buyers' list, which Postgres keeps and Redis never sees.
#[derive(Clone, Copy, Debug, Default, sqlx::Type)]
#[sqlx(transparent)]
pub struct BuyerKey(Uuid);

impl BuyerKey {
    pub fn hash(&self, buyer: &Buyer) -> BuyerHash {
        let hash = SipHasher24::new_with_key(self.0.as_bytes()).hash(buyer.0.as_bytes());
        BuyerHash(Uuid::from_bytes(hash.as_bytes()))
    }
}

/// The client's name for one attempt, so that a retry is not a second order.
#[derive(Clone, Copy, Debug)]
pub struct IdempotencyKey<'a>(&'a str);

impl<'a> IdempotencyKey<'a> {
    pub const HEADER: &'static str = "Idempotency-Key";

    /// The IETF draft quotes the key and most clients don't; both name the same attempt.
    pub fn parse(header: &'a str) -> Result<Self> {
        let key = header.strip_prefix('"').and_then(|key| key.strip_suffix('"')).unwrap_or(header);
        check_line(Self::HEADER, key)?;
        Ok(Self(key))
    }

    pub fn as_str(self) -> &'a str {
        self.0
    }
}
