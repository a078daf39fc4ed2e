//! A shortcut for a rush whose buyers wait for Postgres. A full step takes seven round trips to it.
//! But until someone pays or buys again, Postgres is as the last step left it. A step here assumes
//! that, and takes one. Whatever is unusual is left unwritten, for a full step.

use database::{Connection, SaleTotals, UnitChanges};
use domain::{Result, SaleId};
use ledger::ORDERS_PER_READ;
use operations::Stores;

use crate::work::Work;

/// Takes steps until the queue is empty or needs a full step, and returns whether it took any.
pub async fn take_optimistic_steps(stores: &Stores, sale: SaleId) -> Result<bool> {
    let mut connection = stores.database.connection().await?;
    let (mut totals, mut took_any) = (connection.totals(sale, None).await?, false);
    while let Some(after) = optimistic_step(stores, &mut connection, totals).await? {
        (totals, took_any) = (after, true);
    }
    Ok(took_any)
}

/// Returns the totals as it left them, or `None` if it wrote nothing.
pub async fn optimistic_step(
    stores: &Stores,
    connection: &mut Connection,
    assumed: SaleTotals,
) -> Result<Option<SaleTotals>> {
    let ledger = stores.ledger(assumed.id);
    let (state, entries) = ledger.entries_after(&assumed.cursor.entry, ORDERS_PER_READ).await?;
    let Some(mut work) = Work::check(assumed, state, entries).ok().filter(is_usual) else {
        return Ok(None);
    };
    let mut units = UnitChanges::default();
    if !work.count_if_all_fit([], &mut units) {
        return Ok(None);
    }
    let write =
        connection.write_if_unchanged(&work.totals, &work.unpaid.orders, &work.cursor, &units);
    let Some(pay_by) = write.await? else { return Ok(None) };
    work.to_announce.pay_by = pay_by;
    work.report();
    work.trim(stores).await?;

    let Work { mut totals, cursor, unpaid, .. } = work;
    for placed in unpaid.orders {
        totals.unpaid[placed.order.variant as usize] += placed.order.units_held();
    }
    totals.cursor = cursor;
    Ok(Some(totals))
}

fn is_usual(work: &Work) -> bool {
    let has_only_unpaid = !work.unpaid.orders.is_empty() && work.waiting.is_empty();
    let has_change_to_mark = work.state.applied > work.totals.delivered;
    work.state.awaited && has_only_unpaid && !has_change_to_mark && !work.needs_own_step()
}
