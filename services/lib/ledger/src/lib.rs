//! The stock ledger: Redis's side of a sale. Redis decides who gets a unit, and nothing else.
//!
//! | File | Job | Scripts in `lua/` |
//! |---|---|---|
//! | `keys` | the three keys of a sale | |
//! | `reserve` | buying | `reserve` |
//! | `state`, `read` | a ledger's counters, and reading them | `read`, `backlog` |
//! | `stream` | the queued orders | `trim` |
//! | `changes` | following Postgres | `apply`, `prepare`, `checked` |
//! | `loading` | creating, rebuilding and removing | `freeze`, `scan`, `begin`, `load`, `open`, `remove` |
//! | `record` | the packed bytes | |
//! | `format_1` | reading what release 0.1 stored | |
//! | `channels` | waking the writers, and telling buyers of a commit | |

mod changes;
mod channels;
mod format_1;
pub mod keys;
mod loading;
mod read;
mod record;
mod reserve;
mod state;
mod stream;

use domain::{DateTime, SaleId};
use redis_client::Redis;

pub use changes::{Change, ChangedOrder, Prepared};
pub use channels::{Committed, listen_for_commits, listen_for_wakes};
pub use loading::{BuyerRecord, Head, Loaded, RememberedBuyer};
pub use read::{Backlog, BuyersOrders};
pub use record::LedgerOrder;
pub use reserve::{MAX_BATCH, Reservation};
pub use state::{Phase, State};
pub use stream::{Entry, Link, ORDERS_PER_READ, Unreadable, Winners};

/// Of ledgers and their stream entries. The scripts name it too.
pub const FORMAT: i64 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Redis(#[from] redis_client::Error),
    #[error("the ledger is not loaded")]
    NotLoaded,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Error> for domain::Error {
    fn from(error: Error) -> Self {
        match error {
            // Missing stock is never "sold out".
            Error::NotLoaded => {
                Self::unavailable("The sale's stock is being loaded. Send the same request again.")
            }
            Error::Redis(cause) => {
                Self::unavailable("Redis is unavailable. Send the same request again.")
                    .because(cause)
            }
        }
    }
}

/// One sale's ledger.
#[derive(Clone)]
pub struct Ledger {
    redis: Redis,
    sale: SaleId,
    keys: [String; 3],
}

impl Ledger {
    pub fn new(redis: &Redis, sale: SaleId) -> Self {
        Self { redis: redis.clone(), sale, keys: keys::of(sale) }
    }
}

/// The end of the year 9999, in milliseconds.
const NEVER: i64 = 253_402_300_800_000;

fn time(milliseconds: i64) -> DateTime {
    DateTime::from_timestamp_millis(milliseconds).unwrap_or_default()
}
