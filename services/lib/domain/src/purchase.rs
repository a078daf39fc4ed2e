use std::sync::Arc;

use crate::{
    Buyer, BuyerHash, CatalogEntry, Code, DateTime, Error, Figures, IdempotencyKey, OrderId,
    Placed, Price, RecordedOrder, Result, Status, VariantPosition,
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
    pub options: PurchaseOptions,
}

/// What most purchases do without.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PurchaseOptions {
    /// The buyer would rather join the line than hear "sold out".
    pub wait: bool,
    /// The buyer is in the group that may buy early.
    pub early: bool,
    /// The unit price that the buyer saw. They buy at no other.
    pub price_minor: Option<i64>,
    pub currency: Option<[u8; 3]>,
}

impl PurchaseOptions {
    pub fn new(
        wait: bool,
        early: bool,
        price_minor: Option<i64>,
        currency: Option<&str>,
    ) -> Result<Self> {
        if price_minor.is_some_and(i64::is_negative) {
            return Err(Error::invalid("price_minor", "must not be negative"));
        }
        currency
            .map(crate::money::decimals)
            .transpose()
            .map_err(|why| Error::invalid("currency", why))?;
        Ok(Self {
            wait,
            early,
            price_minor,
            currency: currency.and_then(|code| code.as_bytes().try_into().ok()),
        })
    }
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
            options: PurchaseOptions::default(),
        })
    }

    pub fn placed(self, &Receipt { placed_at, status, .. }: &Receipt) -> Placed {
        let Self { id, buyer, quantity, variant, .. } = self;
        Placed {
            buyer,
            order: RecordedOrder { id, quantity, variant, placed_at, status, refunded_quantity: 0 },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub placed_at: DateTime,
    pub price: Arc<Price>,
    /// As the ledger last heard it.
    pub status: Status,
    /// Whether the order is an entry in a draw.
    pub is_entry: bool,
    /// For an order in line, the units that others wait for. No more orders than that are ahead.
    pub ahead: Option<i64>,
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
    /// With the price that the sale has now.
    PriceChanged(Arc<Price>),
    LimitReached {
        limit: i64,
        held: i64,
    },
    /// Only a buyer who claims nothing in the sale may join a line.
    AlreadyClaims {
        limit: i64,
        held: i64,
    },
    /// The buyer has let too many orders go, or has placed too many.
    TooManyOrders {
        limit: i64,
        held: i64,
    },
    SoldOut {
        available: i64,
    },
    ListFull,
    /// The purchase would have won, but the writer's backlog or Redis's memory is full.
    Backlogged,
    /// The outcome depends on a withdrawal or an edit that Postgres has yet to commit.
    Changing,
}

impl Outcome {
    /// The receipt, or the refusal as the buyer hears it.
    pub fn into_receipt(self) -> Result<Receipt> {
        let figures = match self {
            Self::LimitReached { limit, held }
            | Self::AlreadyClaims { limit, held }
            | Self::TooManyOrders { limit, held } => Some(Figures::Limit { limit, held }),
            Self::SoldOut { available } => Some(Figures::Available(available)),
            Self::PriceChanged(ref price) => Some(Figures::Price(price.clone())),
            _ => None,
        };
        let (code, detail) = match self {
            Self::Accepted(receipt) | Self::Replayed(receipt) => return Ok(receipt),
            Self::KeyReused => (
                Code::IdempotencyKeyReused,
                "This Idempotency-Key already bought another quantity or variant.",
            ),
            Self::Ended => (Code::Ended, "The sale has ended."),
            Self::PriceChanged(_) => (Code::PriceChanged, "The sale has another price now."),
            Self::Paused => (Code::Paused, "The sale is paused."),
            Self::NotOpen => (Code::NotOpen, "The sale has not opened yet."),
            Self::LimitReached { .. } => {
                (Code::LimitReached, "This would exceed the limit per buyer.")
            }
            Self::AlreadyClaims { .. } => (
                Code::LimitReached,
                "A buyer who has an order in this sale can't enter its draw or join its line.",
            ),
            Self::TooManyOrders { .. } => (
                Code::LimitReached,
                "This buyer has placed, cancelled or left unpaid too many orders in this sale.",
            ),
            Self::SoldOut { .. } => (Code::SoldOut, "Too few units are left."),
            Self::ListFull => (Code::ListFull, "The sale takes no more entries."),
            Self::Changing => (Code::Unavailable, "The sale is being changed. Try again."),
            Self::Backlogged => (Code::Overloaded, "Too many orders are waiting to be written."),
        };
        Err(Error { figures, ..Error::new(code, detail) })
    }
}
