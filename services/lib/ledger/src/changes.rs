use domain::{Buyer, Result, Terms};
use redis_client::{Call, Script};

use crate::{Ledger, NEVER, keys};

static APPLY: Script = Script::new(include_str!("../lua/apply.lua"));
static PREPARE: Script = Script::new(include_str!("../lua/prepare.lua"));

/// Buyers in one `apply`. Lua unpacks two values for each, and fails at 8,000.
pub const MAX_RELEASES: i64 = 2_000;

#[derive(Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Prepared {
    Ready,
    /// The ledger lacks an earlier change, or is not loaded.
    Behind,
    TooFew,
    Opened,
}

impl Ledger {
    /// Applies the changes numbered after `after` and through `through`. Each buyer may appear
    /// once. Returns false, having done nothing, when the ledger is not at `after`.
    pub async fn apply(
        &self,
        epoch: i64,
        (after, through): (i64, i64),
        releases: &[(Buyer, i64)],
        terms: &Terms,
    ) -> Result<bool> {
        let call = APPLY.call(&self.keys).arg((epoch, after, through, releases.len()));
        let call = releases.iter().fold(call, |call, (buyer, _)| call.arg(buyer.as_str()));
        let call = releases.iter().fold(call, |call, (_, units)| call.arg(units));
        Ok(self.redis.run(&with_terms(call, terms).durable()).await?)
    }

    /// Keeps unsold units from being sold until the next change arrives.
    pub async fn withhold(&self, last_change: i64, units: i64) -> Result<Prepared> {
        self.prepare(last_change, units, false).await
    }

    /// Keeps the sale from opening until the next change arrives.
    pub async fn postpone(&self, last_change: i64) -> Result<Prepared> {
        self.prepare(last_change, 0, true).await
    }

    async fn prepare(&self, last_change: i64, units: i64, postpone: bool) -> Result<Prepared> {
        let call = PREPARE.call(&self.keys).arg((
            last_change,
            units,
            postpone,
            NEVER,
            keys::WAKE_CHANNEL,
            self.sale.0,
        ));
        let reply: String = self.redis.run(&call.durable()).await?;
        Ok(reply.parse().unwrap_or(Prepared::Behind))
    }
}

pub fn with_terms<'a>(call: Call<'a>, terms: &Terms) -> Call<'a> {
    call.arg(("stock", terms.stock, "limit", terms.per_buyer_limit))
        .arg(("price", terms.price_minor, "currency", &terms.currency))
        .arg(("opens_at", terms.opens_at.timestamp_millis()))
        .arg(("closes_at", terms.closes_at.map_or(NEVER, |time| time.timestamp_millis())))
        .arg(("paused", terms.paused, "closed", terms.closed, "all_paid", terms.all_paid))
}
