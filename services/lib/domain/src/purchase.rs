use std::sync::Arc;

use crate::{Buyer, Code, DateTime, Error, IdempotencyKey, OrderId, Price, Result, SaleId};

pub const MAX_QUANTITY: i32 = 1_000_000;
/// Orders of any status by one buyer in one sale. It bounds the buyer's record in the ledger.
pub const MAX_ORDERS_PER_BUYER: usize = 1_000;

/// One valid attempt to buy.
#[derive(Clone, Debug)]
pub struct Purchase {
    pub id: OrderId,
    pub buyer: Buyer,
    pub quantity: i32,
}

impl Purchase {
    pub fn new(sale: SaleId, buyer: Buyer, key: IdempotencyKey<'_>, quantity: i64) -> Result<Self> {
        let quantity = i32::try_from(quantity).ok().filter(|n| (1..=MAX_QUANTITY).contains(n));
        let Some(quantity) = quantity else {
            return Err(Error::invalid("quantity", format!("must be from 1 to {MAX_QUANTITY}")));
        };
        Ok(Self { id: OrderId::derive(sale, &buyer, key), buyer, quantity })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub placed_at: DateTime,
    pub price: Arc<Price>,
}

/// The ledger's verdict on a purchase. A refusal is an answer, not a failure.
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
    /// The verdict depends on a withdrawal or an edit that Postgres has yet to commit.
    Changing,
}

impl Outcome {
    /// The receipt, or the refusal as the buyer hears it.
    pub fn into_receipt(self) -> Result<Receipt> {
        let (code, detail) = match self {
            Self::Accepted(receipt) | Self::Replayed(receipt) => return Ok(receipt),
            Self::KeyReused => (
                Code::IdempotencyKeyReused,
                "This Idempotency-Key already bought another quantity.",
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
