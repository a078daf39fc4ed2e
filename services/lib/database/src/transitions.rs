//! Each step in an order's life is one conditional update, so two that race have one winner.

use domain::{DateTime, OrderId, Result, SaleId};
use serde::Serialize;
use sqlx::types::Json;
use sqlx::{query, query_as};

use crate::Connection;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind")]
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
        /// Sent as a number: Postgres refuses a leap second's text, and with it the whole batch.
        #[serde(with = "chrono::serde::ts_microseconds_option")]
        pay_by: Option<DateTime>,
    },
}

/// A row of `step`, below.
#[derive(Serialize)]
struct Asked<'a> {
    place: usize,
    sale: SaleId,
    id: OrderId,
    #[serde(flatten)]
    step: &'a Step,
}

/// Updates the orders that `step` names, then their sale's counters and the outbox, and returns
/// the place of each step that was taken.
///
/// A young table's statistics make reading a whole sale look cheap. `ANY` and `status::text` leave
/// the planner only the primary key, probed in the order of the steps.
macro_rules! counted {
    (steps: $steps:expr, set: $set:literal, only_if: $condition:literal, counters: $counters:literal) => {
        concat!(
            "WITH step AS (", $steps, "),
            moved AS (
                UPDATE seckill.orders o SET ", $set, " FROM step
                WHERE o.sale = ANY (ARRAY[step.sale]) AND o.id = step.id AND ", $condition, "
                RETURNING place, buyer, quantity, status, restock),
            total AS (
                SELECT sum(quantity) AS units, sum(quantity * (NOT restock)::int) AS written_off,
                    array_agg(buyer) AS buyers, array_agg(quantity) AS quantities,
                    bool_or(status <> 'paid') AS returned
                FROM moved WHERE status <> 'unpaid' HAVING count(*) > 0),
            sale AS (
                UPDATE seckill.sales SET last_change = last_change + returned::int, ", $counters, "
                FROM total WHERE id = $1 RETURNING last_change, archived),
            released AS (
                INSERT INTO seckill.releases
                SELECT $1, last_change, buyers, quantities FROM sale, total
                WHERE returned AND NOT archived)
            SELECT place FROM moved"
        )
    };
    // Orders are locked by rising ID, so two batches can't deadlock.
    (set: $($rest:tt)*) => {
        counted!(
            steps: "
                SELECT DISTINCT ON (id) place, sale, id, reference, restock, coalesce(
                    timestamptz 'epoch' + pay_by * interval '1 microsecond',
                    now() + (SELECT make_interval(secs => pay_within_seconds) FROM seckill.sales WHERE id = $1)
                ) AS until
                FROM jsonb_to_recordset($2) AS asked
                    (place integer, sale bigint, id uuid, reference text, restock boolean, pay_by bigint)
                ORDER BY id, until DESC, place",
            set: $($rest)*
        )
    };
}

const PAY: &str = counted!(
    set: "status = 'paid', payment_reference = reference",
    only_if: "status::text = 'unpaid' AND pay_by > clock_timestamp()",
    counters: "unpaid = unpaid - units, paid = paid + units"
);

const CANCEL: &str = counted!(
    set: "status = 'cancelled'",
    only_if: "status::text = 'unpaid'",
    counters: "unpaid = unpaid - units"
);

const REFUND: &str = counted!(
    set: "status = 'refunded', refund_reference = reference",
    only_if: "status = 'paid'",
    counters: "paid = paid - units, stock = stock - written_off"
);

/// The order stays unpaid, so nothing is counted.
const EXTEND: &str = counted!(
    set: "pay_by = until",
    only_if: "status::text = 'unpaid' AND pay_by > clock_timestamp() AND pay_by < until",
    counters: "unpaid = unpaid"
);

/// `sale + 0` keeps the search on the index of deadlines.
const EXPIRE: &str = counted!(
    steps: "
        SELECT 0 AS place, sale, id, true AS restock FROM seckill.orders
        WHERE status = 'unpaid' AND pay_by <= now() AND sale + 0 = $1
        ORDER BY pay_by LIMIT 1000 FOR UPDATE SKIP LOCKED",
    set: "status = 'expired'",
    only_if: "status::text = 'unpaid'",
    counters: "unpaid = unpaid - units"
);

impl Connection {
    /// Takes one or more steps of one kind, and says of each whether its order took it. Of two
    /// steps for one order, only the first or the one with the later deadline is tried.
    pub async fn take_steps(
        &mut self,
        sale: SaleId,
        steps: &[(OrderId, Step)],
    ) -> Result<Vec<bool>> {
        let sql = match steps[0].1 {
            Step::Pay { .. } => PAY,
            Step::Cancel => CANCEL,
            Step::Refund { .. } => REFUND,
            Step::Extend { .. } => EXTEND,
        };
        let asked = steps.iter().enumerate().map(|(place, (id, step))| Asked {
            place,
            sale,
            id: *id,
            step,
        });
        let asked: Vec<_> = asked.collect();
        let mut taken = vec![false; steps.len()];
        for (place,) in self.all::<(i32,)>(query_as(sql).bind(sale).bind(Json(asked))).await? {
            taken[place as usize] = true;
        }
        Ok(taken)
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
