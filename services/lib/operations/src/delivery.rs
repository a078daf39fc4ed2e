use database::Connection;
use domain::{Result, SaleId};
use ledger::{MAX_RELEASES, not_loaded};

use crate::Stores;

impl Stores {
    /// Returns once the ledger has every change committed before the call, with the number of
    /// the last. Anyone may deliver at any time: the ledger takes each number once.
    pub async fn deliver(&self, db: &mut Connection, sale: SaleId) -> Result<i64> {
        let ledger = self.ledger(sale);
        let (mut goal, mut tried) = (None, None);
        loop {
            let state = ledger.state().await?;
            if let Some(goal) = goal.filter(|goal| state.applied >= *goal) {
                return Ok(goal);
            }
            let pending = db.pending(sale, state.applied, MAX_RELEASES).await?;
            let goal = *goal.get_or_insert(pending.terms.last_change);
            if pending.archived {
                return Ok(goal);
            }
            let state = state.loaded()?;
            // Only a rebuild helps a ledger that is ahead, or that stays where it was.
            if state.applied > goal || tried.replace(state.applied) == Some(state.applied) {
                return Err(not_loaded());
            }
            if state.applied == goal {
                return Ok(goal);
            }
            let run = (state.applied, pending.through);
            if state.applied >= pending.delivered
                && ledger.apply(pending.epoch, run, &pending.releases()?, &pending.terms).await?
                && pending.through >= goal
            {
                return Ok(goal);
            }
        }
    }
}
