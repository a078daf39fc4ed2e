//! What one step has to write for one sale.

use chrono::Utc;
use database::{Cursor, NewOrders, OrderRow, SaleTotals, UnitChanges};
use domain::{Buyer, Placed, RecordedOrder, Result, Status};
use ledger::{Committed, Entry, Link, State};
use operations::Stores;

use crate::diagnosis::{self, Mismatch};
use crate::remaining::{Fit, Remaining};
use crate::{Progress, Step};

pub struct Work {
    pub totals: SaleTotals,
    pub state: State,
    /// As it will be after the commit.
    pub cursor: Cursor,
    pub unpaid: NewOrders,
    /// In the order of their arrival.
    pub waiting: Vec<OrderRow>,
    pub to_announce: Committed,
}

impl Work {
    /// Succeeds if the ledger's `entries` continue from the cursor in `totals`.
    pub fn check(totals: SaleTotals, state: State, entries: Vec<Entry>) -> Result<Self, Mismatch> {
        let last_entry = entries.last().map(|last| last.id.clone());
        let batches = diagnosis::check(&totals, &state, entries)?;
        let (mut cursor, pay_by) = (totals.cursor.clone(), totals.pay_by());
        if let (Some(entry), Some(last)) = (last_entry, batches.last()) {
            (cursor.entry, cursor.link, cursor.written) = (entry, last.link.0, last.accepted);
        }
        let links = batches.iter().filter(|batch| batch.awaited).map(|batch| batch.link).collect();
        let mut orders: Vec<_> = batches.into_iter().flat_map(|batch| batch.orders).collect();
        cursor.units += orders.iter().map(|placed| placed.order.units_claimed()).sum::<i64>();
        let waiting = orders.extract_if(.., |placed| placed.order.status == Status::Waiting);
        let waiting = waiting
            .map(|Placed { buyer, order }| OrderRow { order, buyer, buyer_hash: None })
            .collect();
        // In index order, neighbouring rows find their page still hot.
        orders.sort_unstable_by_key(|placed| placed.order.id);
        let unpaid = NewOrders { sale: totals.id, pay_by, orders };
        Ok(Self {
            totals,
            state,
            cursor,
            unpaid,
            waiting,
            to_announce: Committed { pay_by, links },
        })
    }

    pub fn orders(&self) -> impl Iterator<Item = (&Buyer, &RecordedOrder)> {
        let unpaid = self.unpaid.orders.iter().map(|placed| (&placed.buyer, &placed.order));
        unpaid.chain(self.waiting.iter().map(|row| (&row.buyer, &row.order)))
    }

    /// Whether an instance has left a change undelivered, or has died while preparing one.
    pub fn has_undelivered_changes(&self) -> bool {
        self.state.prepared || self.state.applied != self.totals.last_change
    }

    /// Whether there is more to do than writing orders.
    pub fn needs_own_step(&self) -> bool {
        self.has_undelivered_changes() || self.state.unchecked_server.is_some()
    }

    /// Adds the orders to `units`, and returns whether all fit beside their buyers' `earlier` rows.
    pub fn count_if_all_fit<'a>(
        &self,
        earlier: impl IntoIterator<Item = &'a OrderRow>,
        units: &mut UnitChanges,
    ) -> bool {
        let mut remaining = Remaining::behind_the_line(&self.totals);
        remaining.set_earlier_orders(earlier);
        self.orders().all(|(buyer, order)| {
            units.count_new(self.totals.id, order);
            remaining.take(self.totals.buyer_key.hash(buyer), order) == Fit::Fits
        })
    }

    /// For the metrics and the log, after the commit.
    pub fn report(&self) {
        metrics::counter!("seckill_orders_written_total").increment(self.orders().count() as u64);
        if let Some(oldest) = self.orders().map(|(_, order)| order.placed_at).min() {
            let lag = (Utc::now() - oldest).as_seconds_f64();
            metrics::histogram!("seckill_writer_lag_seconds").record(lag.max(0.0));
        }
        let sale = &self.totals.slug;
        for (_, order) in self.orders() {
            let _span =
                tracing::debug_span!(target: "order", "order", id = %order.id, %sale).entered();
            tracing::debug!(target: "order", "written");
        }
    }

    /// Drops what has been committed from the stream, and says what is left.
    pub async fn trim(&self, stores: &Stores) -> Result<Step> {
        let Self { cursor, state, to_announce, .. } = self;
        let Cursor { sale, epoch, ref entry, link, written, .. } = *cursor;
        let backlog = match state.backlog() {
            0 => 0,
            _ => stores.ledger(sale).trim(epoch, entry, Link(link), written, to_announce).await?,
        };
        let progress = match backlog {
            _ if written < state.accepted => Progress::Behind,
            0 => Progress::Idle,
            _ => Progress::Busy,
        };
        Ok(Step { progress, awaited: state.awaited })
    }
}
