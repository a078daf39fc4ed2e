//! Each step in an order's life is one conditional update, so two that race have one winner.

use domain::{DateTime, OrderId, Result, SaleId};
use sqlx::{query, query_as};

use crate::Db;

#[derive(Debug)]
pub enum Step {
    Pay {
        reference: String,
    },
    Cancel,
    Refund {
        reference: String,
        restock: bool,
    },
    /// To a time, or else by the sale's time to pay from now. It never shortens.
    Extend {
        pay_by: Option<DateTime>,
    },
}

/// Follows an update of orders with the sale's counters and, in the same statement, the outbox.
macro_rules! counted {
    ($update:literal, $counters:literal) => {
        concat!(
            "WITH moved AS (",
            $update,
            " RETURNING buyer, quantity, status),
            total AS (
                SELECT sum(quantity) AS units, array_agg(buyer) AS buyers,
                    array_agg(quantity) AS quantities, bool_or(status <> 'paid') AS returned
                FROM moved HAVING count(*) > 0),
            sale AS (
                UPDATE seckill.sales SET last_change = last_change + returned::int, ",
            $counters,
            "
                FROM total WHERE id = $1 RETURNING last_change, archived),
            released AS (
                INSERT INTO seckill.releases
                SELECT $1, last_change, buyers, quantities FROM sale, total
                WHERE returned AND NOT archived)
            SELECT FROM moved"
        )
    };
}

const PAY: &str = counted!(
    "UPDATE seckill.orders SET status = 'paid', payment_reference = $3
     WHERE sale = $1 AND id = $2 AND status::text = 'unpaid' AND pay_by > clock_timestamp()",
    "unpaid = unpaid - units, paid = paid + units"
);

const CANCEL: &str = counted!(
    "UPDATE seckill.orders SET status = 'cancelled'
     WHERE sale = $1 AND id = $2 AND status::text = 'unpaid'",
    "unpaid = unpaid - units"
);

const REFUND: &str = counted!(
    "UPDATE seckill.orders SET status = 'refunded', refund_reference = $3
     WHERE sale = $1 AND id = $2 AND status = 'paid'",
    "paid = paid - units, stock = CASE WHEN $4 THEN stock ELSE stock - units END"
);

/// `sale + 0` keeps the search on the index of deadlines.
const EXPIRE: &str = counted!(
    "UPDATE seckill.orders SET status = 'expired' WHERE sale = $1 AND id = ANY (ARRAY(
        SELECT id FROM seckill.orders WHERE status = 'unpaid' AND pay_by <= now() AND sale + 0 = $1
        ORDER BY pay_by LIMIT 1000 FOR UPDATE SKIP LOCKED))",
    "unpaid = unpaid - units"
);

const EXTEND: &str = "
    UPDATE seckill.orders o
    SET pay_by = coalesce($3, now() + make_interval(secs => pay_within_seconds))
    FROM seckill.sales s
    WHERE s.id = $1 AND o.sale = $1 AND o.id = $2 AND status::text = 'unpaid' AND pay_by > clock_timestamp()
        AND pay_by < coalesce($3, now() + make_interval(secs => pay_within_seconds))";

impl Db {
    /// Returns whether the order took the step. `status::text` keeps these statements on the
    /// primary key: with a young table's statistics, the index of unpaid orders looks cheaper.
    pub async fn take_step(&mut self, sale: SaleId, id: OrderId, step: &Step) -> Result<bool> {
        let of_order = |sql| query(sql).bind(sale).bind(id);
        let update = match step {
            Step::Pay { reference } => of_order(PAY).bind(reference),
            Step::Cancel => of_order(CANCEL),
            Step::Refund { reference, restock } => of_order(REFUND).bind(reference).bind(restock),
            Step::Extend { pay_by } => of_order(EXTEND).bind(pay_by),
        };
        Ok(self.execute(update).await? > 0)
    }

    /// Expires up to a thousand overdue orders, and returns how many.
    pub async fn expire(&mut self, sale: SaleId) -> Result<u64> {
        self.execute(query(EXPIRE).bind(sale)).await
    }

    pub async fn sales_with_overdue_orders(&mut self) -> Result<Vec<SaleId>> {
        let sql = "
            SELECT DISTINCT sale FROM (
                SELECT sale FROM seckill.orders WHERE status = 'unpaid' AND pay_by <= now()
                ORDER BY pay_by LIMIT 5000) overdue";
        Ok(self.all(query_as(sql)).await?.into_iter().map(|(sale,)| sale).collect())
    }

    pub async fn is_overdue(&mut self, sale: SaleId, id: OrderId) -> Result<bool> {
        let sql = "SELECT FROM seckill.orders WHERE sale = $1 AND id = $2 AND pay_by <= now()";
        Ok(self.execute(query(sql).bind(sale).bind(id)).await? > 0)
    }
}
