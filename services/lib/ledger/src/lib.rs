//! The stock ledger: Redis's side of a sale. Redis decides who gets a unit, and nothing else.
//!
//! | File | Job | Scripts in `lua/` |
//! |---|---|---|
//! | `keys` | the three keys of a sale | |
//! | `reserve` | buying | `reserve` |
//! | `state`, `stream` | reading a ledger and its queued orders | `read`, `trim` |
//! | `changes` | following Postgres | `apply`, `prepare` |
//! | `loading` | creating, rebuilding and removing | `freeze`, `scan`, `begin`, `load`, `open`, `remove` |
//! | `record` | the packed formats | |
//! | `bell` | waking the writers | |

mod changes;
pub mod keys;
mod loading;
mod record;
mod reserve;
mod state;
mod stream;
mod wake;

use domain::{DateTime, SaleId};
use redis_client::Redis;

pub use changes::{MAX_RELEASES, Prepared};
pub use loading::Account;
pub use record::Recorded;
pub use reserve::MAX_BATCH;
pub use state::{Phase, State};
pub use stream::{Batch, Entry, Link, ORDERS_PER_READ};
pub use wake::WakeChannel;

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

/// Missing stock is never "sold out".
pub fn not_loaded() -> domain::Error {
    domain::Error::unavailable("The sale's stock is being loaded. Send the same request again.")
}

/// The end of the year 9999, in milliseconds.
const NEVER: i64 = 253_402_300_800_000;

fn time(milliseconds: i64) -> DateTime {
    DateTime::from_timestamp_millis(milliseconds).unwrap_or_default()
}
