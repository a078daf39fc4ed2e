//! What release 0.1 stored. A writer reads it once, and rebuilds the ledger in today's format.
//!
//! Its entries have no `format`, and call their items `tickets`: an ID and a quantity. Its records
//! are under the buyer's name: units held (u32), then for each order its ticket, its time (f64) and
//! its number (u32), with no status.

use domain::{Buyer, BuyerKey, RecordedOrder, Status};

use crate::RememberedBuyer;
use crate::record::{read_item, read_time};

pub const ITEMS_FIELD: &str = "tickets";
pub const ITEM: usize = 20;
const ORDER: usize = 32;

pub fn read_record(name: Vec<u8>, record: &[u8], key: BuyerKey) -> Option<RememberedBuyer> {
    let name = Buyer::new(String::from_utf8(name).ok()?).ok()?;
    let (held, orders) = record.split_first_chunk()?;
    let read_order = |packed: &[u8]| read_item(&packed[..ITEM], read_time(packed, ITEM));
    let mut orders: Vec<_> = orders.chunks_exact(ORDER).map(read_order).collect();
    let held = i64::from(u32::from_be_bytes(*held));
    if held == 0 {
        orders.iter_mut().for_each(|order| order.status = Status::Cancelled);
    }
    let statuses_known = held == orders.iter().map(RecordedOrder::units_held).sum::<i64>();
    Some(RememberedBuyer { hash: key.hash(&name), name: Some(name), orders, statuses_known })
}
