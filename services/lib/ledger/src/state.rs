use std::collections::HashMap;

use domain::{Buyer, DateTime, Price, Result, SaleState};
use redis_client::{Call, Script};

use crate::stream::{ENTRIES_PER_READ, RawEntry};
use crate::{Ledger, Link, MAX_BATCH, Recorded, not_loaded, record, time};

static READ: Script = Script::new(include_str!("../lua/read.lua"));

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    /// A key is gone, or was never there.
    Missing,
    Loading,
    Open,
    Frozen,
}

/// A ledger's counters at one instant.
#[derive(Clone, Debug)]
pub struct State {
    /// Redis's clock, which opens and closes sales.
    pub now: DateTime,
    pub phase: Phase,
    pub epoch: i64,
    /// The link of the last entry.
    pub head: Link,
    /// Orders accepted in this epoch, and their units.
    pub accepted: i64,
    pub units: i64,
    /// How many of those orders Postgres has confirmed.
    pub written: i64,
    /// The last of Postgres's changes that the ledger has.
    pub applied: i64,
    /// Whether it waits for a change that it consented to.
    pub prepared: bool,
    pub stock: i64,
    /// Units in queued, unpaid and paid orders.
    pub held: i64,
    pub buyers: i64,
    /// Entries in the stream.
    pub entries: i64,
    pub price: Price,
    pub sale_state: SaleState,
}

impl State {
    pub fn available(&self) -> i64 {
        (self.stock - self.held).max(0)
    }

    pub fn backlog(&self) -> i64 {
        self.accepted - self.written
    }

    pub fn loaded(self) -> Result<Self> {
        if self.phase == Phase::Open { Ok(self) } else { Err(not_loaded()) }
    }

    fn new(
        now: i64,
        fields: &HashMap<String, String>,
        whole: bool,
        (buyers, entries): (i64, i64),
    ) -> Self {
        let text = |name| fields.get(name).map_or("", String::as_str);
        let number = |name| text(name).parse::<i64>().unwrap_or(0);
        let sale_state = if number("closed") == 1 || now >= number("closes_at") {
            SaleState::Ended
        } else if number("paused") == 1 {
            SaleState::Paused
        } else if now < number("opens_at") {
            SaleState::Scheduled
        } else if number("held") < number("stock") {
            SaleState::Open
        } else if number("all_paid") == 1 {
            SaleState::SoldOut
        } else {
            SaleState::AllHeld
        };
        Self {
            now: time(now),
            phase: text("phase").parse().ok().filter(|_| whole).unwrap_or(Phase::Missing),
            epoch: number("epoch"),
            head: Link(number("head")),
            accepted: number("accepted"),
            units: number("units"),
            written: number("written"),
            applied: number("applied"),
            prepared: number("prepared") == 1,
            stock: number("stock"),
            held: number("held"),
            buyers,
            entries,
            price: Price { minor: number("price"), currency: text("currency").into() },
            sale_state,
        }
    }
}

type Records = Vec<Option<Vec<u8>>>;

impl Ledger {
    pub async fn state(&self) -> Result<State> {
        Ok(self.read(self.read_call("-", 0)).await?.0)
    }

    /// The sale's price, and every order that each buyer has placed, whatever became of it.
    pub async fn orders_of(&self, buyers: &[Buyer]) -> Result<(Price, Vec<Vec<Recorded>>)> {
        let call =
            buyers.iter().fold(self.read_call("-", 0), |call, buyer| call.arg(buyer.as_str()));
        let (state, _, records) = self.read(call).await?;
        let State { price, written, .. } = state.loaded()?;
        let orders = |(buyer, packed): (_, Option<Vec<u8>>)| {
            record::read(buyer, &packed.unwrap_or_default(), written)
        };
        Ok((price, buyers.iter().zip(records).map(orders).collect()))
    }

    pub(crate) fn read_call(&self, start: &str, orders: usize) -> Call<'_> {
        READ.call(&self.keys).arg((start, orders, ENTRIES_PER_READ, orders / MAX_BATCH))
    }

    pub(crate) async fn read(&self, call: Call<'_>) -> Result<(State, Vec<RawEntry>, Records)> {
        let (now, fields, whole, sizes, entries, records): (_, _, _, _, Vec<redis::Value>, _) =
            self.redis.run(&call).await?;
        let entries = entries.into_iter().map(redis::from_redis_value).collect::<Result<_, _>>();
        let entries = entries.map_err(|error| redis_client::Error::Redis(error.into()))?;
        Ok((State::new(now, &fields, whole, sizes), entries, records))
    }
}
