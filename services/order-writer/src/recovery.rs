//! Brings a restored Postgres up to what a frozen ledger remembers: its terms, and every order
//! with its status. Nothing is guessed. Where the two stores contradict each other, nothing is
//! changed and the sale stays stopped, until its operator says that Postgres wins.

use database::{OrderRow, SaleTotals, Transaction, UnitChanges};
use domain::{Buyer, BuyerHash, RecordedOrder, Result, SaleId, Status};
use foldhash::HashMap;
use ledger::{Ledger, RememberedBuyer, State};

use crate::remaining::{Fit, Remaining};
use crate::salvage::{self, WholeStream};

const NOTES_KEPT: usize = 1_000;

struct Recovery<'a> {
    transaction: Transaction,
    ledger: &'a Ledger,
    state: State,
    totals: SaleTotals,
    notes: Notes,
    conflicts: Notes,
}

/// The sale must be locked. Returns the transaction, unless there were conflicts and it has been rolled back.
pub async fn run(
    mut transaction: Transaction,
    ledger: &Ledger,
    sale: SaleId,
) -> Result<Option<Transaction>> {
    let state = ledger.state().await?;
    let totals = transaction.totals(sale, Some(state.applied)).await?;
    let was_restored = operations::what_postgres_forgot(&state, &totals).is_some();
    let was_stopped = was_restored || totals.cursor.stopped.is_some();
    let (notes, conflicts) = Default::default();
    let mut recovery = Recovery { transaction, ledger, state, totals, notes, conflicts };

    // Units come back before any are given out.
    recovery.update_statuses(|stored| stored != Status::Waiting).await?;
    if was_restored {
        recovery.restore_terms().await?;
    }
    if recovery.totals.has_waiting_orders() {
        recovery.update_statuses(|stored| stored == Status::Waiting).await?;
    }
    recovery.add_missing_orders().await?;

    let Recovery { mut transaction, totals, mut notes, conflicts, .. } = recovery;
    if conflicts.count > 0 && !totals.cursor.reject_conflicts {
        let reason = format!(
            "Redis and Postgres disagree on {} orders; to let Postgres's rows win, run \
            `seckill sale recover {} --reject-conflicts`",
            conflicts.count, totals.slug
        );
        let mut transaction = transaction.rollback().await?.begin().await?;
        transaction.stop_sale(sale, &reason).await?;
        transaction.save_recovery_notes(sale, &conflicts.into_lines()).await?;
        return Ok(transaction.commit().await.map(|_| None)?);
    }
    if was_stopped {
        let unpaid = transaction.restart_time_to_pay(sale).await?;
        transaction.set_paused(sale, true).await?;
        notes.first(format!(
            "The sale is paused, and its {unpaid} unpaid orders have their whole time to pay again. \
            Check them against your payment provider, then run `seckill sale resume {}`",
            totals.slug
        ));
    }
    transaction
        .save_recovery_notes(sale, &[conflicts.into_lines(), notes.into_lines()].concat())
        .await?;
    Ok(Some(transaction))
}

impl Recovery<'_> {
    /// The next of the ledger's records, with every row that those buyers have. `position` begins
    /// as `Some(0)`.
    async fn next_buyers(
        &mut self,
        position: &mut Option<u64>,
    ) -> Result<Option<(Vec<RememberedBuyer>, Vec<OrderRow>)>> {
        let Some(from) = *position else { return Ok(None) };
        let (next, buyers) =
            self.ledger.scan(from, self.totals.buyer_key, self.state.format).await?;
        *position = (next != 0).then_some(next);
        let ranges: Vec<_> = buyers
            .iter()
            .flat_map(|buyer| &buyer.orders)
            .map(|order| order.id.buyers_range())
            .collect();
        let rows = self.transaction.order_rows_in(self.totals.id, ranges.into_iter()).await?;
        Ok(Some((buyers, rows)))
    }

    /// Of the rows whose stored status is chosen.
    async fn update_statuses(&mut self, is_chosen: fn(Status) -> bool) -> Result<()> {
        let (sale, mut position) = (self.totals.id, Some(0));
        let mut free = self.transaction.totals(sale, None).await?.free();
        while let Some((buyers, rows)) = self.next_buyers(&mut position).await? {
            let known =
                buyers.iter().filter(|buyer| buyer.statuses_known).flat_map(|buyer| &buyer.orders);
            let remembered: HashMap<_, _> = known.map(|order| (order.id, *order)).collect();
            let (mut outdated, mut units) = (Vec::new(), UnitChanges::default());
            for order in rows.iter().map(|row| row.order).filter(|order| is_chosen(order.status)) {
                let RecordedOrder { id, status: stored, .. } = order;
                let in_redis @ RecordedOrder { status, .. } =
                    *remembered.get(&id).unwrap_or(&order);
                let needed = in_redis.units_held() - order.units_held();
                let is_outdated = stored.comes_before(status) || stored == status && needed < 0;
                if is_outdated && needed <= free[order.variant as usize] {
                    free[order.variant as usize] -= needed;
                    self.note_lost_reference(id, status);
                    outdated.push(id);
                } else if (is_outdated || stored.claims_units() != status.claims_units())
                    && !status.comes_before(stored)
                {
                    self.conflicts
                        .add(format!("Order {id} is {stored} in Postgres, but {status} in Redis"));
                }
            }
            if !outdated.is_empty() {
                let mut orders = self.transaction.orders_by_id(sale, outdated.into_iter()).await?;
                for order in &mut orders {
                    let (before, in_redis) = (order.recorded(), remembered[&order.id]);
                    (order.status, order.refunded_quantity) =
                        (in_redis.status, in_redis.refunded_quantity);
                    units.count_transition(sale, &before, &order.recorded());
                }
                self.transaction.save_orders(sale, &orders).await?;
                self.transaction.count_units(&units).await?;
            }
        }
        Ok(())
    }

    async fn restore_terms(&mut self) -> Result<()> {
        let (stored, remembered) = (&self.totals.terms, &self.state.terms);
        if !self.state.has_every_field {
            self.notes.first(
                "Redis does not know the terms or what was paid. Repeat any lost restock or edit"
                    .into(),
            );
        } else if self.state.applied >= self.totals.delivered
            || self.state.epoch > self.totals.cursor.epoch
        {
            if stored.variants != remembered.variants {
                let (before, after) = (stored.stock(), remembered.stock());
                self.notes.first(format!(
                    "The stock is {after} as in Redis; it was {before}. Don't repeat a lost restock"
                ));
            }
            if remembered.drawn && !stored.drawn {
                self.notes.first(
                    "The draw is held again with its seed, and its winners keep their units. If anyone \
                    has cancelled since the first draw, the others' places change".into(),
                );
            }
            self.transaction.restore_terms(self.totals.id, remembered).await?;
        }
        Ok(())
    }

    async fn add_missing_orders(&mut self) -> Result<()> {
        self.totals = self.transaction.totals(self.totals.id, None).await?;
        let (key, queued_names) = (self.totals.buyer_key, self.names_in_stream().await?);
        let (mut remaining, mut position) = (Remaining::ignoring_the_line(&self.totals), Some(0));
        let mut waiting = Vec::new();
        while let Some((buyers, rows)) = self.next_buyers(&mut position).await? {
            remaining.set_earlier_orders(&rows);
            let named_rows = rows.iter().filter(|row| row.buyer_hash.is_none());
            let stored_names: HashMap<_, _> =
                named_rows.map(|row| (row.buyer_hash(key), &row.buyer)).collect();
            let mut missing = Vec::new();
            for RememberedBuyer { hash, name, orders, statuses_known } in buyers {
                let name = name.or_else(|| {
                    queued_names.get(&hash).or(stored_names.get(&hash).copied()).cloned()
                });
                for mut order in orders {
                    let RecordedOrder { id, status, .. } = order;
                    if !statuses_known {
                        order.status = Status::Rejected;
                    }
                    match remaining.take(hash, &order) {
                        Fit::AlreadyWritten => continue,
                        Fit::Fits if statuses_known => self.note_lost_reference(id, status),
                        Fit::Fits => {
                            self.conflicts.add(format!("Redis has order {id}, but not its status"))
                        }
                        Fit::OverStockOrLimit => {
                            order.status = Status::Rejected;
                            self.conflicts.add(format!(
                                "Order {id} is {status} in Redis, but Postgres has no room for it"
                            ));
                        }
                    }
                    if name.is_none() && order.status.claims_units() {
                        self.notes.add(format!("Order {id} has lost its buyer's name, until they next read their orders"));
                    }
                    let buyer_hash = name.is_none().then_some(hash);
                    missing.push(OrderRow {
                        order,
                        buyer: name.clone().unwrap_or(Buyer::UNKNOWN),
                        buyer_hash,
                    });
                }
            }
            waiting.extend(missing.extract_if(.., |row| row.order.status == Status::Waiting));
            salvage::insert(&mut self.transaction, &self.totals, &missing).await?;
        }
        // The scan has no order, and may repeat itself, but a line is in the order of arrival.
        waiting.sort_by_key(|row| (row.order.placed_at, row.order.id));
        waiting.dedup_by_key(|row| row.order.id);
        for rows in waiting.chunks(ledger::ORDERS_PER_READ) {
            salvage::insert(&mut self.transaction, &self.totals, rows).await?;
        }
        Ok(())
    }

    async fn names_in_stream(&self) -> Result<HashMap<BuyerHash, Buyer>> {
        let (mut stream, mut names) = (WholeStream::of(self.ledger), HashMap::default());
        while let Some(entries) = stream.next().await? {
            let orders =
                entries.into_iter().flat_map(|entry| entry.batch).flat_map(|batch| batch.orders);
            names.extend(
                orders.map(|placed| (self.totals.buyer_key.hash(&placed.buyer), placed.buyer)),
            );
        }
        Ok(names)
    }

    fn note_lost_reference(&mut self, id: domain::OrderId, status: Status) {
        if matches!(status, Status::Paid | Status::Refunded) {
            self.notes.add(format!(
                "Order {id} is {status}, but the reference of its payment or of a refund is lost. Posting that again records it"
            ));
        }
    }
}

/// Sentences for the operator.
#[derive(Default)]
struct Notes {
    lines: Vec<String>,
    count: usize,
}

impl Notes {
    fn add(&mut self, line: String) {
        self.count += 1;
        if self.lines.len() < NOTES_KEPT {
            self.lines.push(line);
        }
    }

    fn first(&mut self, line: String) {
        self.count += 1;
        self.lines.insert(0, line);
    }

    fn into_lines(mut self) -> Vec<String> {
        let left_out = self.count - self.lines.len();
        self.lines.extend((left_out > 0).then(|| format!("And {left_out} more like these")));
        self.lines
    }
}
