use database::{Restock, SaleTotals};
use domain::{
    Code, Error, IdempotencyKey, MAX_STOCK, MAX_VARIANTS, NewVariant, Result, Sale, SaleId,
    VariantPosition,
};

use crate::Stores;
use crate::sales::{check_not_ended, check_prepared};

impl Stores {
    /// Negative `units` withdraw unsold ones. The ledger withholds those first, so that nobody
    /// buys them meanwhile.
    pub async fn restock(
        &self,
        sale: SaleId,
        key: IdempotencyKey<'_>,
        variant: VariantPosition,
        units: i64,
    ) -> Result<Sale> {
        if units == 0 || !(-MAX_STOCK..=MAX_STOCK).contains(&units) {
            return Err(Error::invalid("units", format!("must be within ±{MAX_STOCK}, and not 0")));
        }
        let restock = Restock { variant, units };
        let (mut transaction, mut totals) = self.begin_change(sale).await?;
        if units < 0 && totals.terms.waiting_list {
            // With a line, units can be withdrawn only while no order for them is queued.
            drop(transaction.rollback().await?);
            // The ledger refuses below if this was not enough.
            let _ = self.wait_for_writer(sale).await;
            (transaction, totals) = self.begin_change(sale).await?;
        }
        match transaction.earlier_restock(sale, key.as_str()).await? {
            Some(earlier) if earlier == restock => {}
            Some(earlier) => {
                let which = if earlier.variant == variant { "" } else { " of another variant" };
                let detail = format!(
                    "This Idempotency-Key already restocked {} units{which}.",
                    earlier.units
                );
                return Err(Error::new(Code::IdempotencyKeyReused, detail));
            }
            None => {
                check_not_ended(&totals)?;
                check_room("units", &totals, units)?;
                if units < 0 {
                    let last_change = self.deliver(&mut transaction, sale).await?;
                    let held = totals.held()[variant as usize];
                    check_prepared(
                        self.ledger(sale).withhold(last_change, variant, -units, held).await?,
                    )?;
                }
                transaction.restock(sale, key.as_str(), &restock).await?;
            }
        }
        self.finish_change(transaction, &totals).await
    }

    pub async fn add_variant(&self, sale: SaleId, variant: &NewVariant) -> Result<Sale> {
        variant.check()?;
        let (mut transaction, totals) = self.begin_change(sale).await?;
        check_not_ended(&totals)?;
        let known = &totals.terms.variants;
        if known.iter().any(|one| one.id.is_none()) {
            let detail = "This sale was created without variants, so it can't have any.";
            return Err(Error::new(Code::WrongStatus, detail));
        } else if known.iter().any(|one| one.id.as_ref() == Some(&variant.id)) {
            return Err(Error::invalid("id", "is taken by another of this sale's variants"));
        } else if known.len() >= MAX_VARIANTS {
            return Err(Error::invalid(
                "variants",
                format!("must be at most {MAX_VARIANTS} in number"),
            ));
        }
        check_room("stock", &totals, variant.stock)?;
        transaction.add_variant(sale, variant).await?;
        self.finish_change(transaction, &totals).await
    }
}

fn check_room(field: &str, totals: &SaleTotals, units: i64) -> Result<()> {
    if totals.terms.stock() + units > MAX_STOCK {
        return Err(Error::invalid(field, format!("would pass {MAX_STOCK} in stock")));
    }
    Ok(())
}
