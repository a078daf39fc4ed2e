//! Each step names its epoch, and does nothing in a ledger of another. That is the fence which
//! makes a stalled or doubled rebuilder harmless.

use std::collections::HashMap;

use domain::{Buyer, Placed, Result, Terms};
use redis_client::Script;

use crate::changes::with_terms;
use crate::{Ledger, Link, record};

static FREEZE: Script = Script::new(include_str!("../lua/freeze.lua"));
static SCAN: Script = Script::new(include_str!("../lua/scan.lua"));
static BEGIN: Script = Script::new(include_str!("../lua/begin.lua"));
static LOAD: Script = Script::new(include_str!("../lua/load.lua"));
static OPEN: Script = Script::new(include_str!("../lua/open.lua"));
static REMOVE: Script = Script::new(include_str!("../lua/remove.lua"));

/// One buyer's orders of every status, and the units that they still hold.
pub struct Account {
    pub buyer: Buyer,
    pub held: i64,
    pub orders: Vec<Placed>,
}

impl Ledger {
    /// Stops selling, unless the epoch is above `newest`. Returns the last entry's link.
    pub async fn freeze(&self, newest: i64) -> Result<Option<Link>> {
        let head: String = self.redis.run(&FREEZE.call(&self.keys).arg(newest).durable()).await?;
        Ok(head.parse().ok().map(Link))
    }

    /// Walks every order that the ledger remembers, from cursor 0 until it returns 0 again.
    pub async fn scan(&self, cursor: u64) -> Result<(u64, Vec<Account>)> {
        let (next, records): (u64, HashMap<String, Vec<u8>>) =
            self.redis.run(&SCAN.call(&self.keys).arg(cursor)).await?;
        let account = |(buyer, packed): (String, Vec<u8>)| {
            let buyer = Buyer::new(buyer).ok()?;
            let orders =
                record::read(&buyer, &packed, 0).into_iter().map(|one| one.order).collect();
            Some(Account { buyer, held: record::held(&packed)?, orders })
        };
        Ok((next, records.into_iter().filter_map(account).collect()))
    }

    pub async fn begin(&self, epoch: i64, salvaged: Option<Link>, first: Link) -> Result<bool> {
        let call = BEGIN.call(&self.keys).arg((epoch, salvaged.map_or(0, |link| link.0), first.0));
        Ok(self.redis.run(&call).await?)
    }

    /// Takes 1 to 3,000 accounts.
    pub async fn load(&self, epoch: i64, accounts: &[Account]) -> Result<bool> {
        let call = accounts.iter().fold(LOAD.call(&self.keys).arg(epoch), |call, account| {
            call.arg(account.buyer.as_str()).arg(record::write(account.held, &account.orders))
        });
        Ok(self.redis.run(&call).await?)
    }

    pub async fn open(&self, epoch: i64, buyers: usize, held: i64, terms: &Terms) -> Result<bool> {
        let call = OPEN.call(&self.keys).arg((epoch, buyers, held, terms.last_change));
        Ok(self.redis.run(&with_terms(call, terms).durable()).await?)
    }

    pub async fn remove(&self) -> Result<()> {
        Ok(self.redis.run(&REMOVE.call(&self.keys)).await?)
    }
}
