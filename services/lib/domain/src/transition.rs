//! What can happen to an order once Postgres has it.
//!
//! ```text
//! waiting -> unpaid -> paid -> refunded
//!                   -> cancelled | expired
//!         -> cancelled | lost
//! ```

use chrono::TimeDelta;

use crate::{Code, DateTime, Error, Order, Result, Status};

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
        let accepts = |known: &Option<String>, given| known.as_ref().is_none_or(|one| one == given);
        match (self, order.status) {
            (Self::Pay { .. } | Self::Extend { .. }, Unpaid) if !in_time => {
                return Err(Error::new(Code::WrongStatus, "The time to pay is over."));
            }
            (Self::Pay { reference }, Unpaid | Paid)
                if accepts(&order.payment_reference, reference) =>
            {
                (order.status, order.payment_reference) = (Paid, Some(reference.clone()));
            }
            (Self::Refund { reference, .. }, Paid | Refunded)
                if accepts(&order.refund_reference, reference) =>
            {
                (order.status, order.refund_reference) = (Refunded, Some(reference.clone()));
            }
            (Self::Serve, Waiting) => {
                (order.status, order.pay_by) = (Unpaid, Some(now + time_to_pay))
            }
            (Self::Lose, Waiting) => order.status = Lost,
            (Self::Cancel, Waiting | Unpaid | Cancelled) => order.status = Cancelled,
            (Self::Expire, Unpaid) if !in_time => order.status = Expired,
            (Self::Extend { pay_by }, Unpaid) => {
                order.pay_by = order.pay_by.max(Some(pay_by.unwrap_or(now + time_to_pay)));
            }
            (Self::Pay { .. }, status @ Paid) | (Self::Refund { .. }, status @ Refunded) => {
                let detail = format!("The order is already {status}, with another reference.");
                return Err(Error::new(Code::WrongStatus, detail));
            }
            (_, status) => {
                return Err(Error::new(Code::WrongStatus, format!("The order is {status}.")));
            }
        }
        order.ahead = None;
        Ok(())
    }
}
