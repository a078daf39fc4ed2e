//! New rows of the orders table.

use domain::{DateTime, Placed, Result, SaleId, Status};
use sqlx::query;

use crate::Connection;

/// Postgres counts microseconds from the year 2000.
const POSTGRES_EPOCH_MICROS: i64 = 946_684_800_000_000;

/// One sale's new orders.
pub struct Unpaid {
    pub sale: SaleId,
    pub pay_by: DateTime,
    pub orders: Vec<Placed>,
}

impl Connection {
    /// Writes unpaid orders with a binary `COPY`, the cheapest way into Postgres.
    pub async fn copy_orders(&mut self, sales: &[Unpaid]) -> Result<()> {
        let micros =
            |time: DateTime| (time.timestamp_micros() - POSTGRES_EPOCH_MICROS).to_be_bytes();
        let orders =
            sales.iter().flat_map(|sale| sale.orders.iter().map(move |order| (sale, order)));
        let count = sales.iter().map(|sale| sale.orders.len()).sum();
        let mut data = Vec::with_capacity(count * 100);
        data.extend_from_slice(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0");
        for (Unpaid { sale, pay_by, .. }, order) in orders {
            let fields: [&[u8]; _] = [
                &sale.0.to_be_bytes(),
                order.id.0.as_bytes(),
                &micros(order.placed_at),
                &micros(*pay_by),
                &order.quantity.to_be_bytes(),
                order.buyer.as_str().as_bytes(),
            ];
            data.extend_from_slice(&(fields.len() as i16).to_be_bytes());
            for field in fields {
                data.extend_from_slice(&(field.len() as i32).to_be_bytes());
                data.extend_from_slice(field);
            }
        }
        data.extend_from_slice(&(-1_i16).to_be_bytes());

        let sql =
            "COPY seckill.orders (sale, id, placed_at, pay_by, quantity, buyer) FROM STDIN BINARY";
        self.allow_for(count);
        let (guard, link) = self.parts();
        let copied = async {
            let mut copy = link.copy_in_raw(sql).await?;
            copy.send(data).await?;
            copy.finish().await
        };
        guard.run(copied).await.map(drop)
    }

    /// For an order that holds no units, so that its retries still find it.
    pub async fn insert_void(
        &mut self,
        sale: SaleId,
        order: &Placed,
        status: Status,
    ) -> Result<()> {
        let sql = "
            INSERT INTO seckill.orders (sale, id, placed_at, quantity, buyer, status)
            VALUES ($1, $2, $3, $4, $5, $6)";
        let insert = query(sql).bind(sale).bind(order.id).bind(order.placed_at);
        self.execute(insert.bind(order.quantity).bind(&order.buyer).bind(status)).await.map(drop)
    }

    /// Returns false for an entry that was set aside before.
    pub async fn set_aside(&mut self, sale: SaleId, entry: &str, content: &str) -> Result<bool> {
        let sql = "INSERT INTO seckill.set_aside VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        Ok(self.execute(query(sql).bind(sale).bind(entry).bind(content)).await? > 0)
    }
}
