//! Redis is never the only judge. Before an order becomes a row, its variant's stock and its
//! buyer's limit are checked again, against Postgres.

use database::{OrderRow, SaleTotals};
use domain::{BuyerHash, BuyerKey, OrderId, RecordedOrder};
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
    free_by_variant: Vec<i64>,
    held_by_buyer: HashMap<BuyerHash, i64>,
    written: HashSet<OrderId>,
}

impl Remaining {
    pub fn new(totals: &SaleTotals) -> Self {
        let variants = totals.terms.variants.iter().zip(totals.held());
        Self {
            buyer_key: totals.buyer_key,
            per_buyer_limit: totals.terms.per_buyer_limit,
            free_by_variant: variants.map(|(variant, held)| variant.stock - held).collect(),
            held_by_buyer: HashMap::default(),
            written: HashSet::default(),
        }
    }

    /// Takes every row of the buyers whose orders come next, and forgets the buyers before them.
    pub fn set_earlier_orders<'a>(&mut self, rows: impl IntoIterator<Item = &'a OrderRow>) {
        self.held_by_buyer.clear();
        self.written.clear();
        for row in rows {
            self.written.insert(row.order.id);
            *self.held_by_buyer.entry(row.buyer_hash(self.buyer_key)).or_default() +=
                row.order.units_held();
        }
    }

    pub fn take(&mut self, buyer: BuyerHash, order: &RecordedOrder) -> Fit {
        if !self.written.insert(order.id) {
            return Fit::AlreadyWritten;
        }
        let (held, units) = (self.held_by_buyer.entry(buyer).or_default(), order.units_held());
        match self.free_by_variant.get_mut(order.variant as usize) {
            Some(free) if units == 0 || units <= *free && *held + units <= self.per_buyer_limit => {
                (*free, *held) = (*free - units, *held + units);
                Fit::Fits
            }
            _ => Fit::OverStockOrLimit,
        }
    }
}
