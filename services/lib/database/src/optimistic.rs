//! A writer's whole step as one statement, which checks what the writer assumed.

use domain::{DateTime, Placed};
use sqlx::query_as;

use crate::connection::array;
use crate::{Connection, Cursor, Result, SaleTotals, UnitChanges};

impl Connection {
    /// Commits unpaid orders, their units and the cursor, and returns their `pay_by`. It writes
    /// nothing if the sale is locked or has moved on from `assumed`, or if a buyer already has a row.
    pub async fn write_if_unchanged(
        &mut self,
        assumed: &SaleTotals,
        orders: &[Placed],
        cursor: &Cursor,
        units: &UnitChanges,
    ) -> Result<Option<DateTime>> {
        let sql = "
            WITH locked AS (
                SELECT sale FROM seckill.stream_cursors
                WHERE sale = $1 AND epoch = $2 AND link = $3 AND stopped IS NULL AND NOT recovering
                    AND rebuilding_until IS NULL FOR UPDATE SKIP LOCKED),
            unchanged AS (
                SELECT id, clock_timestamp() + pay_within_seconds * interval '1 second' AS pay_by
                FROM seckill.sales WHERE id = (SELECT sale FROM locked) AND last_change = $4 AND NOT EXISTS (
                    SELECT FROM (SELECT unnest($5::uuid[]) AS first, unnest($6::uuid[]) AS last) range,
                    LATERAL (SELECT FROM seckill.orders WHERE sale = $1 AND id BETWEEN first AND last OFFSET 0) found)
                FOR NO KEY UPDATE SKIP LOCKED),
            advanced AS (
                UPDATE seckill.stream_cursors SET (entry, link, written, units) = ($7, $8, $9, $10)
                WHERE sale = (SELECT id FROM unchanged)),
            counted AS (
                UPDATE seckill.variants SET unpaid = unpaid + ($12::bigint[])[array_position($11::smallint[], position)]
                WHERE sale = (SELECT id FROM unchanged) AND position = ANY ($11)),
            inserted AS (
                INSERT INTO seckill.orders (sale, pay_by, id, placed_at, quantity, variant, buyer)
                SELECT id, pay_by, unnest($13::uuid[]), unnest($14::timestamptz[]), unnest($15::integer[]),
                    unnest($16::smallint[]), unnest($17::text[])
                FROM unchanged)
            SELECT pay_by FROM unchanged";
        let units: Vec<_> = units.0.values().collect();
        let write = query_as(sql)
            .bind(assumed.id)
            .bind(assumed.cursor.epoch)
            .bind(assumed.cursor.link)
            .bind(assumed.last_change)
            .bind(array(orders, |placed| *placed.order.id.buyers_range().start()))
            .bind(array(orders, |placed| *placed.order.id.buyers_range().end()))
            .bind(&cursor.entry)
            .bind(cursor.link)
            .bind(cursor.written)
            .bind(cursor.units)
            .bind(array(&units, |more| more.variant))
            .bind(array(&units, |more| more.unpaid))
            .bind(array(orders, |placed| placed.order.id))
            .bind(array(orders, |placed| placed.order.placed_at))
            .bind(array(orders, |placed| placed.order.quantity))
            .bind(array(orders, |placed| placed.order.variant))
            .bind(array(orders, |placed| placed.buyer.as_str()));
        self.extend_timeout_for(orders.len());
        Ok(self.column(write).await?.pop())
    }
}
