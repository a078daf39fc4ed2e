//! New rows of the orders table.

use domain::{DateTime, Placed, SaleId, Status};
use sqlx::query;

use crate::connection::array;
use crate::{OrderRow, Result, Transaction};

/// Postgres counts microseconds from the year 2000.
const POSTGRES_EPOCH_MICROS: i64 = 946_684_800_000_000;

/// One sale's new orders.
pub struct NewOrders {
    pub sale: SaleId,
    pub pay_by: DateTime,
    pub orders: Vec<Placed>,
}

impl Transaction {
    /// Writes unpaid orders with a binary `COPY`, the cheapest way into Postgres.
    pub async fn copy_orders(&mut self, sales: &[&NewOrders]) -> Result<()> {
        let micros =
            |time: DateTime| (time.timestamp_micros() - POSTGRES_EPOCH_MICROS).to_be_bytes();
        let orders =
            sales.iter().flat_map(|sale| sale.orders.iter().map(move |order| (*sale, order)));
        let count = sales.iter().map(|sale| sale.orders.len()).sum();
        let mut data = Vec::with_capacity(count * 100);
        data.extend_from_slice(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0");
        for (NewOrders { sale, pay_by, .. }, Placed { buyer, order }) in orders {
            let fields: [&[u8]; _] = [
                &sale.0.to_be_bytes(),
                order.id.0.as_bytes(),
                &micros(order.placed_at),
                &micros(*pay_by),
                &order.quantity.to_be_bytes(),
                &order.variant.to_be_bytes(),
                buyer.as_str().as_bytes(),
            ];
            data.extend_from_slice(&(fields.len() as i16).to_be_bytes());
            for field in fields {
                data.extend_from_slice(&(field.len() as i32).to_be_bytes());
                data.extend_from_slice(field);
            }
        }
        data.extend_from_slice(&(-1_i16).to_be_bytes());

        let sql = "COPY seckill.orders (sale, id, placed_at, pay_by, quantity, variant, buyer) FROM STDIN BINARY";
        self.extend_timeout_for(count);
        let (guard, connection) = self.parts();
        let copied = async {
            let mut copy = connection.copy_in_raw(sql).await?;
            copy.send(data).await?;
            copy.finish().await
        };
        guard.run(copied).await.map(drop)
    }

    /// For orders of any status. Only the unpaid ones get the deadline.
    pub async fn insert_orders(
        &mut self,
        sale: SaleId,
        pay_by: DateTime,
        rows: &[OrderRow],
    ) -> Result<()> {
        let sql = "
            INSERT INTO seckill.orders (sale, pay_by, id, placed_at, quantity, variant, status, buyer, buyer_hash)
            SELECT $1, CASE WHEN status = 'unpaid' THEN $2::timestamptz END, id, placed_at, quantity, variant,
                status::seckill.status, buyer, buyer_hash
            FROM unnest($3::uuid[], $4::timestamptz[], $5::integer[], $6::smallint[], $7::text[], $8::text[], $9::uuid[])
                AS new (id, placed_at, quantity, variant, status, buyer, buyer_hash)";
        let insert = query(sql)
            .bind(sale)
            .bind(pay_by)
            .bind(array(rows, |row| row.order.id))
            .bind(array(rows, |row| row.order.placed_at))
            .bind(array(rows, |row| row.order.quantity))
            .bind(array(rows, |row| row.order.variant))
            .bind(array(rows, |row| Status::to_string(&row.order.status)))
            .bind(array(rows, |row| row.buyer.as_str()))
            .bind(array(rows, |row| row.buyer_hash));
        self.execute(insert).await.map(drop)
    }

    /// Returns false for an entry that was set aside before.
    pub async fn set_aside(&mut self, sale: SaleId, entry: &str, content: &str) -> Result<bool> {
        let sql = "INSERT INTO seckill.set_aside VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        Ok(self.execute(query(sql).bind(sale).bind(entry).bind(content)).await? > 0)
    }
}
