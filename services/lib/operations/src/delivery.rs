use database::{Connection, OrderRow};
use domain::{Result, SaleId};
use ledger::{Change, ChangedOrder, Error::NotLoaded, Link};

use crate::Stores;
use crate::restore::check_not_restored;

/// A try fails when others add or deliver a change between its reads. After this many that move
/// nothing, only a rebuild helps the ledger.
const TRIES_WITHOUT_PROGRESS: usize = 3;

impl Stores {
    /// Returns once the ledger has every change committed before the call, with the number of
    /// the last. Anyone may deliver at any time: the ledger takes each number once. `connection`
    /// must hold no change of its own that is not committed.
    pub async fn deliver(&self, connection: &mut Connection, sale: SaleId) -> Result<i64> {
        let ledger = self.ledger(sale);
        let (mut goal, mut last_seen, mut tries) = (None, None, 0);
        loop {
            // Terms are read last, so units that were written off never seem to be on sale.
            let state = ledger.state().await?;
            let changes = connection.changes_after(sale, state.applied).await?;
            let totals = connection.totals(sale, Some(state.applied)).await?;
            let goal = *goal.get_or_insert(totals.last_change);
            if totals.archived {
                return Ok(goal);
            }
            check_not_restored(Some(&state), &totals)?;
            let applied = state.loaded()?.applied;
            if applied >= goal {
                return Ok(goal);
            }
            tries = if last_seen.replace(applied) == Some(applied) { tries + 1 } else { 1 };
            if tries > TRIES_WITHOUT_PROGRESS {
                return Err(NotLoaded.into());
            }
            let Some(changes) = changes.filter(|_| applied >= totals.delivered) else {
                continue;
            };
            let changed = |row: &OrderRow| ChangedOrder {
                buyer: row.buyer_hash(totals.buyer_key),
                order: row.order,
            };
            let orders: Vec<_> = changes.orders.iter().map(changed).collect();
            let last = Change { number: changes.number, link: Link(changes.link) };
            if ledger.apply(totals.cursor.epoch, applied, last, &orders, &totals.terms).await?
                && last.number >= goal
            {
                return Ok(goal);
            }
        }
    }
}
