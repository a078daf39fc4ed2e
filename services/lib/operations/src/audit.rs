use database::{Connection, Cursor};
use domain::{Result, SaleId};
use ledger::{Phase, State};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Stores;

/// In units. Balanced books have `stock = available + queued + unpaid + paid`.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Audit {
    pub balanced: bool,
    pub stock: i64,
    pub available: i64,
    pub queued: i64,
    pub unpaid: i64,
    pub paid: i64,
    pub problems: Vec<String>,
    /// Unreadable stream entries, kept in the table `seckill.set_aside`. They hold no units.
    pub set_aside: i64,
}

impl Audit {
    fn expect(&mut self, what: &str, (here, found): (&str, i64), (there, expected): (&str, i64)) {
        if found != expected {
            self.problems.push(format!("{what}: {found} by {here}, but {expected} by {there}"));
        }
    }
}

impl Stores {
    /// The equation alone, at a cost that does not grow with the sale.
    pub async fn balance(&self, sale: SaleId) -> Result<Audit> {
        Ok(self.compare_stores(sale).await?.0)
    }

    /// The equation, and every order row against it. Purchases never wait for an audit.
    pub async fn audit(&self, sale: SaleId) -> Result<Audit> {
        let tally = self.database.connection().await?.with_long_timeout().tally(sale).await?;
        let (mut audit, ledger) = self.compare_stores(sale).await?;
        let (rows, counter) = ("the order rows", "the sale's counter");
        audit.expect("unpaid units", (rows, tally.unpaid_in_rows), (counter, tally.unpaid));
        audit.expect("paid units", (rows, tally.paid_in_rows), (counter, tally.paid));
        if tally.buyers_over_limit > 0 {
            audit.problems.push(format!("{} buyers are over the limit", tally.buyers_over_limit));
        }
        let nothing_newer =
            |state: &State| (state.epoch, state.accepted) == (tally.epoch, tally.written);
        if let Some(state) = ledger.filter(nothing_newer) {
            audit.expect("buyers", ("the ledger", state.buyers), (rows, tally.buyers));
        }
        Ok(Audit { balanced: audit.problems.is_empty(), set_aside: tally.set_aside, ..audit })
    }

    /// The sale's row lock holds Postgres still for a moment. Whatever the ledger does meanwhile
    /// is either past the cursor or in the outbox, and both are counted.
    async fn compare_stores(&self, sale: SaleId) -> Result<(Audit, Option<State>)> {
        let mut db = self.database.begin().await?;
        db.lock_sale(sale).await?;
        let (standing, cursor) = (db.standing(sale).await?, db.cursor(sale).await?);
        let (stock, unpaid, paid) = (standing.terms.stock, standing.unpaid, standing.paid);
        let mut audit =
            Audit { stock, unpaid, paid, available: stock - unpaid - paid, ..Audit::default() };
        let mut ledger = None;
        if let Some(reason) = &cursor.stopped {
            audit.problems.push(format!("the sale is stopped, because {reason}"));
        } else if !standing.archived {
            ledger = self.compare_ledger(&mut db, &cursor, &mut audit).await?;
        }
        if let Some(state) =
            ledger.as_ref().filter(|state| state.applied == standing.terms.last_change)
        {
            audit.expect("stock", ("the ledger", state.stock), ("Postgres", stock));
        }
        db.commit().await?;
        Ok((Audit { balanced: audit.problems.is_empty(), ..audit }, ledger))
    }

    async fn compare_ledger(
        &self,
        db: &mut Connection,
        cursor: &Cursor,
        audit: &mut Audit,
    ) -> Result<Option<State>> {
        let state = self.ledger(cursor.sale).state().await?;
        if state.phase != Phase::Open || state.epoch != cursor.epoch {
            audit.problems.push("the ledger is not loaded; a running writer rebuilds it".into());
            return Ok(None);
        }
        audit.queued = (state.units - cursor.units).max(0);
        let held = state.held - db.units_released_after(cursor.sale, state.applied).await?;
        audit.available = audit.stock - held;
        let ordered = audit.queued + audit.unpaid + audit.paid;
        audit.expect(
            "units taken",
            ("the ledger", held),
            ("queued, unpaid and paid orders", ordered),
        );
        if state.accepted < cursor.written {
            audit.expect("orders", ("the ledger", state.accepted), ("Postgres", cursor.written));
        }
        Ok(Some(state))
    }
}
