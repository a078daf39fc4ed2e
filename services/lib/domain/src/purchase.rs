use std::sync::Arc;

use crate::{
    Buyer, BuyerHash, CatalogEntry, Code, DateTime, Error, IdempotencyKey, OrderId, Placed, Price,
    RecordedOrder, Result, Status, VariantPosition,
};

pub const MAX_QUANTITY: i32 = 1_000_000;
/// Orders of any status by one buyer in one sale. It bounds the buyer's record in the ledger.
pub const MAX_ORDERS_PER_BUYER: usize = 1_000;

/// One valid attempt to buy.
#[derive(Clone, Debug)]
pub struct Purchase {
    pub id: OrderId,
    pub buyer: Buyer,
    pub buyer_hash: BuyerHash,
    pub quantity: i32,
    pub variant: VariantPosition,
}

impl Purchase {
    pub fn new(
        sale: &CatalogEntry,
        buyer: Buyer,
        key: IdempotencyKey<'_>,
        quantity: i64,
        variant: Option<&str>,
    ) -> Result<Self> {
        crate::input::check_range("quantity", quantity, 1..=MAX_QUANTITY.into())?;
        Ok(Self {
            id: OrderId::derive(sale.id, &buyer, key),
            buyer_hash: sale.buyer_key.hash(&buyer),
            buyer,
            quantity: quantity as i32,
            variant: sale.variant_position(variant)?,
        })
    }

    pub fn placed(self, placed_at: DateTime) -> Placed {
        let Self { id, buyer, quantity, variant, .. } = self;
        let status = Status::Unpaid;
        Placed { buyer, order: RecordedOrder { id, quantity, variant, placed_at, status } }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub placed_at: DateTime,
    pub price: Arc<Price>,
}

/// How the ledger judged a purchase. A refusal is an answer, not a failure.
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Accepted(Receipt),
    Replayed(Receipt),
    KeyReused,
    Ended,
    Paused,
    NotOpen,
    LimitReached,
    SoldOut,
    /// The purchase would have won, but the writer's backlog or Redis's memory is full.
    Backlogged,
    /// The outcome depends on a withdrawal or an edit that Postgres has yet to commit.
    Changing,
}

impl Outcome {
    /// The receipt, or the refusal as the buyer hears it.
    pub fn into_receipt(self) -> Result<Receipt> {
        let (code, detail) = match self {
            Self::Accepted(receipt) | Self::Replayed(receipt) => return Ok(receipt),
            Self::KeyReused => (
                Code::IdempotencyKeyReused,
                "This Idempotency-Key already bought another quantity or variant.",
            ),
            Self::Ended => (Code::Ended, "The sale has ended."),
            Self::Paused => (Code::Paused, "The sale is paused."),
            Self::NotOpen => (Code::NotOpen, "The sale has not opened yet."),
            Self::LimitReached => (Code::LimitReached, "This would exceed the limit per buyer."),
            Self::SoldOut => (Code::SoldOut, "Too few units are left."),
            Self::Changing => (Code::Unavailable, "The sale is being changed. Try again."),
            Self::Backlogged => (Code::Overloaded, "Too many orders are waiting to be written."),
        };
        Err(Error::new(code, detail))
    }
}
