//! The packed formats that Rust and Lua share. Numbers are big-endian.
//!
//! - ticket: order ID (16 bytes), quantity (u32)
//! - buyer's record: units held (u32), then for each order its ticket, its time in milliseconds
//!   (f64) and its number in the stream (u32; 0 when it was loaded from Postgres)

use domain::{Buyer, OrderId, Placed};
use uuid::Uuid;

pub const TICKET: usize = 20;
const HELD: usize = 4;
const ORDER: usize = 32;

pub fn write_ticket(to: &mut Vec<u8>, id: OrderId, quantity: i32) {
    to.extend_from_slice(id.0.as_bytes());
    to.extend_from_slice(&quantity.to_be_bytes());
}

pub fn read_ticket(ticket: &[u8]) -> (OrderId, i32) {
    (OrderId(Uuid::from_bytes(bytes(ticket, 0))), i32::from_be_bytes(bytes(ticket, 16)))
}

/// An order as its buyer's record remembers it.
#[derive(Debug)]
pub struct Recorded {
    pub order: Placed,
    /// Postgres has yet to confirm it.
    pub queued: bool,
}

pub fn write(held: i64, orders: &[Placed]) -> Vec<u8> {
    let mut record = Vec::with_capacity(HELD + ORDER * orders.len());
    record.extend_from_slice(&(held as u32).to_be_bytes());
    for order in orders {
        write_ticket(&mut record, order.id, order.quantity);
        record.extend_from_slice(&(order.placed_at.timestamp_millis() as f64).to_be_bytes());
        record.extend_from_slice(&0_u32.to_be_bytes());
    }
    record
}

pub fn held(record: &[u8]) -> Option<i64> {
    record.first_chunk().map(|held| u32::from_be_bytes(*held).into())
}

/// `written` is the number of the last order that Postgres has confirmed.
pub fn read(buyer: &Buyer, record: &[u8], written: i64) -> Vec<Recorded> {
    let recorded = |order: &[u8]| {
        let (id, quantity) = read_ticket(order);
        let placed_at = crate::time(f64::from_be_bytes(bytes(order, TICKET)) as i64);
        let queued = i64::from(u32::from_be_bytes(bytes(order, TICKET + 8))) > written;
        Recorded { order: Placed { id, buyer: buyer.clone(), quantity, placed_at }, queued }
    };
    record.get(HELD..).unwrap_or_default().chunks_exact(ORDER).map(recorded).collect()
}

fn bytes<const N: usize>(from: &[u8], at: usize) -> [u8; N] {
    from[at..at + N].try_into().expect("the range has N bytes")
}
