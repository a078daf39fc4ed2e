//! Postgres's side of a sale: every SQL statement. One that needs a transaction is a method of
//! [`Transaction`], and the others are methods of [`Connection`].
//!
//! | File | Job |
//! |---|---|
//! | `pool`, `session`, `connection` | connections, their settings, deadlines and the circuit breaker |
//! | `sales`, `variants` | creating, reading, editing and archiving sales; their stock |
//! | `totals` | a sale's terms and counters, to compare with its ledger |
//! | `cursors`, `new_orders`, `copy`, `optimistic` | moving a stream's orders in, exactly once |
//! | `orders`, `transitions` | reading orders, and saving what became of them |
//! | `search`, `results` | finding orders across sales; what each sale has sold |
//! | `buyers` | blocking a buyer, and erasing their name |
//! | `line`, `draws` | the orders that wait, and the draw that sorts them |
//! | `changes` | the commits that a ledger must follow |
//! | `recovery` | taking back what a restore lost |
//! | `settings` | what belongs to no one sale |
//! | `feed` | hearing of changed sales and settings |
//! | `webhooks`, `deliveries` | the shop's endpoints, and the events on their way there |
//! | `checks` | figures for the audit and the doctor |
//!
//! Locks are always taken in this order: a cursor, its sale, then that sale's variants and orders.
//! Each statement is a string named `sql`, which a test prepares against the migrated schema.

mod buyers;
mod changes;
mod checks;
mod connection;
mod copy;
mod cursors;
mod deliveries;
mod draws;
mod feed;
mod line;
mod new_orders;
mod optimistic;
mod orders;
mod pool;
mod recovery;
mod results;
mod sales;
mod search;
mod session;
mod settings;
mod totals;
mod transitions;
mod variants;
mod webhooks;

pub use buyers::BlockedBuyer;
pub use changes::PendingChanges;
pub use checks::{ServerSettings, Tally};
pub use connection::{Connection, Transaction};
pub use cursors::Cursor;
pub use deliveries::Delivery;
pub use draws::{DrawEntry, PublishedEntry};
pub use feed::{DeletedSale, FeedSubscriber};
pub use new_orders::NewOrders;
pub use orders::{OrderRange, OrderRow};
pub use pool::{Database, DatabaseUrl};
pub use recovery::Recovery;
pub use results::{SaleResults, VariantResults};
pub use search::{OrderFilter, SearchPosition};
pub use settings::SharedSettings;
pub use totals::SaleTotals;
pub use variants::{Restock, UnitChanges};
pub use webhooks::Webhook;

use domain::Code;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The outcome is unknown.
    #[error("{0}")]
    Unavailable(String),
    /// A constraint or a trigger said no, so nothing happened.
    #[error("{0}")]
    Refused(String),
    #[error("another sale has this slug")]
    SlugTaken,
    #[error("there is no such sale")]
    NoSuchSale,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Error> for domain::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable(cause) => {
                Self::unavailable("Postgres is unavailable. Send the same request again.")
                    .because(cause)
            }
            Error::Refused(reason) => Self::new(Code::WrongStatus, reason),
            Error::SlugTaken => Self::new(Code::SlugTaken, "Another sale has this slug."),
            Error::NoSuchSale => Self::no_such_sale(),
        }
    }
}
