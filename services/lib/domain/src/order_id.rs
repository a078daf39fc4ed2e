use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Buyer, IdempotencyKey, SaleId};

/// Derived from the sale, the buyer and the key, so that every retry names the same order.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    sqlx::Type,
)]
#[sqlx(transparent)]
pub struct OrderId(pub Uuid);

/// The first bytes of an ID depend on the buyer alone. One index then finds an order and lists a
/// buyer's orders, which saves the writer a second one.
const BUYER_BYTES: usize = 6;

impl OrderId {
    pub fn derive(sale: SaleId, buyer: &Buyer, key: IdempotencyKey<'_>) -> Self {
        let of_buyer = hash_of(sale, buyer);
        let of_order = of_buyer.clone().chain_update([0]).chain_update(key.as_str()).finalize();
        let mut bytes = [0; 16];
        bytes[..BUYER_BYTES].copy_from_slice(&of_buyer.finalize()[..BUYER_BYTES]);
        bytes[BUYER_BYTES..].copy_from_slice(&of_order[BUYER_BYTES..16]);
        Self(uuid::Builder::from_custom_bytes(bytes).into_uuid())
    }

    /// Holds every order of this buyer, and rarely someone else's too.
    pub fn range_of(sale: SaleId, buyer: &Buyer) -> RangeInclusive<Self> {
        range_after(&hash_of(sale, buyer).finalize())
    }

    /// The same range, from one of the buyer's orders.
    pub fn buyers_range(self) -> RangeInclusive<Self> {
        range_after(self.0.as_bytes())
    }

    /// Whether one buyer's range holds both IDs.
    pub fn shares_range(self, other: Self) -> bool {
        self.0.as_bytes()[..BUYER_BYTES] == other.0.as_bytes()[..BUYER_BYTES]
    }
}

fn range_after(prefix: &[u8]) -> RangeInclusive<OrderId> {
    let padded = |mut bytes: [u8; 16]| {
        bytes[..BUYER_BYTES].copy_from_slice(&prefix[..BUYER_BYTES]);
        OrderId(Uuid::from_bytes(bytes))
    };
    padded([0; 16])..=padded([0xff; 16])
}

fn hash_of(sale: SaleId, buyer: &Buyer) -> Sha256 {
    Sha256::new_with_prefix(sale.0.to_be_bytes()).chain_update(buyer.as_str())
}

impl fmt::Display for OrderId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored orders are found by these IDs, so the derivation can never change.
    #[test]
    fn ids_are_stable_and_grouped_by_buyer() {
        let buyer = |name: &str| Buyer::new(name.into()).unwrap();
        let id = |sale, name, key| {
            OrderId::derive(SaleId(sale), &buyer(name), IdempotencyKey::parse(key).unwrap())
        };
        assert_eq!(id(1, "a", "k").to_string(), "3b196fd4-907b-8ee9-998d-f0d17f00fcb4");
        assert_eq!(id(1, "a", "k"), id(1, "a", "\"k\""));
        assert_ne!(id(1, "a", "bk"), id(1, "ab", "k"));
        assert_ne!(id(1, "a", "k"), id(2, "a", "k"));
        let range = OrderId::range_of(SaleId(1), &buyer("a"));
        assert!(range.contains(&id(1, "a", "other")) && !range.contains(&id(1, "b", "k")));
    }
}
