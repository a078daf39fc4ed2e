//! Postgres numbers each commit that a ledger must follow, under the sale's row lock. The ledger
//! remembers the last number that it applied, so each change reaches it once.

use domain::{OrderId, SaleId};
use sqlx::{query, query_as};

use crate::{Connection, OrderRow, Result, Transaction};

/// Keeps one call to the ledger within a few milliseconds. No single change has more.
const ORDERS_PER_RUN: i64 = 1_000;

/// The next run of changes for a ledger.
#[derive(sqlx::FromRow)]
pub struct PendingChanges {
    /// The last change in the run.
    pub number: i64,
    pub link: i64,
    ids: Vec<OrderId>,
    /// The orders that they touched, as those are now.
    #[sqlx(skip)]
    pub orders: Vec<OrderRow>,
}

impl Connection {
    pub async fn changes_after(
        &mut self,
        sale: SaleId,
        applied: i64,
    ) -> Result<Option<PendingChanges>> {
        let sql = "
            WITH run AS (
                SELECT * FROM (
                    SELECT *, sum(cardinality(orders)) OVER (ORDER BY number) AS orders_so_far
                    FROM seckill.changes WHERE sale = $1 AND number > $2 ORDER BY number LIMIT $3) next
                WHERE orders_so_far <= $3)
            SELECT number, link, ARRAY(SELECT DISTINCT unnest(orders) FROM run) AS ids
            FROM run ORDER BY number DESC LIMIT 1";
        let changes = query_as(sql).bind(sale).bind(applied).bind(ORDERS_PER_RUN);
        let Some(run): Option<PendingChanges> = self.optional(changes).await? else {
            return Ok(None);
        };
        let orders = self.order_rows_in(sale, run.ids.iter().map(|id| *id..=*id)).await?;
        Ok(Some(PendingChanges { orders, ..run }))
    }

    /// Adds a change that changes nothing, unless one has followed `last_change` by the time the
    /// sale's row is free. Delivering it ends whatever the ledger had prepared for.
    pub async fn add_empty_change(&mut self, sale: SaleId, last_change: i64) -> Result<()> {
        let sql = "UPDATE seckill.sales SET last_change = $2::bigint + 1 WHERE id = $1 AND last_change = $2";
        self.execute(query(sql).bind(sale).bind(last_change)).await.map(drop)
    }

    /// A page of the closed ones, or of the others. Stopped sales are left out.
    pub async fn sales_with_undelivered_changes(
        &mut self,
        after: SaleId,
        closed: bool,
        limit: i64,
    ) -> Result<Vec<SaleId>> {
        let sql = "
            SELECT id FROM seckill.sales
            WHERE delivered < last_change AND NOT archived AND id > $1 AND closed = $2
                AND (SELECT stopped IS NULL FROM seckill.stream_cursors WHERE sale = id)
            ORDER BY id LIMIT $3";
        self.column(query_as(sql).bind(after).bind(closed).bind(limit)).await
    }
}

impl Transaction {
    /// The sale must be locked. This also brings its stock in line with its variants'.
    pub async fn add_change(&mut self, sale: SaleId, orders: &[OrderId]) -> Result<()> {
        let sql = "
            WITH added AS (
                INSERT INTO seckill.changes (sale, number, orders)
                SELECT id, last_change + 1, $2 FROM seckill.sales WHERE id = $1 RETURNING number)
            UPDATE seckill.sales SET last_change = number,
                stock = (SELECT sum(stock) FROM seckill.variants WHERE sale = $1)
            FROM added WHERE id = $1";
        self.execute(query(sql).bind(sale).bind(orders)).await.map(drop)
    }

    /// The sale's cursor must be locked, so that no writer compares a ledger with this meanwhile.
    pub async fn mark_delivered(&mut self, sale: SaleId, applied: i64) -> Result<()> {
        let sql = "
            WITH pruned AS (DELETE FROM seckill.changes WHERE sale = $1 AND number < $2)
            UPDATE seckill.sales SET delivered = $2 WHERE id = $1";
        self.execute(query(sql).bind(sale).bind(applied)).await.map(drop)
    }
}
