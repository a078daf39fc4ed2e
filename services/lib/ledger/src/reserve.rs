use std::sync::{Arc, LazyLock};

use domain::{MAX_ORDERS_PER_BUYER, Outcome, Price, Purchase, Receipt};
use redis::{FromRedisValue, ParsingError, Value};
use redis_client::Script;

use crate::{Error, Ledger, Link, Result, keys, record, time};

/// Keeps one call near a millisecond, and far below the 8,000 values that Lua can unpack.
pub const MAX_BATCH: usize = 512;

const SOURCE: &str = include_str!("../lua/reserve.lua");
static RESERVE: Script = Script::new(SOURCE);
/// A full Redis refuses `RESERVE` outright. This copy runs there with no room in the backlog, so
/// it writes nothing, and retries and refusals are still answered.
static RESERVE_WHEN_FULL: LazyLock<Script> =
    LazyLock::new(|| Script::new(SOURCE.replacen("#!lua", "#!lua flags=allow-oom", 1).leak()));

/// How one batch is to be queued.
#[derive(Clone, Copy)]
pub struct Reservation {
    /// The name of its stream entry.
    pub link: Link,
    /// Its winners wait for Postgres, so nothing is promised to them yet.
    pub awaited: bool,
    pub max_backlog: u64,
}

struct Reply {
    now: i64,
    price: Price,
    outcomes: String,
    replay_times: Vec<i64>,
}

impl FromRedisValue for Reply {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        let (now, minor, currency, outcomes, replay_times) = redis::from_redis_value(value)?;
        Ok(Self { now, price: Price { minor, currency }, outcomes, replay_times })
    }
}

impl Ledger {
    /// For the next batch, at the level of durability that this ledger's server has now.
    pub fn reservation(&self, max_backlog: u64) -> Result<Reservation> {
        let awaited = !self.redis.primary_of(&self.keys[0])?.is_trusted()?;
        Ok(Reservation { link: Link::random(), awaited, max_backlog })
    }

    /// Judges up to `MAX_BATCH` purchases in order, in one atomic call.
    pub async fn reserve(&self, batch: &[Purchase], how: Reservation) -> Result<Vec<Outcome>> {
        let reply = match self.call_reserve(&RESERVE, batch, how).await {
            Err(error) if error.code() == Some("OOM") => {
                let how = Reservation { max_backlog: 0, ..how };
                self.call_reserve(&RESERVE_WHEN_FULL, batch, how).await
            }
            reply => reply,
        };
        let Reply { now, price, outcomes, replay_times } = reply?.ok_or(Error::NotLoaded)?;
        let price = Arc::new(price);
        let receipt = |placed_at| Receipt { placed_at, price: price.clone() };
        let (now, mut replay_times) = (time(now), replay_times.into_iter().map(time));
        let outcome = |letter| match letter {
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
        Ok(outcomes.bytes().map(outcome).collect())
    }

    async fn call_reserve(
        &self,
        script: &Script,
        batch: &[Purchase],
        Reservation { link, awaited, max_backlog }: Reservation,
    ) -> Result<Option<Reply>, redis_client::Error> {
        let mut items = Vec::with_capacity(batch.len() * record::ITEM);
        for purchase in batch {
            record::write_item(&mut items, purchase.id, purchase.quantity, purchase.variant);
        }
        let names: Vec<_> = batch.iter().map(|purchase| purchase.buyer.as_str()).collect();
        let call = script
            .call(&self.keys)
            .arg((keys::WAKE_CHANNEL, self.sale.0, link.0, awaited))
            .arg((max_backlog, MAX_ORDERS_PER_BUYER, items, names.join("\n"), keys::MARKER));
        let call = batch.iter().fold(call, |call, one| call.arg(one.buyer_hash.0.as_bytes()));
        self.redis.run(&if awaited { call } else { call.only_if_trusted() }).await
    }
}
