//! What can happen to an order once Postgres has it.
//!
//! ```text
//! waiting -> unpaid -> paid -> refunded
//!                   -> cancelled | expired
//!         -> cancelled | lost
//! ```

use chrono::TimeDelta;

use crate::input::check_range;
use crate::{Code, DateTime, Error, Event, EventKind, Order, Result, Status};

/// It bounds an order's history.
const MAX_PARTIAL_REFUNDS: usize = 1_000;

#[derive(Clone, Debug)]
pub enum Transition {
    Pay {
        reference: String,
    },
    /// Its turn has come, and its time to pay starts.
    Serve,
    /// The sale has closed before its turn came.
    Lose,
    Cancel,
    Expire,
    Refund {
        reference: String,
        /// By default, all that have not been refunded.
        quantity: Option<i64>,
        /// If not, the units are written off the stock.
        restock: bool,
    },
    /// To a time, or else by the sale's time to pay from now. It never shortens.
    Extend {
        pay_by: Option<DateTime>,
    },
}

impl Transition {
    /// Safe to repeat: a transition that the order has made before succeeds and changes nothing.
    /// An order that was recovered from the ledger has lost its references, and takes any.
    pub fn apply(&self, order: &mut Order, now: DateTime, time_to_pay: TimeDelta) -> Result<()> {
        use Status::*;
        let in_time = order.pay_by.is_some_and(|pay_by| now < pay_by);
        let before = (order.status, order.pay_by, order.payment_reference.clone());
        let event = match (self, order.status) {
            (Self::Pay { .. } | Self::Extend { .. }, Unpaid) if !in_time => {
                return Err(Error::new(Code::WrongStatus, "The time to pay is over."));
            }
            (Self::Pay { reference }, Unpaid | Paid) => {
                if order.payment_reference.get_or_insert(reference.clone()) != reference {
                    return Err(with_another_reference(Paid));
                }
                order.status = Paid;
                Event { reference: Some(reference.clone()), ..EventKind::Paid.at(now) }
            }
            (Self::Refund { reference, quantity, .. }, Paid | Refunded) => {
                return refund(order, reference, *quantity, now);
            }
            (Self::Serve, Waiting) => {
                (order.status, order.pay_by) = (Unpaid, Some(now + time_to_pay));
                EventKind::Served.at(now)
            }
            (Self::Lose, Waiting) => {
                order.status = Lost;
                EventKind::Lost.at(now)
            }
            (Self::Cancel, Waiting | Unpaid | Cancelled) => {
                order.status = Cancelled;
                EventKind::Cancelled.at(now)
            }
            (Self::Expire, Unpaid) if !in_time => {
                order.status = Expired;
                EventKind::Expired.at(now)
            }
            (Self::Extend { pay_by }, Unpaid) => {
                order.pay_by = order.pay_by.max(Some(pay_by.unwrap_or(now + time_to_pay)));
                EventKind::Extended.at(now)
            }
            (_, status) => {
                return Err(Error::new(Code::WrongStatus, format!("The order is {status}.")));
            }
        };
        if before != (order.status, order.pay_by, order.payment_reference.clone()) {
            order
                .history
                .pop_if(|last| last.event == EventKind::Extended && event.event == last.event);
            order.history.push(event);
            order.ahead = None;
        }
        Ok(())
    }
}

fn refund(order: &mut Order, reference: &str, quantity: Option<i64>, now: DateTime) -> Result<()> {
    quantity.map_or(Ok(()), |units| check_range("quantity", units, 1..=order.quantity.into()))?;
    let refuse = |detail: String| Err(Error::new(Code::WrongStatus, detail));
    let refunds: Vec<_> = order
        .history
        .iter()
        .filter_map(|one| Some((one.reference.as_deref()?, one.quantity?)))
        .collect();
    // Release 0.1 kept only the reference, and refunded only whole orders.
    let whole = order
        .refund_reference
        .as_deref()
        .filter(|_| refunds.is_empty())
        .map(|only| (only, order.quantity));
    let refunds = [refunds, Vec::from_iter(whole)].concat();
    if let Some(&(_, units)) = refunds.iter().find(|(earlier, _)| *earlier == reference) {
        return match quantity.is_none_or(|asked| asked == i64::from(units)) {
            true => Ok(()),
            false => refuse(format!("This reference has refunded another quantity: {units}.")),
        };
    }

    let recorded: i32 = refunds.iter().map(|(_, units)| units).sum();
    let (left, units) = (order.quantity - recorded, quantity.map(|units| units as i32));
    let units = units.unwrap_or(left);
    if left == 0 {
        return Err(with_another_reference(Status::Refunded));
    } else if units > left {
        return refuse(format!(
            "Only {left} of the order's {} units are not refunded yet.",
            order.quantity
        ));
    } else if units < left && refunds.len() >= MAX_PARTIAL_REFUNDS {
        return refuse(format!(
            "After {MAX_PARTIAL_REFUNDS} refunds, only all the rest can be refunded."
        ));
    }
    // After a restore, more can be refunded than is recorded. Posting those refunds again returns nothing twice.
    order.refunded_quantity = order.refunded_quantity.max(recorded + units);
    if order.refunded_quantity == order.quantity {
        order.status = Status::Refunded;
    }
    order.refund_reference = Some(reference.into());
    order.history.push(Event {
        reference: Some(reference.into()),
        quantity: Some(units),
        ..EventKind::Refunded.at(now)
    });
    Ok(())
}

fn with_another_reference(status: Status) -> Error {
    Error::new(Code::WrongStatus, format!("The order is already {status}, with another reference."))
}
