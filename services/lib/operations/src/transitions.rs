//! An order changes only under its sale's row lock, and is judged only after that lock is taken.
//! So no answer can be contradicted by a commit that was still under way. A crowd need not take
//! the lock one by one: the transitions of one sale share a transaction and a delivery.

use std::sync::Arc;

use batch::{Batcher, Limits};
use database::{SaleTotals, Transaction, UnitChanges};
use domain::{Error, Order, OrderId, Result, SaleId, Transition};
use foldhash::HashMap;

use crate::Stores;
use crate::line::move_lines_briefly;

const TRANSITIONS: Limits = Limits::new(256, 1);

type Asked = (OrderId, Transition);
pub type TransitionBatcher = Arc<Batcher<SaleId, Asked, Result<Order>>>;

pub fn batcher(stores: Stores) -> TransitionBatcher {
    Batcher::new(TRANSITIONS, move |sale, asked| apply_batch(stores.clone(), sale, asked))
}

async fn apply_batch(
    stores: Stores,
    sale: SaleId,
    asked: Vec<Asked>,
) -> Result<Vec<Result<Order>>> {
    let state = stores.ledger(sale).state().await;
    let (mut transaction, totals) = stores.lock_sale(sale, state.as_ref().ok()).await?;
    let orders = transaction.orders_by_id(sale, asked.iter().map(|(id, _)| *id)).await?;
    let answers = apply(&mut transaction, &totals, orders, &asked).await?;
    if answers.iter().flatten().any(has_returned_units) {
        move_lines_briefly(&mut transaction, &totals, totals.terms.closed).await?;
    }
    let mut connection = transaction.commit().await?;
    let error: Error = match state {
        _ if totals.archived => return Ok(answers),
        Err(error) => error.into(),
        Ok(_) if answers.iter().all(Result::is_err) => return Ok(answers),
        Ok(_) => match stores.deliver(&mut connection, sale).await {
            Ok(_) => return Ok(answers),
            Err(error) => error,
        },
    };
    // Without the ledger, a payment holds, and a writer delivers it later. But units are not on
    // sale again yet, and a refusal may come from a Postgres that has forgotten something.
    let is_final = |order: &Order| !has_returned_units(order);
    Ok(answers
        .into_iter()
        .map(|answer| answer.ok().filter(is_final).ok_or_else(|| error.clone()))
        .collect())
}

fn has_returned_units(order: &Order) -> bool {
    !order.status.claims_units() || order.refunded_quantity > 0
}

impl Stores {
    /// Expires up to a thousand overdue orders, and returns how many. It waits for a ledger that
    /// is loaded, since only that shows whether Postgres has forgotten a payment.
    pub async fn expire(&self, sale: SaleId) -> Result<usize> {
        let state = self.ledger(sale).state().await?.loaded()?;
        let (mut transaction, totals) = self.lock_sale(sale, Some(&state)).await?;
        let orders = transaction.overdue_orders(sale).await?;
        let asked: Vec<_> = orders.iter().map(|order| (order.id, Transition::Expire)).collect();
        let expired =
            apply(&mut transaction, &totals, orders, &asked).await?.iter().flatten().count();
        move_lines_briefly(&mut transaction, &totals, totals.terms.closed).await?;
        // If this fails, the change is delivered by a writer's next step.
        let _ = self.deliver(&mut transaction.commit().await?, sale).await;
        Ok(expired)
    }
}

/// Applies the transitions in turn, and saves the orders that they changed.
pub(crate) async fn apply(
    transaction: &mut Transaction,
    totals: &SaleTotals,
    orders: Vec<Order>,
    asked: &[Asked],
) -> Result<Vec<Result<Order>>> {
    let sale = totals.id;
    let mut orders: HashMap<_, _> = orders.into_iter().map(|order| (order.id, order)).collect();
    let (mut changed, mut units) = (Vec::new(), UnitChanges::default());
    let apply_one = |(id, transition): &Asked| {
        let order = orders.get_mut(id).ok_or_else(Error::no_such_order)?;
        let before = order.clone();
        transition.apply(order, totals.now, totals.time_to_pay())?;
        if *order != before {
            let _span =
                tracing::debug_span!(target: "order", "order", %id, sale = %order.sale).entered();
            tracing::debug!(target: "order", status = %order.status, "changing");
            changed.push(*id);
        }
        if order.recorded() != before.recorded() {
            units.count_transition(sale, &before.recorded(), &order.recorded());
            if let Transition::Refund { restock: false, .. } = transition {
                units.add_stock(
                    sale,
                    order.variant_position,
                    (before.refunded_quantity - order.refunded_quantity).into(),
                );
            }
        }
        Ok(order.clone().with_derived_fields())
    };
    let answers = asked.iter().map(apply_one).collect();

    changed.sort_unstable();
    changed.dedup();
    if !changed.is_empty() {
        let orders: Vec<_> = changed.iter().filter_map(|id| orders.remove(id)).collect();
        transaction.save_orders(sale, &orders).await?;
        transaction.count_units(&units).await?;
        transaction.add_change(sale, &changed).await?;
    }
    Ok(answers)
}
