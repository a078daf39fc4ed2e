//! What was asked of a service, and what it answered.

use std::ops::Range;
use std::time::Instant;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Order {
    pub id: String,
    pub quantity: i64,
}

/// One request and its answer.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub buyer: String,
    /// `None` for a request to list the buyer's orders.
    pub purchase: Option<Purchase>,
    /// Which copy of the service was asked, from 0.
    pub copy: usize,
    pub time: Range<Instant>,
    pub answer: Answer,
}

#[derive(Clone, Debug)]
pub struct Purchase {
    pub key: String,
    pub quantity: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Accepted(Order),
    SoldOut,
    LimitReached,
    Orders(Vec<Order>),
    /// The outcome is unknown, for this reason.
    Unknown(String),
    /// Nothing that the routes allow.
    Nonsense(String),
}

/// Something that the checker did to the service.
#[derive(Clone, Debug)]
pub struct Fault {
    pub at: Instant,
    pub what: String,
}

#[derive(Debug, Default)]
pub struct Failure {
    /// `None` if the service did not get as far as breaking one.
    pub promise: Option<&'static str>,
    pub summary: String,
    /// The few requests that show it.
    pub proof: Vec<Exchange>,
    pub faults: Vec<Fault>,
}

impl Failure {
    pub fn plain(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }
}

impl Exchange {
    pub fn key(&self) -> Option<&str> {
        self.purchase.as_ref().map(|purchase| &*purchase.key)
    }

    pub fn accepted(&self) -> Option<&Order> {
        match &self.answer {
            Answer::Accepted(order) => Some(order),
            _ => None,
        }
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.answer, Answer::SoldOut | Answer::LimitReached)
    }
}
