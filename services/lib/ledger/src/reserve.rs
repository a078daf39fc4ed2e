use std::sync::{Arc, LazyLock};

use domain::{MAX_ORDERS_PER_BUYER, Outcome, Price, Purchase, PurchaseOptions, Receipt, Status};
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
    price: Arc<Price>,
    limit: i64,
    /// 0 without a draw.
    draw_at: i64,
    letters: String,
    numbers: Vec<i64>,
}

impl FromRedisValue for Reply {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        let (now, minor, currency, limit, draw_at, letters, numbers) =
            redis::from_redis_value(value)?;
        Ok(Self { now, price: Price { minor, currency }.into(), limit, draw_at, letters, numbers })
    }
}

impl Reply {
    fn outcomes(self) -> Vec<Outcome> {
        let Self { now, price, limit, draw_at, letters, numbers } = self;
        let mut numbers = numbers.into_iter();
        let mut number = || numbers.next().unwrap_or(0);
        let receipt = |placed_at: i64, status, others_waiting: i64| Receipt {
            placed_at: time(placed_at),
            price: price.clone(),
            status,
            is_entry: placed_at < draw_at,
            ahead: (status == Status::Waiting && now >= draw_at).then_some(others_waiting),
        };
        let outcome = |letter| match letter {
            b'u' => Outcome::Accepted(receipt(now, Status::Unpaid, 0)),
            b'w' => Outcome::Accepted(receipt(now, Status::Waiting, number())),
            b'r' => {
                let (placed_at, status) = (number(), record::status(number() as u8));
                Outcome::Replayed(receipt(placed_at, status.unwrap_or(Status::Unpaid), number()))
            }
            b'k' => Outcome::KeyReused,
            b'e' => Outcome::Ended,
            b'p' => Outcome::Paused,
            b'n' => Outcome::NotOpen,
            b'x' => Outcome::PriceChanged(price.clone()),
            b'l' => Outcome::LimitReached { limit, held: number() },
            b'a' => Outcome::AlreadyClaims { limit, held: number() },
            b'm' => Outcome::TooManyOrders { limit, held: number() },
            b's' => Outcome::SoldOut { available: 0 },
            b't' => Outcome::SoldOut { available: number() },
            b'f' => Outcome::ListFull,
            b'c' => Outcome::Changing,
            _ => Outcome::Backlogged,
        };
        letters.bytes().map(outcome).collect()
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
        Ok(reply?.ok_or(Error::NotLoaded)?.outcomes())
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
        let mut options = Vec::new();
        if batch.iter().any(|purchase| purchase.options != PurchaseOptions::default()) {
            batch
                .iter()
                .for_each(|purchase| record::write_options(&mut options, &purchase.options));
        }
        let names: Vec<_> = batch.iter().map(|purchase| purchase.buyer.as_str()).collect();
        let call =
            script.call(&self.keys).arg((keys::WAKE_CHANNEL, self.sale.0, link.0, awaited)).arg((
                max_backlog,
                MAX_ORDERS_PER_BUYER,
                items,
                options,
                names.join("\n"),
                keys::MARKER,
            ));
        let call = batch.iter().fold(call, |call, one| call.arg(one.buyer_hash.0.as_bytes()));
        self.redis.run(&if awaited { call } else { call.only_if_trusted() }).await
    }
}
