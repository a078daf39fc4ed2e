//! A variant is what has stock: a size, a colour, a kind of seat.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Result;
use crate::input::{check_name, check_range};

pub const MAX_STOCK: i64 = 1_000_000_000;
pub const MAX_VARIANTS: usize = 500;

/// How both stores name a variant: its place in its sale's list, from 0. A sale without variants
/// has one at position 0, with no ID, so the code has one path for both kinds of sale.
pub type VariantPosition = i16;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Variant {
    pub id: String,
    pub label: String,
    /// All of its units, sold or not.
    pub stock: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewVariant {
    /// What purchases name, such as a size or a SKU.
    #[schema(min_length = 1, max_length = 64)]
    pub id: String,
    /// What buyers read. By default the ID.
    #[schema(min_length = 1, max_length = 100)]
    pub label: Option<String>,
    #[schema(minimum = 0, maximum = 1000000000)]
    pub stock: i64,
}

impl NewVariant {
    pub fn check(&self) -> Result<()> {
        check_name("id", &self.id, 64)?;
        check_name("label", self.label(), 100)?;
        check_range("stock", self.stock, 0..=MAX_STOCK)
    }

    pub fn label(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.id)
    }
}
