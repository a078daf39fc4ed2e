//! New rows of the orders table.

use domain::{DateTime, InLine, Placed, RecordedOrder, SaleId, Ticket};
use sqlx::query;

use crate::connection::array;
use crate::{OrderRow, Result, SaleTotals, Transaction, copy};

/// One sale's new orders.
pub struct NewOrders {
    pub sale: SaleId,
    pub pay_by: DateTime,
    pub orders: Vec<Placed>,
}

impl Transaction {
    /// Writes unpaid orders.
    pub async fn copy_orders(&mut self, sales: &[&NewOrders]) -> Result<()> {
        let count = sales.iter().map(|sale| sale.orders.len()).sum();
        if count == 0 {
            return Ok(());
        }
        let mut rows = copy::Rows::with_capacity(count);
        for NewOrders { sale, pay_by, orders } in sales {
            for Placed { buyer, order } in orders {
                rows.add(&[
                    &sale.0.to_be_bytes(),
                    order.id.0.as_bytes(),
                    &copy::time(order.placed_at),
                    &copy::time(*pay_by),
                    &order.quantity.to_be_bytes(),
                    &order.variant.to_be_bytes(),
                    buyer.as_str().as_bytes(),
                ]);
            }
        }
        let sql = "COPY seckill.orders (sale, id, placed_at, pay_by, quantity, variant, buyer) FROM STDIN BINARY";
        self.copy(sql, rows).await
    }

    /// For orders of any status. The sale and its cursor must be locked. Entries get their tickets,
    /// and other waiting orders join their lines in the order of `rows`.
    pub async fn insert_orders(&mut self, totals: &SaleTotals, rows: &[OrderRow]) -> Result<()> {
        let draw_at = totals.terms.draw_at.filter(|_| !totals.terms.drawn);
        let ticket = |row: &OrderRow| {
            row.order.is_entry(draw_at).then(|| Ticket::from(row.buyer_hash(totals.buyer_key)))
        };
        let turns = self.take_turns(totals, rows, draw_at).await?;
        let sql = "
            INSERT INTO seckill.orders (sale, pay_by, id, placed_at, quantity, variant, status, buyer, buyer_hash, ticket, turn, refunded_quantity)
            SELECT $1, CASE WHEN status = 'unpaid' THEN $2::timestamptz END, id, placed_at, quantity, variant,
                status::seckill.status, buyer, buyer_hash, ticket, turn, refunded_quantity
            FROM unnest($3::uuid[], $4::timestamptz[], $5::integer[], $6::smallint[], $7::text[], $8::text[],
                    $9::uuid[], $10::uuid[], $11::integer[], $12::integer[])
                AS new (id, placed_at, quantity, variant, status, buyer, buyer_hash, ticket, turn, refunded_quantity)
            ORDER BY id";
        let insert = query(sql)
            .bind(totals.id)
            .bind(totals.pay_by())
            .bind(array(rows, |row| row.order.id))
            .bind(array(rows, |row| row.order.placed_at))
            .bind(array(rows, |row| row.order.quantity))
            .bind(array(rows, |row| row.order.variant))
            .bind(array(rows, |row| <&str>::from(row.order.status)))
            .bind(array(rows, |row| row.buyer.as_str()))
            .bind(array(rows, |row| row.buyer_hash))
            .bind(array(rows, ticket))
            .bind(&turns)
            .bind(array(rows, |row| row.order.refunded_quantity));
        self.extend_timeout_for(rows.len());
        self.execute(insert).await?;
        let in_line = |(row, turn): (&OrderRow, Option<i32>)| {
            let RecordedOrder { variant, quantity, id, .. } = row.order;
            Some(InLine { variant, quantity, turn: turn?, id })
        };
        let joining: Vec<_> = rows.iter().zip(turns).filter_map(in_line).collect();
        self.add_to_line(totals.id, &joining).await
    }

    /// Returns false for an entry that was set aside before.
    pub async fn set_aside(&mut self, sale: SaleId, entry: &str, content: &str) -> Result<bool> {
        let sql = "INSERT INTO seckill.set_aside VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        Ok(self.execute(query(sql).bind(sale).bind(entry).bind(content)).await? > 0)
    }
}
