//! Redis is never the only judge. Before an order becomes a row, its variant's stock and its
//! buyer's limit are checked again, against Postgres.

use database::{OrderRow, SaleTotals};
use domain::{BuyerHash, BuyerKey, OrderId, RecordedOrder, Status};
use foldhash::{HashMap, HashSet};

#[derive(PartialEq)]
pub enum Fit {
    Fits,
    AlreadyWritten,
    OverStockOrLimit,
}

/// What is left in one sale. Its cursor must be locked, so that nobody else adds orders.
pub struct Remaining {
    buyer_key: BuyerKey,
    per_buyer_limit: i64,
    units_by_variant: Vec<i64>,
    claims_by_buyer: HashMap<BuyerHash, Claims>,
    written: HashSet<OrderId>,
}

#[derive(Default)]
struct Claims {
    units: i64,
    is_waiting: bool,
}

impl Claims {
    fn add(&mut self, order: &RecordedOrder) {
        self.units += order.units_claimed();
        self.is_waiting |= order.status == Status::Waiting;
    }
}

impl Remaining {
    /// For new orders, which come after everyone who waits.
    pub fn behind_the_line(totals: &SaleTotals) -> Self {
        let mut remaining = Self::ignoring_the_line(totals);
        for (units, waiting) in remaining.units_by_variant.iter_mut().zip(&totals.waiting) {
            *units -= waiting;
        }
        remaining
    }

    /// For orders that had their units before Postgres forgot them.
    pub fn ignoring_the_line(totals: &SaleTotals) -> Self {
        Self {
            buyer_key: totals.buyer_key,
            per_buyer_limit: totals.terms.per_buyer_limit,
            units_by_variant: totals.free(),
            claims_by_buyer: HashMap::default(),
            written: HashSet::default(),
        }
    }

    /// Takes every row of the buyers whose orders come next, and forgets the buyers before them.
    pub fn set_earlier_orders<'a>(&mut self, rows: impl IntoIterator<Item = &'a OrderRow>) {
        self.claims_by_buyer.clear();
        self.written.clear();
        for row in rows {
            self.written.insert(row.order.id);
            self.claims_by_buyer.entry(row.buyer_hash(self.buyer_key)).or_default().add(&row.order);
        }
    }

    pub fn take(&mut self, buyer: BuyerHash, order: &RecordedOrder) -> Fit {
        if !self.written.insert(order.id) {
            return Fit::AlreadyWritten;
        }
        let (claims, held) = (self.claims_by_buyer.entry(buyer).or_default(), order.units_held());
        let within_limit = claims.units + order.units_claimed() <= self.per_buyer_limit
            && !(claims.is_waiting && order.status == Status::Waiting);
        match self.units_by_variant.get_mut(order.variant as usize) {
            Some(_) if !order.status.claims_units() => Fit::Fits,
            Some(left) if within_limit && (held == 0 || held <= *left) => {
                *left -= held;
                claims.add(order);
                Fit::Fits
            }
            _ => Fit::OverStockOrLimit,
        }
    }
}
