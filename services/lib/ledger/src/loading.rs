//! Each call names its epoch, and does nothing in a ledger of another. That is the fence which
//! makes a stalled or doubled rebuilder harmless.

use std::collections::HashMap;

use domain::{Buyer, BuyerHash, BuyerKey, RecordedOrder, Terms};
use redis_client::Script;
use uuid::Uuid;

use crate::state::with_terms;
use crate::{Change, Ledger, Link, Result, format_1, record};

static FREEZE: Script = Script::new(include_str!("../lua/freeze.lua"));
static SCAN: Script = Script::new(include_str!("../lua/scan.lua"));
static BEGIN: Script = Script::new(include_str!("../lua/begin.lua"));
static LOAD: Script = Script::new(include_str!("../lua/load.lua"));
static OPEN: Script = Script::new(include_str!("../lua/open.lua"));
static REMOVE: Script = Script::new(include_str!("../lua/remove.lua"));

/// Where a ledger's stream ended when it was frozen. The default is that of no ledger.
#[derive(Default)]
pub struct Head(Vec<u8>);

/// One buyer's orders of every status.
pub struct BuyerRecord {
    pub buyer: BuyerHash,
    pub orders: Vec<RecordedOrder>,
}

/// A buyer's record, as it is read back after a restore of Postgres.
pub struct RememberedBuyer {
    pub hash: BuyerHash,
    /// Only format 1 has it.
    pub name: Option<Buyer>,
    pub orders: Vec<RecordedOrder>,
    /// Format 1 does not know which of a buyer's orders gave their units back.
    pub statuses_known: bool,
}

/// The sums of what a new ledger was given.
pub struct Loaded {
    pub buyers: usize,
    /// By variant.
    pub held: Vec<i64>,
    pub waiting: Vec<i64>,
    /// Orders that have ever entered the draw or joined a line.
    pub joined: i64,
}

impl Loaded {
    pub fn nothing(terms: &Terms) -> Self {
        let none = vec![0; terms.variants.len()];
        Self { buyers: 0, held: none.clone(), waiting: none, joined: 0 }
    }

    pub fn add(&mut self, records: &[BuyerRecord]) {
        self.buyers += records.len();
        for order in records.iter().flat_map(|record| &record.orders) {
            if let Some(held) = self.held.get_mut(order.variant as usize) {
                *held += order.units_held();
                self.waiting[order.variant as usize] += order.units_waiting();
            }
        }
    }
}

impl Ledger {
    /// Stops selling, unless the epoch is above `newest`.
    pub async fn freeze(&self, newest: i64) -> Result<Head> {
        Ok(Head(self.redis.run(&FREEZE.call(&self.keys).arg(newest).durable()).await?))
    }

    /// Walks every record, from position 0 until it returns 0 again. Some may come twice.
    pub async fn scan(
        &self,
        position: u64,
        key: BuyerKey,
        format: i64,
    ) -> Result<(u64, Vec<RememberedBuyer>)> {
        let (next, records): (u64, HashMap<Vec<u8>, Vec<u8>>) =
            self.redis.run(&SCAN.call(&self.keys).arg(position)).await?;
        let read = |(field, packed): (Vec<u8>, Vec<u8>)| {
            if format == 1 {
                return format_1::read_record(field, &packed, key);
            }
            let orders = record::read(&packed, 0).into_iter().map(|one| one.order).collect();
            let hash = BuyerHash(Uuid::from_slice(&field).ok()?);
            Some(RememberedBuyer { hash, name: None, orders, statuses_known: true })
        };
        Ok((next, records.into_iter().filter_map(read).collect()))
    }

    pub async fn begin(&self, epoch: i64, salvaged: &Head, first: Link) -> Result<bool> {
        Ok(self.redis.run(&BEGIN.call(&self.keys).arg((epoch, &salvaged.0, first.0))).await?)
    }

    /// Takes 1 to 3,000 records.
    pub async fn load(&self, epoch: i64, records: &[BuyerRecord]) -> Result<bool> {
        let call = records.iter().fold(LOAD.call(&self.keys).arg(epoch), |call, one| {
            call.arg(one.buyer.0.as_bytes()).arg(record::write(&one.orders))
        });
        Ok(self.redis.run(&call).await?)
    }

    pub async fn open(
        &self,
        epoch: i64,
        loaded: &Loaded,
        terms: &Terms,
        last: Change,
    ) -> Result<bool> {
        let call = with_terms(OPEN.call(&self.keys).arg((epoch, loaded.buyers)), terms, last);
        let mut call = call.arg(("joined", loaded.joined));
        for (position, (held, waiting)) in loaded.held.iter().zip(&loaded.waiting).enumerate() {
            call = call.arg((
                format!("held:{position}"),
                held,
                format!("waiting:{position}"),
                waiting,
            ));
        }
        Ok(self.redis.run(&call.durable()).await?)
    }

    pub async fn remove(&self) -> Result<()> {
        Ok(self.redis.run(&REMOVE.call(&self.keys)).await?)
    }
}
