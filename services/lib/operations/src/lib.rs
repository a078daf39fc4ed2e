//! Whatever needs both stores. Postgres decides first, and the ledger follows.
//!
//! | File | Job |
//! |---|---|
//! | `catalog` | every sale's ID by slug, so that a purchase never asks Postgres |
//! | `sales` | creating and changing a sale |
//! | `orders` | finding an order in either store |
//! | `steps` | paying, cancelling, extending and refunding |
//! | `delivery` | carrying Postgres's changes to the ledger |
//! | `audit` | checking that both stores tell one story |

mod audit;
mod catalog;
mod delivery;
mod orders;
mod sales;
mod transitions;

use database::Database;
use domain::SaleId;
use ledger::Ledger;
use redis_client::Redis;

pub use audit::Audit;
pub use catalog::Catalog;
pub use orders::Orders;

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
