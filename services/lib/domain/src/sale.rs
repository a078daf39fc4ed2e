use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Draw, Price, SaleFields, Slug, Terms, Variant, VariantStock};

/// Random, so that a ledger left by another database never passes for a sale of this one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct SaleId(pub i64);

impl SaleId {
    pub fn random() -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self(((high ^ low) >> 1).cast_signed())
    }
}

impl fmt::Display for SaleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct Sale {
    #[serde(skip)]
    pub id: SaleId,
    pub slug: Slug,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub fields: SaleFields,
    /// All units of the sale, sold or not.
    pub stock: i64,
    /// Empty for a sale without variants.
    #[sqlx(json)]
    pub variants: Vec<Variant>,
    /// Null unless the sale has a `draw_at`.
    #[sqlx(json(nullable))]
    pub draw: Option<Draw>,
    pub paused: bool,
    pub closed: bool,
    pub archived: bool,
    /// Grows with every edit: the time of the last one, in microseconds.
    pub version: i64,
}

impl Sale {
    /// The sale's terms for as long as it has no orders.
    pub fn first_terms(&self) -> Terms {
        let SaleFields { price_minor, per_buyer_limit, opens_at, closes_at, .. } = self.fields;
        let named = |one: &Variant| VariantStock { id: Some(one.id.clone()), stock: one.stock };
        Terms {
            price: Price { minor: price_minor, currency: self.fields.currency.clone() },
            per_buyer_limit,
            opens_at,
            closes_at,
            early_opens_at: self.fields.early_opens_at,
            draw_at: self.fields.draw_at,
            drawn: false,
            waiting_list: self.fields.waiting_list,
            max_entries: self.fields.max_entries,
            max_lapses: self.fields.max_lapses,
            lines: Default::default(),
            paused: self.paused,
            closed: self.closed,
            all_paid: self.stock == 0,
            variants: match &self.variants[..] {
                [] => vec![VariantStock { id: None, stock: self.stock }],
                variants => variants.iter().map(named).collect(),
            },
        }
    }
}
