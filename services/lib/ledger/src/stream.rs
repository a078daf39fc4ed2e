use std::collections::HashMap;

use domain::{Buyer, MAX_QUANTITY, Placed, Price, Status};
use redis_client::Script;

use crate::read::Reply;
use crate::{Committed, FORMAT, Ledger, MAX_BATCH, Result, State, format_1, keys, record, time};

static TRIM: Script = Script::new(include_str!("../lua/trim.lua"));

pub const ENTRIES_PER_READ: usize = 128;
/// The most that one read may ask for. It bounds the reader's memory, and Redis's pause.
pub const ORDERS_PER_READ: usize = ENTRIES_PER_READ * MAX_BATCH;

/// An entry's random name. Stream IDs and counters repeat after a rollback; links don't, so each
/// entry names the link of the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link(pub i64);

impl Link {
    pub fn random() -> Self {
        Self(fastrand::i64(1..))
    }
}

pub type RawEntry = (String, HashMap<Vec<u8>, Vec<u8>>);

pub struct Entry {
    pub id: String,
    pub batch: Result<Winners, Unreadable>,
}

pub enum Unreadable {
    NewerFormat,
    /// The text of something that `reserve.lua` did not write.
    Foreign(String),
}

/// The new orders of one call, those that wait included.
pub struct Winners {
    pub previous: Link,
    pub link: Link,
    /// Orders accepted in this epoch, these included.
    pub accepted: i64,
    pub price: Price,
    pub per_buyer_limit: i64,
    /// Its buyers wait for Postgres, so nothing has been promised to them.
    pub awaited: bool,
    pub orders: Vec<Placed>,
}

impl Winners {
    fn parse(fields: &HashMap<Vec<u8>, Vec<u8>>, format: i64) -> Option<Self> {
        let text = |name: &str| str::from_utf8(fields.get(name.as_bytes())?).ok();
        let number = |name| text(name)?.parse::<i64>().ok();
        let (items_field, item_size) = if format == 1 {
            (format_1::ITEMS_FIELD, format_1::ITEM)
        } else {
            ("items", record::ITEM)
        };
        let (items, buyers) = (fields.get(items_field.as_bytes())?, text("buyers")?);
        let placed_at = time(number("at").filter(|at| (0..crate::NEVER).contains(at))?);
        if items.len() != buyers.split('\n').count() * item_size {
            return None;
        }
        let read_order = |(item, buyer): (&[u8], &str)| {
            let (buyer, order) =
                (Buyer::new(buyer.into()).ok()?, record::read_item(item, placed_at));
            (1..=MAX_QUANTITY).contains(&order.quantity).then_some(Placed { buyer, order })
        };
        let orders = items.chunks_exact(item_size).zip(buyers.split('\n')).map(read_order);
        let mut orders: Vec<_> = orders.collect::<Option<_>>()?;
        for (placed, letter) in orders.iter_mut().zip(text("statuses").unwrap_or_default().bytes())
        {
            if letter == record::letter(Status::Waiting) {
                placed.order.status = Status::Waiting;
            }
        }
        Some(Self {
            previous: Link(number("previous")?),
            link: Link(number("link")?),
            accepted: number("accepted")?,
            price: Price { minor: number("price")?, currency: text("currency")?.into() },
            // Format 1 left this one to Redis, some versions of which write 1e+9.
            per_buyer_limit: text("limit")?.parse::<f64>().ok()? as i64,
            awaited: number("awaited") == Some(1),
            orders,
        })
    }
}

impl Entry {
    fn parse((id, fields): RawEntry) -> Self {
        let format = fields
            .get(b"format".as_slice())
            .and_then(|text| str::from_utf8(text).ok()?.parse().ok());
        let field = |(name, value): (&Vec<u8>, &Vec<u8>)| {
            format!("{}={}", name.escape_ascii(), value.escape_ascii())
        };
        let foreign =
            || Unreadable::Foreign(fields.iter().map(field).collect::<Vec<_>>().join(" "));
        let batch = match format.unwrap_or(1) {
            newer if newer > FORMAT => Err(Unreadable::NewerFormat),
            format => Winners::parse(&fields, format).ok_or_else(foreign),
        };
        Self { id, batch }
    }
}

impl Ledger {
    /// The state and the next entries, both of one instant, with at most so many `orders`: none,
    /// or a full batch or more. Under `replica` durability the replicas have whatever this returns;
    /// otherwise a failover would resell a unit that Postgres has already given away.
    pub async fn entries_after(&self, id: &str, orders: usize) -> Result<(State, Vec<Entry>)> {
        let reply: Reply =
            self.redis.run(&self.read_call(&format!("({id}"), orders).durable()).await?;
        Ok((State::parse(&reply), reply.entries.into_iter().map(Entry::parse).collect()))
    }

    /// Drops entries up to a committed one, and returns how many orders are still queued.
    pub async fn trim(
        &self,
        epoch: i64,
        entry: &str,
        link: Link,
        written: i64,
        to_announce: &Committed,
    ) -> Result<i64> {
        let call = TRIM.call(&self.keys).arg((epoch, entry, link.0, written));
        Ok(self.redis.run(&call.arg((keys::COMMITTED_CHANNEL, to_announce.message()))).await?)
    }
}
