//! Postgres's side of a sale: every SQL statement, as a method of [`Connection`].
//!
//! | File | Job |
//! |---|---|
//! | `pool`, `db` | connections, deadlines and the circuit breaker |
//! | `sales` | creating, reading, editing and retiring sales |
//! | `cursors`, `intake` | moving a stream's orders in, exactly once |
//! | `orders` | reading orders |
//! | `steps` | pay, cancel, expire, extend, refund |
//! | `outbox` | the changes that a ledger must follow |
//! | `feed` | hearing of changed sales |
//! | `webhooks` | the shop's endpoints and their outbox |
//! | `checks` | figures for the audit and the doctor |
//!
//! Locks are always taken in this order: a cursor, orders, their sale.

mod checks;
mod connection;
mod cursors;
mod feed;
mod new_orders;
mod orders;
mod outbox;
mod pool;
mod sales;
mod transitions;
mod webhooks;

pub use checks::{ServerSettings, Tally};
pub use connection::Connection;
pub use cursors::{Cursor, SaleTotals};
pub use feed::SaleSubscriber;
pub use new_orders::Unpaid;
pub use orders::{OrderRange, StoredOrder};
pub use outbox::Pending;
pub use pool::{Database, DatabaseUrl};
pub use transitions::Step;
pub use webhooks::{Delivery, Webhook};
