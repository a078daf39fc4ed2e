//! The words every other crate speaks. Nothing here does I/O.
//!
//! | File | Holds |
//! |---|---|
//! | `names` | slugs, buyers and idempotency keys, valid by construction |
//! | `sale`, `draft` | a sale, and what an operator sends to create or edit one |
//! | `purchase` | one attempt to buy, and its outcome |
//! | `order` | an order, its ID and its statuses |
//! | `money` | prices in minor units |
//! | `error` | every way a request can fail |

mod draft;
mod error;
pub mod money;
mod names;
mod order;
mod purchase;
mod sale;

pub use draft::{MAX_STOCK, NewSale, SalePatch, check_time, check_web_url};
pub use error::{Code, Error, Result};
pub use names::{Buyer, IdempotencyKey, Slug, check_line};
pub use order::{Order, OrderId, Placed, Status};
pub use purchase::{MAX_ORDERS_PER_BUYER, MAX_QUANTITY, Outcome, Purchase, Receipt};
pub use sale::{CatalogEntry, Price, Sale, SaleId, SaleState, Terms};

pub type DateTime = chrono::DateTime<chrono::Utc>;
