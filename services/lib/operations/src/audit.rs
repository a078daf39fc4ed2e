use database::{SaleTotals, Tally};
use domain::{Result, SaleId};
use ledger::{FORMAT, Phase, State};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Stores, what_postgres_forgot};

/// Balanced books have `stock = available + queued + unpaid + paid`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Units {
    pub stock: i64,
    pub available: i64,
    pub queued: i64,
    pub unpaid: i64,
    pub paid: i64,
    /// Units that entries and orders in line ask for. They hold none, so they are not in the sum.
    pub waiting: i64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct VariantAudit {
    pub id: String,
    #[serde(flatten)]
    pub units: Units,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Audit {
    pub balanced: bool,
    #[serde(flatten)]
    pub units: Units,
    /// Empty for a sale without variants.
    pub variants: Vec<VariantAudit>,
    pub problems: Vec<String>,
    /// Unreadable stream entries, kept in the table `seckill.set_aside`. They hold no units.
    pub set_aside: i64,
}

impl Stores {
    /// The equation alone, at a cost that does not grow with the sale. The sale's row lock holds
    /// Postgres still for a moment, and whatever the ledger sells meanwhile counts as queued.
    pub async fn balance(&self, sale: SaleId) -> Result<Audit> {
        Ok(self.compare_stores(sale).await?.0)
    }

    /// The equation, and every order row against it. Purchases never wait for an audit.
    pub async fn audit(&self, sale: SaleId) -> Result<Audit> {
        let mut snapshot = self.database.snapshot().await?;
        let (totals, tally) = (snapshot.totals(sale, None).await?, snapshot.tally(sale).await?);
        drop(snapshot.commit().await?);
        let (mut audit, state) = self.compare_stores(sale).await?;
        audit.compare_rows(&totals, &tally);
        let has_nothing_newer = |state: &State| {
            (state.epoch, state.accepted) == (totals.cursor.epoch, totals.cursor.written)
        };
        if let Some(state) = state.filter(has_nothing_newer) {
            audit.expect("buyers", ("the ledger", state.buyers), ("the order rows", tally.buyers));
        }
        Ok(Audit { balanced: audit.problems.is_empty(), set_aside: tally.set_aside, ..audit })
    }

    async fn compare_stores(&self, sale: SaleId) -> Result<(Audit, Option<State>)> {
        let mut transaction = self.database.begin().await?;
        let mut totals = transaction.lock_totals(sale, None).await?;
        let (mut audit, mut usable) = (Audit::default(), None);
        if let Some(reason) = &totals.cursor.stopped {
            audit.problems.push(format!("the sale is stopped, because {reason}"));
        } else if !totals.archived {
            let mut state = self.ledger(sale).state().await?;
            // A ledger that takes no changes is reported below.
            if state.applied < totals.last_change
                && self.deliver(&mut transaction, sale).await.is_ok()
            {
                state = self.ledger(sale).state().await?;
            }
            totals = transaction.totals(sale, Some(state.applied)).await?;
            match unusable(&state, &totals) {
                Some(problem) => audit.problems.push(problem.into()),
                None => usable = Some(state),
            }
        }
        transaction.commit().await?;
        audit.count(&totals, usable.as_ref());
        Ok((Audit { balanced: audit.problems.is_empty(), ..audit }, usable))
    }
}

fn unusable(state: &State, totals: &SaleTotals) -> Option<&'static str> {
    let is_loaded = state.phase == Phase::Ready
        && (state.epoch, state.applied) == (totals.cursor.epoch, totals.last_change);
    if state.format > FORMAT {
        return Some("the ledger has a newer format; upgrade this instance");
    }
    let not_loaded =
        (!is_loaded).then_some("the ledger is not loaded; a running writer rebuilds it");
    what_postgres_forgot(state, totals).or(not_loaded)
}

impl Audit {
    fn expect(&mut self, what: &str, (here, found): (&str, i64), (there, expected): (&str, i64)) {
        if found != expected {
            self.problems.push(format!("{what}: {found} by {here}, but {expected} by {there}"));
        }
    }

    fn count(&mut self, totals: &SaleTotals, state: Option<&State>) {
        for (position, variant) in totals.terms.variants.iter().enumerate() {
            let (stock, unpaid, paid) =
                (variant.stock, totals.unpaid[position], totals.paid[position]);
            let held =
                state.and_then(|state| state.held.get(position).copied()).unwrap_or(unpaid + paid);
            let waiting = state.and_then(|state| state.waiting.get(position));
            let waiting = *waiting.unwrap_or(&totals.waiting[position]);
            let units = Units {
                waiting,
                stock,
                available: stock - held,
                queued: held - unpaid - paid,
                unpaid,
                paid,
            };
            let Units { available, queued, .. } = units;
            let sums = self.units;
            self.units = Units {
                stock: sums.stock + stock,
                available: sums.available + available,
                queued: sums.queued + queued,
                unpaid: sums.unpaid + unpaid,
                paid: sums.paid + paid,
                waiting: sums.waiting + waiting,
            };
            if let Some(id) = variant.id.clone() {
                if queued < 0 {
                    self.expect(
                        &format!("units of {id:?} taken"),
                        ("the ledger", held),
                        ("Postgres", unpaid + paid),
                    );
                }
                self.variants.push(VariantAudit { id, units });
            }
        }
        let Some(state) = state else { return };
        let Units { stock, available, unpaid, paid, .. } = self.units;
        let unwritten_waiting = self.units.waiting - totals.waiting.iter().sum::<i64>();
        self.units.queued = (state.units - totals.cursor.units - unwritten_waiting).max(0);
        if unwritten_waiting < 0 || state.accepted == totals.cursor.written {
            let in_postgres = ("Postgres", totals.waiting.iter().sum());
            self.expect("waiting units", ("the ledger", self.units.waiting), in_postgres);
        }
        let ordered = ("queued, unpaid and paid orders", self.units.queued + unpaid + paid);
        self.expect("units taken", ("the ledger", stock - available), ordered);
        self.expect("stock", ("the ledger", state.terms.stock()), ("Postgres", stock));
        if state.accepted < totals.cursor.written {
            self.expect(
                "orders",
                ("the ledger", state.accepted),
                ("Postgres", totals.cursor.written),
            );
        }
    }

    fn compare_rows(&mut self, totals: &SaleTotals, tally: &Tally) {
        for (position, variant) in totals.terms.variants.iter().enumerate() {
            let of_variant =
                variant.id.as_ref().map(|id| format!(" of {id:?}")).unwrap_or_default();
            for (status, in_rows, counted) in [
                ("unpaid", &tally.unpaid, &totals.unpaid),
                ("paid", &tally.paid, &totals.paid),
                ("waiting", &tally.waiting, &totals.waiting),
            ] {
                let what = format!("{status} units{of_variant}");
                self.expect(
                    &what,
                    ("the order rows", in_rows[position]),
                    ("the counter", counted[position]),
                );
            }
        }
        if tally.missing_from_line != 0 && !totals.terms.closed {
            self.problems.push(format!(
                "the line and the waiting orders differ by {}",
                tally.missing_from_line.abs()
            ));
        }
        if tally.buyers_over_limit > 0 {
            self.problems.push(format!("{} buyers are over the limit", tally.buyers_over_limit));
        }
    }
}
