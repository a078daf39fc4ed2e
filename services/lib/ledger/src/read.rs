use std::collections::HashMap;
use std::time::Duration;

use domain::{BuyerHash, Terms};
use redis::{FromRedisValue, ParsingError, Value};
use redis_client::{Call, Script};

use crate::stream::{ENTRIES_PER_READ, RawEntry};
use crate::{Ledger, LedgerOrder, MAX_BATCH, Result, State, record};

static READ: Script = Script::new(include_str!("../lua/read.lua"));
static BACKLOG: Script = Script::new(include_str!("../lua/backlog.lua"));

pub(crate) struct Reply {
    pub now: i64,
    pub server: String,
    pub state: HashMap<String, String>,
    pub whole: bool,
    pub buyer_count: i64,
    pub entry_count: i64,
    pub entries: Vec<RawEntry>,
    pub records: Vec<Option<Vec<u8>>>,
}

impl FromRedisValue for Reply {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        use redis::from_redis_value as parse;
        let mut parts: HashMap<String, Value> = parse(value)?;
        let mut part = |name| parts.remove(name).unwrap_or(Value::Nil);
        let entries: Vec<Value> = parse(part("entries"))?;
        Ok(Self {
            now: parse(part("now"))?,
            server: parse(part("server"))?,
            state: parse(part("state"))?,
            whole: parse(part("whole"))?,
            buyer_count: parse(part("buyer_count"))?,
            entry_count: parse(part("entry_count"))?,
            entries: entries.into_iter().map(parse).collect::<Result<_, _>>()?,
            records: parse(part("records"))?,
        })
    }
}

/// The orders that wait for a writer.
#[derive(Clone, Copy, Default)]
pub struct Backlog {
    pub orders: i64,
    /// Of the oldest.
    pub age: Duration,
}

impl std::ops::AddAssign for Backlog {
    fn add_assign(&mut self, other: Self) {
        *self = Self { orders: self.orders + other.orders, age: self.age.max(other.age) };
    }
}

pub struct BuyersOrders {
    pub terms: Terms,
    pub by_buyer: Vec<Vec<LedgerOrder>>,
}

impl Ledger {
    pub async fn state(&self) -> Result<State> {
        Ok(State::parse(&self.redis.run(&self.read_call("-", 0)).await?))
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        let (orders, age): (i64, i64) = self.redis.run(&BACKLOG.call(&self.keys)).await?;
        Ok(Backlog { orders, age: Duration::from_millis(age.try_into().unwrap_or(0)) })
    }

    /// The sale's terms, and every order that each buyer has placed, whatever became of it.
    pub async fn orders_of(&self, buyers: &[BuyerHash]) -> Result<BuyersOrders> {
        let call = self.read_call("-", 0);
        let call = buyers.iter().fold(call, |call, buyer| call.arg(buyer.0.as_bytes()));
        let reply: Reply = self.redis.run(&call).await?;
        let State { terms, written, .. } = State::parse(&reply).loaded()?;
        let orders = |packed: Option<Vec<u8>>| record::read(&packed.unwrap_or_default(), written);
        Ok(BuyersOrders { terms, by_buyer: reply.records.into_iter().map(orders).collect() })
    }

    pub(crate) fn read_call(&self, start: &str, orders: usize) -> Call<'_> {
        READ.call(&self.keys).arg((start, orders, ENTRIES_PER_READ, orders / MAX_BATCH))
    }
}
