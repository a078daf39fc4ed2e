//! Whatever needs both stores. Postgres decides first, and the ledger follows.
//!
//! | File | Job |
//! |---|---|
//! | `catalog` | every sale by slug, so that a purchase never asks Postgres |
//! | `sales`, `stock` | creating and changing a sale, and its stock |
//! | `orders` | finding an order in either store |
//! | `transitions` | paying, cancelling, extending, expiring and refunding |
//! | `line` | giving freed units to the orders that wait |
//! | `buyers`, `deletion` | blocking or erasing a buyer; deleting a sale |
//! | `restore` | noticing that Postgres was restored, before changing anything |
//! | `delivery` | carrying Postgres's changes to the ledger |
//! | `audit` | checking that both stores agree |
//! | `backlog` | how far behind the writers are |

mod audit;
mod backlog;
mod buyers;
mod catalog;
mod deletion;
mod delivery;
mod line;
mod orders;
mod restore;
mod sales;
mod stock;
mod transitions;

use database::Database;
use domain::SaleId;
use ledger::Ledger;
use redis_client::Redis;

pub use audit::{Audit, Units};
pub use backlog::report_backlog;
pub use buyers::BlockedBuyers;
pub use catalog::{Catalog, wait_for_feed};
pub use line::move_lines;
pub use orders::Orders;
pub use restore::what_postgres_forgot;

#[derive(Clone)]
pub struct Stores {
    pub database: Database,
    pub redis: Redis,
}

impl Stores {
    pub fn ledger(&self, sale: SaleId) -> Ledger {
        Ledger::new(&self.redis, sale)
    }
}
