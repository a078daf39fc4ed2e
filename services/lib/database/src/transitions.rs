use domain::{Order, SaleId, Status};
use sqlx::types::Json;
use sqlx::{query, query_as};

use crate::connection::array;
use crate::{Connection, Result, Transaction};

impl Transaction {
    /// Saves the orders' statuses, deadlines, references and histories, and takes those that no longer wait out
    /// of their lines. The sale must be locked.
    ///
    /// A young table's statistics make reading a whole sale look cheap. `ANY` leaves the planner
    /// only the primary key, probed once for each order.
    pub async fn save_orders(&mut self, sale: SaleId, orders: &[Order]) -> Result<()> {
        let sql = "
            UPDATE seckill.orders o SET status = saved.status::seckill.status, pay_by = saved.pay_by,
                payment_reference = saved.payment_reference, refund_reference = saved.refund_reference,
                refunded_quantity = saved.refunded_quantity, history = saved.history
            FROM unnest($1::bigint[], $2::uuid[], $3::text[], $4::timestamptz[], $5::text[], $6::text[], $7::integer[], $8::jsonb[])
                AS saved (sale, id, status, pay_by, payment_reference, refund_reference, refunded_quantity, history)
            WHERE o.sale = ANY (ARRAY[saved.sale]) AND o.id = saved.id";
        let update = query(sql)
            .bind(vec![sale; orders.len()])
            .bind(array(orders, |order| order.id))
            .bind(array(orders, |order| <&str>::from(order.status)))
            .bind(array(orders, |order| order.pay_by))
            .bind(array(orders, |order| order.payment_reference.as_deref()))
            .bind(array(orders, |order| order.refund_reference.as_deref()))
            .bind(array(orders, |order| order.refunded_quantity))
            .bind(array(orders, |order| Json(&order.history)));
        self.execute(update).await?;
        let has_left = |order: &&Order| order.turn.is_some() && order.status != Status::Waiting;
        let left: Vec<_> = orders.iter().filter(has_left).collect();
        if left.is_empty() { Ok(()) } else { self.remove_from_line(sale, &left).await }
    }

    /// Up to a thousand. `sale_id + 0` keeps the search on the index of deadlines.
    pub async fn overdue_orders(&mut self, sale: SaleId) -> Result<Vec<Order>> {
        let sql = "
            SELECT * FROM seckill.order_details
            WHERE status = 'unpaid' AND pay_by <= now() AND sale_id + 0 = $1 ORDER BY pay_by LIMIT 1000";
        self.all(query_as(sql).bind(sale)).await
    }
}

impl Connection {
    pub async fn sales_with_overdue_orders(&mut self, except: &[SaleId]) -> Result<Vec<SaleId>> {
        let sql = "
            SELECT DISTINCT sale FROM (
                SELECT sale FROM seckill.orders
                WHERE status = 'unpaid' AND pay_by <= now() AND sale NOT IN (SELECT unnest($1::bigint[]))
                ORDER BY pay_by LIMIT 5000) overdue";
        self.column(query_as(sql).bind(except)).await
    }
}
