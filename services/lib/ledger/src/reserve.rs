use std::sync::{Arc, LazyLock};

use domain::{MAX_ORDERS_PER_BUYER, Outcome, Price, Purchase, Receipt, Result};
use redis_client::Script;

use crate::{Ledger, Link, NEVER, keys, not_loaded, record, time};

/// Keeps one call near a millisecond, and far below the 8,000 values that Lua can unpack.
pub const MAX_BATCH: usize = 512;

const SOURCE: &str = include_str!("../lua/reserve.lua");
static RESERVE: Script = Script::new(SOURCE);
/// A full Redis refuses `RESERVE` outright. This copy runs there with no room in the backlog, so
/// it writes nothing, and retries and refusals are still answered.
static RESERVE_WHEN_FULL: LazyLock<Script> =
    LazyLock::new(|| Script::new(SOURCE.replacen("#!lua", "#!lua flags=allow-oom", 1).leak()));

type Reply = Option<(i64, i64, String, String, Vec<i64>)>;

impl Ledger {
    /// Judges up to `MAX_BATCH` purchases in order, in one atomic call.
    pub async fn reserve(&self, batch: &[Purchase], max_backlog: u64) -> Result<Vec<Outcome>> {
        let reply = match self.call_reserve(&RESERVE, batch, max_backlog).await {
            Err(error) if error.code() == Some("OOM") => {
                self.call_reserve(&RESERVE_WHEN_FULL, batch, 0).await
            }
            reply => reply,
        };
        let (now, minor, currency, verdicts, replay_times) = reply?.ok_or_else(not_loaded)?;
        let price = Arc::new(Price { minor, currency });
        let receipt = |placed_at| Receipt { placed_at, price: price.clone() };
        let (now, mut replay_times) = (time(now), replay_times.into_iter().map(time));
        let outcome = |verdict| match verdict {
            b'a' => Outcome::Accepted(receipt(now)),
            b'r' => Outcome::Replayed(receipt(replay_times.next().unwrap_or(now))),
            b'k' => Outcome::KeyReused,
            b'e' => Outcome::Ended,
            b'p' => Outcome::Paused,
            b'n' => Outcome::NotOpen,
            b'l' => Outcome::LimitReached,
            b's' => Outcome::SoldOut,
            b'c' => Outcome::Changing,
            _ => Outcome::Backlogged,
        };
        Ok(verdicts.bytes().map(outcome).collect())
    }

    async fn call_reserve(
        &self,
        script: &Script,
        batch: &[Purchase],
        max_backlog: u64,
    ) -> Result<Reply, redis_client::Error> {
        let mut tickets = Vec::with_capacity(batch.len() * record::TICKET);
        for purchase in batch {
            record::write_ticket(&mut tickets, purchase.id, purchase.quantity);
        }
        let call = script
            .call(&self.keys)
            .arg((keys::WAKE_CHANNEL, self.sale.0, Link::random().0))
            .arg((max_backlog, MAX_ORDERS_PER_BUYER, NEVER, tickets, keys::MARKER));
        let call = batch.iter().fold(call, |call, purchase| call.arg(purchase.buyer.as_str()));
        self.redis.run(&call.selling()).await
    }
}
