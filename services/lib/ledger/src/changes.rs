use domain::{BuyerHash, RecordedOrder, Terms, VariantPosition};
use redis_client::Script;

use crate::state::with_terms;
use crate::{Ledger, Link, Result, keys, record};

static APPLY: Script = Script::new(include_str!("../lua/apply.lua"));
static PREPARE: Script = Script::new(include_str!("../lua/prepare.lua"));
static CHECKED: Script = Script::new(include_str!("../lua/checked.lua"));

/// One commit in Postgres that the ledger must follow. After a restore its number is used again,
/// but its random link is not.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub number: i64,
    pub link: Link,
}

impl Change {
    /// The creation of a sale.
    pub const FIRST: Self = Self { number: 0, link: Link(0) };
}

pub struct ChangedOrder {
    pub buyer: BuyerHash,
    pub order: RecordedOrder,
}

#[derive(Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Prepared {
    Ready,
    /// The ledger lacks an earlier change, or is not loaded.
    Behind,
    TooFew,
    /// There is a line, so the queued orders must be written first.
    Queued,
    Opened,
}

impl Ledger {
    /// Applies the changes numbered after `after`, up to `last`. Returns false, having applied
    /// nothing, when the ledger is not at `after`.
    pub async fn apply(
        &self,
        epoch: i64,
        after: i64,
        last: Change,
        orders: &[ChangedOrder],
        terms: &Terms,
    ) -> Result<bool> {
        let pack = |ChangedOrder { order, .. }: &ChangedOrder| {
            [
                &order.id.0.as_bytes()[..],
                &order.refunded_quantity.to_be_bytes(),
                &[record::letter(order.status)],
            ]
            .concat()
        };
        let packed: Vec<u8> = orders.iter().flat_map(pack).collect();
        let call = APPLY.call(&self.keys).arg((epoch, after, terms.variants.len(), packed));
        let call = orders.iter().fold(call, |call, order| call.arg(order.buyer.0.as_bytes()));
        Ok(self.redis.run(&with_terms(call, terms, last).durable()).await?)
    }

    /// Keeps unsold units from being sold until the next change arrives.
    pub async fn withhold(
        &self,
        last_change: i64,
        variant: VariantPosition,
        units: i64,
        held_in_postgres: i64,
    ) -> Result<Prepared> {
        let call = PREPARE.call(&self.keys).arg((last_change, variant, units, held_in_postgres));
        let call = call.arg((keys::WAKE_CHANNEL, self.sale.0)).durable();
        Ok(self.redis.run::<String>(&call).await?.parse().unwrap_or(Prepared::Behind))
    }

    /// Keeps the sale from opening until the next change arrives.
    pub async fn postpone(&self, last_change: i64) -> Result<Prepared> {
        self.withhold(last_change, 0, 0, 0).await
    }

    /// Lets a ledger sell on a server that is not trusted, once it is known to agree with Postgres.
    pub async fn mark_checked(&self, epoch: i64, server: &str) -> Result<()> {
        Ok(self.redis.run(&CHECKED.call(&self.keys).arg((epoch, server))).await?)
    }
}
