//! Takes the queued orders from a frozen ledger that is no longer trusted. Every check that the
//! ledger made is made again, against Postgres.

use database::{OrderRow, SaleTotals, Transaction, UnitChanges};
use domain::{Error, OrderId, Placed, Result, SaleId, Status};
use ledger::{Entry, Ledger, ORDERS_PER_READ, Unreadable, Winners};

use crate::remaining::{Fit, Remaining};

/// Reads a stream from its start: after a rollback, the cursor's place in it means nothing.
pub struct WholeStream<'a> {
    ledger: &'a Ledger,
    position: String,
}

impl<'a> WholeStream<'a> {
    pub fn of(ledger: &'a Ledger) -> Self {
        Self { ledger, position: "0-0".into() }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Entry>>> {
        let (_, entries) = self.ledger.entries_after(&self.position, ORDERS_PER_READ).await?;
        let Some(last) = entries.last() else { return Ok(None) };
        self.position = last.id.clone();
        Ok(Some(entries))
    }
}

/// The sale must be locked. Writes each order that Postgres lacks. One that does not fit is written as rejected if its
/// buyer heard 202, and else dropped, which leaves its key usable.
pub async fn run(transaction: &mut Transaction, ledger: &Ledger, sale: SaleId) -> Result<()> {
    let mut stream = WholeStream::of(ledger);
    while let Some(entries) = stream.next().await? {
        let (totals, mut batches) = (transaction.totals(sale, None).await?, Vec::new());
        for Entry { id, batch } in entries {
            match batch {
                Ok(batch) => batches.push(batch),
                Err(Unreadable::Foreign(text)) => {
                    set_aside(transaction, &totals, &id, &text).await?
                }
                Err(Unreadable::NewerFormat) => {
                    return Err(Error::unavailable(
                        "An entry has a newer format. Upgrade this instance.",
                    ));
                }
            }
        }
        take(transaction, &totals, batches).await?;
    }
    Ok(())
}

async fn take(
    transaction: &mut Transaction,
    totals: &SaleTotals,
    batches: Vec<Winners>,
) -> Result<()> {
    let ranges =
        batches.iter().flat_map(|batch| &batch.orders).map(|placed| placed.order.id.buyers_range());
    let ranges: Vec<_> = ranges.collect();
    let (mut remaining, mut rows) = (Remaining::behind_the_line(totals), Vec::new());
    let earlier = transaction.order_rows_in(totals.id, ranges.into_iter()).await?;
    remaining.set_earlier_orders(&earlier);
    for Winners { price, awaited, orders, .. } in batches {
        for Placed { buyer, mut order } in orders {
            if !OrderId::range_of(totals.id, &buyer).contains(&order.id) {
                set_aside(
                    transaction,
                    totals,
                    &order.id.to_string(),
                    &format!("{buyer:?} {order:?}"),
                )
                .await?;
                continue;
            }
            if price != totals.terms.price {
                order.status = Status::Rejected;
            }
            match remaining.take(totals.buyer_key.hash(&buyer), &order) {
                Fit::AlreadyWritten => continue,
                Fit::OverStockOrLimit => order.status = Status::Rejected,
                Fit::Fits => {}
            }
            if order.status != Status::Rejected || !awaited {
                rows.push(OrderRow { order, buyer, buyer_hash: None });
            }
        }
    }
    insert(transaction, totals, &rows).await
}

/// Adds rows of any status, and counts their units.
pub async fn insert(
    transaction: &mut Transaction,
    totals: &SaleTotals,
    rows: &[OrderRow],
) -> Result<()> {
    let mut units = UnitChanges::default();
    for OrderRow { order, .. } in rows {
        units.count_new(totals.id, order);
        let _span =
            tracing::debug_span!(target: "order", "order", id = %order.id, sale = %totals.slug)
                .entered();
        tracing::debug!(target: "order", status = %order.status, "written during a rebuild");
    }
    let rejected = rows.iter().filter(|row| row.order.status == Status::Rejected).count();
    metrics::counter!("seckill_orders_rejected_total").increment(rejected as u64);
    transaction.insert_orders(totals, rows).await?;
    Ok(transaction.count_units(&units).await?)
}

async fn set_aside(
    transaction: &mut Transaction,
    totals: &SaleTotals,
    entry: &str,
    text: &str,
) -> Result<()> {
    if transaction.set_aside(totals.id, entry, text).await? {
        metrics::counter!("seckill_entries_set_aside_total").increment(1);
        tracing::error!(sale = %totals.slug, entry, "an unreadable entry was set aside");
    }
    Ok(())
}
