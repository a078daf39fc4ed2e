use database::{SaleTotals, Transaction};
use domain::{Error, Result, SaleId};
use ledger::{Link, State};

use crate::Stores;

/// A ledger learns only what Postgres has committed. So one that knows more shows that Postgres
/// was restored. `state` must be read first, and `totals` then asked about its last change.
pub fn what_postgres_forgot(state: &State, totals: &SaleTotals) -> Option<&'static str> {
    let has_other_change = state.applied >= totals.delivered
        && state.applied_link.is_some_and(|link| link != Link(totals.change_link));
    if state.epoch > totals.cursor.epoch {
        Some("Postgres has forgotten a rebuild")
    } else if state.epoch < totals.cursor.epoch {
        None
    } else if state.applied > totals.last_change || has_other_change {
        Some("Postgres has forgotten payments or other changes")
    } else if state.written > totals.cursor.written {
        Some("Postgres has forgotten orders")
    } else {
        None
    }
}

pub(crate) fn check_not_restored(state: Option<&State>, totals: &SaleTotals) -> Result<()> {
    let forgot = state.and_then(|state| what_postgres_forgot(state, totals));
    match totals.cursor.stopped.as_deref().or(forgot) {
        Some(reason) => {
            let stopped =
                Error::unavailable("The sale is stopped until its operator has recovered it.");
            Err(stopped.because(reason))
        }
        None => Ok(()),
    }
}

impl Stores {
    /// Begins a change to a sale or its orders, unless the rows can't be believed. `state` is
    /// `None` when Redis is out of reach.
    pub(crate) async fn lock_sale(
        &self,
        sale: SaleId,
        state: Option<&State>,
    ) -> Result<(Transaction, SaleTotals)> {
        let mut transaction = self.database.begin().await?;
        let totals = transaction.lock_totals(sale, state.map(|state| state.applied)).await?;
        check_not_restored(state, &totals)?;
        Ok((transaction, totals))
    }

    pub(crate) async fn begin_change(&self, sale: SaleId) -> Result<(Transaction, SaleTotals)> {
        self.lock_sale(sale, self.ledger(sale).state().await.ok().as_ref()).await
    }
}
