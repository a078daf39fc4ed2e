use domain::{Code, Error, Result, SaleId};

use crate::Stores;
use crate::restore::check_not_restored;

impl Stores {
    /// Removes a sale and its orders from both stores. If the commit fails after the ledger has
    /// gone, a writer rebuilds it, and nothing is lost, since no order was queued.
    pub async fn delete(&self, sale: SaleId) -> Result<()> {
        let (mut transaction, _) =
            self.database.begin().await?.with_long_timeout().lock_cursor(sale).await?;
        let totals = transaction.lock_totals(sale, None).await?;
        check_not_restored(None, &totals)?;
        let refuse = |why: String| {
            Err(Error::new(Code::WrongStatus, format!("The sale can't be deleted: {why}.")))
        };
        let [unpaid, paid] = [&totals.unpaid, &totals.paid].map(|units| units.iter().sum::<i64>());
        if !totals.terms.closed {
            return refuse("close it first".into());
        } else if unpaid > 0 {
            return refuse(format!(
                "{unpaid} of its units are in unpaid orders; cancel those, or let them expire"
            ));
        } else if paid > 0 && !transaction.sale_by_id(sale).await?.fields.rehearsal {
            return refuse(format!("{paid} of its units are paid for, and it is no rehearsal"));
        }
        if !totals.archived {
            // Once the ledger knows that the sale is closed, it can queue no more.
            self.deliver(&mut transaction, sale).await?;
            if self.ledger(sale).state().await?.loaded()?.accepted > totals.cursor.written {
                return refuse("some of its orders are still queued".into());
            }
        }
        transaction.delete_sale(sale).await?;
        self.ledger(sale).remove().await?;
        Ok(transaction.commit().await.map(drop)?)
    }
}
