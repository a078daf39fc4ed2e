//! The packed bytes that Rust and Lua share. Numbers are big-endian.
//!
//! - item: order ID (16 bytes), quantity (u32), variant's position (u16)
//! - a purchase's options: wait (u8), early (u8), the price seen (f64; -1 for any) and its currency
//!   (3 bytes; `ANY` for any)
//! - buyer's record: units claimed (u32), then for each order its item, its time in milliseconds
//!   (f64), its number in the stream (u32; 0 when it was loaded from Postgres), its refunded
//!   units (u32) and a letter for its status. Those two let a restored Postgres learn who owns each unit.

use domain::{DateTime, OrderId, PurchaseOptions, RecordedOrder, Status, VariantPosition};
use uuid::Uuid;

pub const ITEM: usize = 22;
const CLAIMED: usize = 4;
const ORDER: usize = 39;
const LETTERS: [(u8, Status); 8] = [
    (b'u', Status::Unpaid),
    (b'p', Status::Paid),
    (b'c', Status::Cancelled),
    (b'e', Status::Expired),
    (b'f', Status::Refunded),
    (b'x', Status::Rejected),
    (b'w', Status::Waiting),
    (b'l', Status::Lost),
];

pub fn letter(status: Status) -> u8 {
    LETTERS.iter().find(|(_, named)| *named == status).map_or(b'u', |(letter, _)| *letter)
}

pub fn status(letter: u8) -> Option<Status> {
    LETTERS.iter().find(|(named, _)| *named == letter).map(|(_, status)| *status)
}

pub fn write_options(to: &mut Vec<u8>, options: &PurchaseOptions) {
    to.extend_from_slice(&[options.wait.into(), options.early.into()]);
    to.extend_from_slice(&(options.price_minor.unwrap_or(-1) as f64).to_be_bytes());
    to.extend_from_slice(&options.currency.unwrap_or(*b"ANY"));
}

pub fn write_item(to: &mut Vec<u8>, id: OrderId, quantity: i32, variant: VariantPosition) {
    to.extend_from_slice(id.0.as_bytes());
    to.extend_from_slice(&quantity.to_be_bytes());
    to.extend_from_slice(&variant.to_be_bytes());
}

/// Format 1's items end before the variant.
pub fn read_item(item: &[u8], placed_at: DateTime) -> RecordedOrder {
    RecordedOrder {
        id: OrderId(Uuid::from_bytes(bytes(item, 0))),
        quantity: i32::from_be_bytes(bytes(item, 16)),
        variant: if item.len() < ITEM { 0 } else { i16::from_be_bytes(bytes(item, 20)) },
        placed_at,
        status: Status::Unpaid,
        refunded_quantity: 0,
    }
}

pub fn read_time(from: &[u8], at: usize) -> DateTime {
    crate::time(f64::from_be_bytes(bytes(from, at)) as i64)
}

/// An order as its buyer's record remembers it.
#[derive(Debug)]
pub struct LedgerOrder {
    pub order: RecordedOrder,
    /// Postgres has yet to confirm it.
    pub queued: bool,
}

pub fn write(orders: &[RecordedOrder]) -> Vec<u8> {
    let mut record = Vec::with_capacity(CLAIMED + ORDER * orders.len());
    let claimed: i64 = orders.iter().map(RecordedOrder::units_claimed).sum();
    record.extend_from_slice(&(claimed as u32).to_be_bytes());
    for order in orders {
        write_item(&mut record, order.id, order.quantity, order.variant);
        record.extend_from_slice(&(order.placed_at.timestamp_millis() as f64).to_be_bytes());
        record.extend_from_slice(&0_u32.to_be_bytes());
        record.extend_from_slice(&order.refunded_quantity.to_be_bytes());
        record.push(letter(order.status));
    }
    record
}

/// `written` is the number of the last order that Postgres has confirmed.
pub fn read(record: &[u8], written: i64) -> Vec<LedgerOrder> {
    let read_order = |packed: &[u8]| {
        let status = status(packed[ORDER - 1])?;
        let refunded_quantity = i32::from_be_bytes(bytes(packed, ITEM + 12));
        let order = RecordedOrder {
            status,
            refunded_quantity,
            ..read_item(packed, read_time(packed, ITEM))
        };
        let queued = i64::from(u32::from_be_bytes(bytes(packed, ITEM + 8))) > written;
        Some(LedgerOrder { order, queued })
    };
    record.get(CLAIMED..).unwrap_or_default().chunks_exact(ORDER).filter_map(read_order).collect()
}

fn bytes<const N: usize>(from: &[u8], at: usize) -> [u8; N] {
    from[at..at + N].try_into().expect("the range has N bytes")
}
