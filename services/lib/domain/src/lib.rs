//! The words every other crate speaks, and their rules. Nothing here does I/O.
//!
//! | File | Holds |
//! |---|---|
//! | `names` | slugs, buyers and idempotency keys, valid by construction |
//! | `sale`, `new_sale`, `variant` | a sale, and what an operator sends to create one |
//! | `sale_fields` | the one list of a sale's editable fields |
//! | `terms` | what the ledger knows of a sale, and the sale's state |
//! | `catalog_entry` | what every instance knows of a sale |
//! | `purchase` | one attempt to buy, and its outcome |
//! | `order_id`, `order` | an order and its statuses |
//! | `transition` | paying, cancelling, extending, expiring and refunding |
//! | `history` | when each of those happened |
//! | `line`, `draw` | who is served next, and the shuffle that anyone can recompute |
//! | `shop`, `language`, `messages/` | the shop's look, and every word of the storefront |
//! | `admin_token` | who may do what in the admin API |
//! | `money` | prices in minor units |
//! | `input`, `error` | checks of input, and every way a request can fail |

mod admin_token;
mod catalog_entry;
pub mod draw;
mod error;
mod history;
pub mod input;
pub mod language;
mod line;
pub mod money;
mod names;
mod new_sale;
mod order;
mod order_id;
mod purchase;
mod sale;
mod sale_fields;
mod shop;
mod terms;
mod transition;
mod variant;

pub use admin_token::{AdminToken, Scope};
pub use catalog_entry::CatalogEntry;
pub use draw::{Draw, Ticket};
pub use error::{Code, Error, Figures, Result, shortened};
pub use history::{Event, EventKind};
pub use line::{InLine, LineProgress, Turn};
pub use names::{Buyer, BuyerHash, BuyerKey, IdempotencyKey, Slug};
pub use new_sale::NewSale;
pub use order::{Order, Placed, RecordedOrder, Status};
pub use order_id::OrderId;
pub use purchase::{
    MAX_ORDERS_PER_BUYER, MAX_QUANTITY, Outcome, Purchase, PurchaseOptions, Receipt,
};
pub use sale::{Sale, SaleId};
pub use sale_fields::{FIELDS, Field, FieldKind, Image, SaleFields};
pub use shop::{Link, Shop};
pub use terms::{Price, SaleState, Terms, VariantStock};
pub use transition::Transition;
pub use variant::{MAX_STOCK, MAX_VARIANTS, NewVariant, Variant, VariantPosition};

pub type DateTime = chrono::DateTime<chrono::Utc>;
pub type JsonObject = serde_json::Map<String, serde_json::Value>;
