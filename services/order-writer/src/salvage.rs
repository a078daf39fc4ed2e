//! Takes what it can from a ledger that is no longer trusted. Every check that the ledger made
//! is made again, against Postgres.

use database::{Connection, Cursor, SaleTotals, Unpaid};
use domain::{Buyer, OrderId, Placed, Result, SaleId, Status};
use foldhash::{HashMap, HashSet};
use ledger::{Account, Ledger, ORDERS_PER_READ};

pub struct Salvage<'a> {
    db: &'a mut Connection,
    sale: SaleId,
    standing: SaleTotals,
    units: i64,
}

impl Salvage<'_> {
    /// Writes each order that Postgres lacks, as unpaid or as rejected. Returns the unpaid units.
    pub async fn run(db: &mut Connection, ledger: &Ledger, cursor: &Cursor) -> Result<i64> {
        db.lock_sale(cursor.sale).await?;
        let standing = db.standing(cursor.sale).await?;
        let mut salvage = Salvage { db, sale: cursor.sale, standing, units: 0 };
        if cursor.recovering {
            salvage.take_records(ledger).await?;
        }
        salvage.take_stream(ledger).await?;
        Ok(salvage.units)
    }

    /// The buyers' records outlive the stream, so they have what a restored Postgres forgot.
    async fn take_records(&mut self, ledger: &Ledger) -> Result<()> {
        let mut position = 0;
        loop {
            let (next, accounts) = ledger.scan(position).await?;
            let (mut standing, mut given_back) = (Vec::new(), Vec::new());
            for Account { mut held, orders, .. } in accounts {
                // A record has no statuses. The units still held are most likely the newest orders'.
                for order in orders.into_iter().rev() {
                    if i64::from(order.quantity) <= held {
                        held -= i64::from(order.quantity);
                        standing.push(order);
                    } else {
                        given_back.push(order);
                    }
                }
            }
            self.take(standing, Status::Unpaid).await?;
            self.take(given_back, Status::Cancelled).await?;
            if next == 0 {
                return Ok(());
            }
            position = next;
        }
    }

    /// From the start: after a rollback, the cursor's place in this stream means nothing.
    async fn take_stream(&mut self, ledger: &Ledger) -> Result<()> {
        let mut position = "0-0".to_owned();
        loop {
            let (_, entries) = ledger.entries_after(&position, ORDERS_PER_READ).await?;
            let Some(last) = entries.last() else { return Ok(()) };
            position = last.id.clone();
            let (mut fairly_priced, mut mispriced) = (Vec::new(), Vec::new());
            for entry in entries {
                match entry.batch {
                    Ok(batch) if batch.price == self.standing.terms.price() => {
                        fairly_priced.extend(batch.orders)
                    }
                    Ok(batch) => mispriced.extend(batch.orders),
                    Err(text) => self.set_aside(&entry.id, &text).await?,
                }
            }
            self.take(fairly_priced, Status::Unpaid).await?;
            self.take(mispriced, Status::Rejected).await?;
        }
    }

    async fn set_aside(&mut self, entry: &str, text: &str) -> Result<()> {
        if self.db.set_aside(self.sale, entry, text).await? {
            metrics::counter!("seckill_entries_set_aside_total").increment(1);
            tracing::error!(sale = self.standing.slug, entry, "an unreadable entry was set aside");
        }
        Ok(())
    }

    /// An order that would be unpaid is rejected if it does not fit.
    async fn take(&mut self, orders: Vec<Placed>, status: Status) -> Result<()> {
        let (mut known, mut held) =
            (HashSet::<OrderId>::default(), HashMap::<Buyer, i64>::default());
        for holding in self.db.holdings_near(self.sale, &orders).await? {
            known.insert(holding.order.id);
            *held.entry(holding.order.buyer.clone()).or_default() += holding.units();
        }
        let SaleTotals { terms, unpaid, paid, pay_by, .. } = &self.standing;
        let mut kept = Vec::new();
        for order in orders.into_iter().filter(|order| known.insert(order.id)) {
            let (holding, quantity) =
                (held.entry(order.buyer.clone()).or_default(), i64::from(order.quantity));
            if !OrderId::range_of(self.sale, &order.buyer).contains(&order.id) {
                self.db.set_aside(self.sale, &order.id.to_string(), &format!("{order:?}")).await?;
            } else if status == Status::Cancelled {
                self.db.insert_void(self.sale, &order, status).await?;
            } else if status == Status::Unpaid
                && *holding + quantity <= terms.per_buyer_limit
                && unpaid + paid + self.units + quantity <= terms.stock
            {
                *holding += quantity;
                self.units += quantity;
                kept.push(order);
            } else {
                self.db.insert_void(self.sale, &order, Status::Rejected).await?;
                metrics::counter!("seckill_orders_rejected_total").increment(1);
            }
        }
        self.db.copy_orders(&[Unpaid { sale: self.sale, pay_by: *pay_by, orders: kept }]).await
    }
}
