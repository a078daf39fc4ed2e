//! A sale as its operator reads it.

use chrono::Utc;
use database::{SaleResults, VariantResults};
use domain::{Sale, SaleId, SaleState, Terms, money};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use web::Reply;

use crate::Admin;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SaleWithResults {
    #[serde(flatten)]
    pub sale: Sale,
    /// As in the public status.
    pub state: SaleState,
    /// Paid less refunded. It is 0 in a rehearsal.
    pub revenue_minor: i64,
    /// The same as decimal text.
    pub revenue: String,
    #[serde(flatten)]
    pub sold: Sold,
    /// In the order of `variants`.
    pub sold_by_variant: Vec<Sold>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Sold {
    /// Units that are paid for, and not refunded.
    pub paid: i64,
    /// Their share of the stock, from 0 to 1.
    pub sell_through: f64,
    pub expired_orders: i64,
}

impl Sold {
    fn of(variants: &[VariantResults]) -> Self {
        let sum = |of: fn(&VariantResults) -> i64| variants.iter().map(of).sum::<i64>();
        let paid = sum(|one| one.paid);
        Self {
            paid,
            sell_through: paid as f64 / sum(|one| one.stock).max(1) as f64,
            expired_orders: sum(|one| one.expired_orders),
        }
    }
}

impl Admin {
    pub(crate) async fn read_results(&self, sale: SaleId) -> Reply<SaleWithResults> {
        let results = self.stores.database.connection().await?.sale_results(sale).await?;
        Ok(self.with_results(results).await)
    }

    pub(crate) async fn with_results(
        &self,
        SaleResults { sale, results }: SaleResults,
    ) -> SaleWithResults {
        let terms = Terms {
            all_paid: results.iter().all(|one| one.paid >= one.stock),
            ..sale.first_terms()
        };
        let mut state = terms.state(
            Utc::now(),
            results.iter().any(|one| one.unpaid + one.paid + one.waiting < one.stock),
        );
        // Only the ledger knows whether queued orders hold the rest.
        if state == SaleState::Open
            && let Ok(Ok(ledger)) =
                self.stores.ledger(sale.id).state().await.map(|state| state.loaded())
        {
            state = ledger.sale_state();
        }
        let sold = Sold::of(&results);
        let revenue_minor = if sale.fields.rehearsal {
            0
        } else {
            sold.paid.saturating_mul(sale.fields.price_minor)
        };
        let sold_by_variant = results.chunks(1).take(sale.variants.len()).map(Sold::of).collect();
        SaleWithResults {
            revenue: money::to_amount(revenue_minor, &sale.fields.currency),
            sale,
            state,
            revenue_minor,
            sold,
            sold_by_variant,
        }
    }
}
