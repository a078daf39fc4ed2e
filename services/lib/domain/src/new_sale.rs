use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::input::{self, check_range};
use crate::{Error, JsonObject, MAX_STOCK, MAX_VARIANTS, NewVariant, Result, SaleFields, Slug};

/// It has either `stock` or `variants`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NewSale {
    pub slug: Slug,
    #[schema(minimum = 0, maximum = 1000000000)]
    pub stock: Option<i64>,
    #[schema(min_items = 1, max_items = 500)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variants: Option<Vec<NewVariant>>,
    #[serde(flatten)]
    pub fields: SaleFields,
}

impl NewSale {
    /// Reads the two parts apart, since serde can't name a wrong field inside a flattened struct.
    pub fn from_json(json: JsonObject) -> Result<Self> {
        #[derive(Deserialize)]
        struct Own {
            slug: Slug,
            stock: Option<i64>,
            variants: Option<Vec<NewVariant>>,
        }
        let (own, fields): (JsonObject, JsonObject) = json
            .into_iter()
            .partition(|(name, _)| matches!(&**name, "slug" | "stock" | "variants"));
        let Own { slug, stock, variants } = input::read(Value::Object(own))?;
        Ok(Self { slug, stock, variants, fields: SaleFields::from_json(fields)? })
    }

    pub fn check(&self) -> Result<()> {
        self.fields.check()?;
        match (self.stock, &self.variants) {
            (Some(stock), None) => check_range("stock", stock, 0..=MAX_STOCK),
            (None, Some(variants)) => check_variants(variants),
            (None, None) => Err(Error::invalid("stock", "is required, unless there are variants")),
            (Some(_), Some(_)) => {
                Err(Error::invalid("stock", "must be left out when there are variants"))
            }
        }
    }

    pub fn total_stock(&self) -> i64 {
        self.stock.unwrap_or_else(|| self.variants.iter().flatten().map(|one| one.stock).sum())
    }
}

fn check_variants(variants: &[NewVariant]) -> Result<()> {
    let invalid = |reason: String| Error::invalid("variants", reason);
    if !(1..=MAX_VARIANTS).contains(&variants.len()) {
        return Err(invalid(format!("must be 1 to {MAX_VARIANTS} in number")));
    }
    let mut ids = HashSet::new();
    for (position, variant) in variants.iter().enumerate() {
        variant.check().map_err(|error| invalid(format!("number {}, {error}", position + 1)))?;
        if !ids.insert(&variant.id) {
            return Err(invalid(format!("two have the ID {:?}", variant.id)));
        }
    }
    if variants.iter().map(|variant| variant.stock).sum::<i64>() > MAX_STOCK {
        return Err(invalid(format!("must have at most {MAX_STOCK} units together")));
    }
    Ok(())
}
