//! Postgres serves the line, in the transaction that frees the units. The ledger counts a waiting
//! order's units as claimed all along, so they are never on open sale in between.

use database::{SaleTotals, Transaction};
use domain::{OrderId, Result, SaleId, Transition};

use crate::Stores;
use crate::transitions;

/// As many as one change may have. A writer goes on with the rest.
const ORDERS_PER_STEP: usize = 1_000;

/// Gives free units to the first waiting orders that they fit, or in a closed sale marks waiting
/// orders as lost. The sale must be locked. Returns how many orders have stopped waiting.
pub async fn move_lines(transaction: &mut Transaction, sale: SaleId) -> Result<usize> {
    let totals = transaction.totals(sale, None).await?;
    if !totals.has_waiting_orders() {
        Ok(0)
    } else if totals.terms.closed {
        let lost = transaction.take_from_lines(sale, ORDERS_PER_STEP).await?;
        apply_to_all(transaction, &totals, lost, Transition::Lose).await
    } else if totals.terms.awaits_draw() {
        Ok(0)
    } else {
        serve(transaction, &totals).await
    }
}

/// For a request that has changed a sale: it leaves the end of a long line to a writer.
pub(crate) async fn move_lines_briefly(
    transaction: &mut Transaction,
    totals: &SaleTotals,
    closed: bool,
) -> Result<()> {
    let waiting: i64 = totals.waiting.iter().sum();
    if waiting > 0 && !(closed && waiting > ORDERS_PER_STEP as i64) {
        move_lines(transaction, totals.id).await?;
    }
    Ok(())
}

async fn serve(transaction: &mut Transaction, totals: &SaleTotals) -> Result<usize> {
    let free = totals.free();
    let servable =
        free.iter().zip(&totals.waiting).filter(|(free, waiting)| **free > 0 && **waiting > 0);
    let most_per_line =
        if totals.terms.paused { 0 } else { ORDERS_PER_STEP / servable.count().max(1) };
    let mut front = transaction.front_of_lines(totals.id, most_per_line).await?;
    front.sort_unstable_by_key(|order| order.variant);

    let (mut served, mut moved) = (Vec::new(), Vec::new());
    for line in front.chunk_by(|one, other| one.variant == other.variant) {
        let variant = line[0].variant;
        let before = totals.terms.lines.get(&variant).cloned().unwrap_or_default();
        let mut progress = before.clone();
        served.extend(progress.serve(line.to_vec(), free[variant as usize], most_per_line));
        if progress != before {
            moved.push((variant, progress));
        }
    }
    if moved.is_empty() {
        return Ok(0);
    }
    transaction.save_line_progress(totals.id, &moved).await?;
    if served.is_empty() {
        transaction.add_change(totals.id, &[]).await?;
    }
    apply_to_all(transaction, totals, served, Transition::Serve).await
}

async fn apply_to_all(
    transaction: &mut Transaction,
    totals: &SaleTotals,
    ids: Vec<OrderId>,
    transition: Transition,
) -> Result<usize> {
    let orders = transaction.orders_by_id(totals.id, ids.iter().copied()).await?;
    let asked: Vec<_> = ids.into_iter().map(|id| (id, transition.clone())).collect();
    Ok(transitions::apply(transaction, totals, orders, &asked).await?.iter().flatten().count())
}

impl Stores {
    /// One step for a writer. Like expiry, it waits for a ledger that is loaded.
    pub async fn move_lines(&self, sale: SaleId) -> Result<usize> {
        let state = self.ledger(sale).state().await?.loaded()?;
        let mut transaction = self.lock_sale(sale, Some(&state)).await?.0.with_long_timeout();
        let moved = move_lines(&mut transaction, sale).await?;
        // If this fails, the change is delivered by a writer's next step.
        let _ = self.deliver(&mut transaction.commit().await?, sale).await;
        Ok(moved)
    }
}
