use std::collections::HashMap;

use crate::{BuyerKey, DateTime, Error, Result, SaleId, Slug, VariantPosition};

/// The little that every instance knows about every sale, so that a purchase never asks Postgres.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct CatalogEntry {
    pub id: SaleId,
    pub slug: Slug,
    pub opens_at: DateTime,
    pub archived: bool,
    pub version: i64,
    pub buyer_key: BuyerKey,
    pub early_group: Option<String>,
    /// By ID. Empty for a sale without variants.
    #[sqlx(json)]
    pub variants: HashMap<String, VariantPosition>,
}

impl CatalogEntry {
    /// The variant that a request names.
    pub fn variant_position(&self, id: Option<&str>) -> Result<VariantPosition> {
        let refuse = |reason| Error::invalid("variant", reason);
        match (id, self.variants.is_empty()) {
            (None, true) => Ok(0),
            (Some(_), true) => Err(refuse("must be left out, since this sale has no variants")),
            (None, false) => Err(refuse("is required, since this sale has variants")),
            (Some(id), false) => self
                .variants
                .get(id)
                .copied()
                .ok_or_else(|| refuse("is not the ID of one of this sale's variants")),
        }
    }

    pub fn variant_id(&self, position: VariantPosition) -> Option<String> {
        self.variants.iter().find(|(_, at)| **at == position).map(|(id, _)| id.clone())
    }
}
