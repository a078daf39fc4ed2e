//! Every step takes its sale's row lock until it has committed. So that a crowd need not take it
//! one by one, steps of one kind on one sale share a statement, a commit and a delivery.

use std::mem::Discriminant;
use std::sync::Arc;

use batch::{Batcher, Limits};
use database::{Connection, Step};
use domain::{Code, Error, Order, OrderId, Result, SaleId, Status};

use crate::Stores;

/// One change releases a whole batch, so it must stay below `ledger::MAX_RELEASES`.
const STEPS: Limits = Limits::new(256, 1);

pub type Stepper = Arc<Batcher<(SaleId, Discriminant<Step>), (OrderId, Step), Result<Order>>>;

pub fn stepper(stores: Stores) -> Stepper {
    Batcher::new(STEPS, move |(sale, _), steps| take(stores.clone(), sale, steps))
}

async fn take(
    stores: Stores,
    sale: SaleId,
    steps: Vec<(OrderId, Step)>,
) -> Result<Vec<Result<Order>>> {
    let mut db = stores.database.connection().await?;
    let taken = db.take_steps(sale, &steps).await?;
    let ranges: Vec<_> = steps.iter().map(|(id, _)| (sale, *id..=*id)).collect();
    let mut answers = Vec::new();
    for (((_, step), taken), mut row) in steps.iter().zip(taken).zip(db.orders_in(&ranges).await?) {
        answers.push(match row.pop() {
            Some(order) if taken || was_taken_before(&mut db, sale, &order, step).await? => {
                Ok(order)
            }
            Some(order) => Err(wrong_status(step, order.status)),
            None => Err(Error::no_such_order()),
        });
    }
    let returns_units = matches!(steps[0].1, Step::Cancel | Step::Refund { .. });
    if returns_units
        && answers.iter().any(Result::is_ok)
        && let Err(error) = stores.deliver(&mut db, sale).await
    {
        return Ok(answers.into_iter().map(|answer| answer.and(Err(error.clone()))).collect());
    }
    Ok(answers)
}

async fn was_taken_before(
    db: &mut Connection,
    sale: SaleId,
    order: &Order,
    step: &Step,
) -> Result<bool> {
    Ok(match step {
        Step::Pay { reference } => {
            order.status == Status::Paid && order.payment_reference.as_ref() == Some(reference)
        }
        Step::Cancel => order.status == Status::Cancelled,
        Step::Refund { reference, .. } => order.refund_reference.as_ref() == Some(reference),
        Step::Extend { .. } => {
            order.status == Status::Unpaid && !db.is_overdue(sale, order.id).await?
        }
    })
}

fn wrong_status(step: &Step, status: Status) -> Error {
    let detail = match (step, status) {
        (Step::Pay { .. }, Status::Paid) | (Step::Refund { .. }, Status::Refunded) => {
            format!("The order is already {status}, with another reference.")
        }
        (Step::Pay { .. } | Step::Extend { .. }, Status::Unpaid) => {
            "The time to pay is over.".into()
        }
        _ => format!("The order is {status}."),
    };
    Error::new(Code::WrongStatus, detail)
}
