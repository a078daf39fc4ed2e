use std::collections::HashMap;

use domain::{Buyer, MAX_QUANTITY, Placed, Price, Result};
use redis_client::Script;

use crate::{Ledger, MAX_BATCH, State, record, time};

static TRIM: Script = Script::new(include_str!("../lua/trim.lua"));

pub const ENTRIES_PER_READ: usize = 128;
/// The most that one read may ask for. It bounds the reader's memory, and Redis's pause.
pub const ORDERS_PER_READ: usize = ENTRIES_PER_READ * MAX_BATCH;

/// An entry's random name. Stream IDs and counters repeat after a rollback; links don't, so each
/// entry names the link of the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link(pub i64);

impl Link {
    pub fn random() -> Self {
        Self(fastrand::i64(1..))
    }
}

pub type RawEntry = (String, HashMap<Vec<u8>, Vec<u8>>);

pub struct Entry {
    pub id: String,
    /// The entry's text, when it is not something that `reserve.lua` wrote.
    pub batch: Result<Batch, String>,
}

/// The winners of one call.
pub struct Batch {
    pub previous: Link,
    pub link: Link,
    /// Orders accepted in this epoch, these included.
    pub accepted: i64,
    pub price: Price,
    pub per_buyer_limit: i64,
    pub orders: Vec<Placed>,
}

impl Batch {
    pub fn units(&self) -> i64 {
        self.orders.iter().map(|order| i64::from(order.quantity)).sum()
    }

    fn parse(fields: &HashMap<Vec<u8>, Vec<u8>>) -> Option<Self> {
        let text = |name: &str| str::from_utf8(fields.get(name.as_bytes())?).ok();
        let number = |name| text(name)?.parse::<i64>().ok();
        let (tickets, buyers) = (fields.get(b"tickets".as_slice())?, text("buyers")?);
        let placed_at = time(number("at").filter(|at| (0..crate::NEVER).contains(at))?);
        if tickets.len() != buyers.split('\n').count() * record::TICKET {
            return None;
        }
        let order = |(ticket, buyer): (&[u8], &str)| {
            let (id, quantity) = record::read_ticket(ticket);
            let order = Placed { id, buyer: Buyer::new(buyer.into()).ok()?, quantity, placed_at };
            (1..=MAX_QUANTITY).contains(&quantity).then_some(order)
        };
        let orders = tickets.chunks_exact(record::TICKET).zip(buyers.split('\n')).map(order);
        Some(Self {
            previous: Link(number("previous")?),
            link: Link(number("link")?),
            accepted: number("accepted")?,
            price: Price { minor: number("price")?, currency: text("currency")?.into() },
            per_buyer_limit: number("limit")?,
            orders: orders.collect::<Option<_>>()?,
        })
    }
}

impl Entry {
    fn parse((id, fields): RawEntry) -> Self {
        let field = |(name, value): (&Vec<u8>, &Vec<u8>)| {
            format!("{}={}", name.escape_ascii(), value.escape_ascii())
        };
        let text = || fields.iter().map(field).collect::<Vec<_>>().join(" ");
        Self { id, batch: Batch::parse(&fields).ok_or_else(text) }
    }
}

impl Ledger {
    /// The state and the next entries, both of one instant, with at most so many `orders`: none,
    /// or a full batch or more. Replicas have whatever this returns; otherwise a failover would
    /// resell a unit that Postgres has already given away.
    pub async fn entries_after(&self, id: &str, orders: usize) -> Result<(State, Vec<Entry>)> {
        let call = self.read_call(&format!("({id}"), orders).durable();
        let (state, entries, _) = self.read(call).await?;
        Ok((state, entries.into_iter().map(Entry::parse).collect()))
    }

    /// Drops entries up to a committed one, and returns how many orders are still queued.
    pub async fn trim(&self, epoch: i64, entry: &str, link: Link, written: i64) -> Result<i64> {
        Ok(self.redis.run(&TRIM.call(&self.keys).arg((epoch, entry, link.0, written))).await?)
    }
}
