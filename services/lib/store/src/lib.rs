//! Postgres's side of a sale: every SQL statement, as a method of [`Db`].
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
mod cursors;
mod db;
mod feed;
mod intake;
mod orders;
mod outbox;
mod pool;
mod sales;
mod steps;
mod webhooks;

pub use checks::{ServerSettings, Tally};
pub use cursors::{Cursor, Standing};
pub use db::Db;
pub use feed::Follower;
pub use intake::Unpaid;
pub use orders::{Holding, OrderRange};
pub use outbox::Pending;
pub use pool::{DatabaseUrl, Store};
pub use steps::Step;
pub use webhooks::{Delivery, Webhook};
