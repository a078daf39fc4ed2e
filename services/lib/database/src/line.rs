//! The orders that wait for their turn. Each change needs the sale's lock.

use domain::{
    DateTime, InLine, LineProgress, Order, OrderId, SaleId, Status, Turn, VariantPosition,
};
use sqlx::types::Json;
use sqlx::{query, query_as};

use crate::connection::array;
use crate::{Connection, OrderRow, Result, SaleTotals, Transaction, copy};

impl Transaction {
    /// Counts the waiting ones among new rows, and returns a turn for each that is no entry.
    pub(crate) async fn take_turns(
        &mut self,
        totals: &SaleTotals,
        rows: &[OrderRow],
        draw_at: Option<DateTime>,
    ) -> Result<Vec<Option<Turn>>> {
        let needs_turn =
            |row: &OrderRow| row.order.status == Status::Waiting && !row.order.is_entry(draw_at);
        let waiting: Vec<_> =
            rows.iter().filter(|row| row.order.status == Status::Waiting).collect();
        let mut next_turns = vec![0; totals.terms.variants.len()];
        if !waiting.is_empty() {
            let sql = "
                UPDATE seckill.variants v SET joined = joined + orders, next_turn = next_turn + turns
                FROM (SELECT variant, count(*) AS orders, count(*) FILTER (WHERE needs_turn)::integer AS turns
                      FROM unnest($2::smallint[], $3::boolean[]) AS new (variant, needs_turn) GROUP BY variant) counted
                WHERE v.sale = $1 AND position = variant RETURNING position, next_turn - turns";
            let update =
                query_as(sql).bind(totals.id).bind(array(&waiting, |row| row.order.variant));
            let firsts: Vec<(VariantPosition, Turn)> =
                self.all(update.bind(array(&waiting, |row| needs_turn(row)))).await?;
            firsts.into_iter().for_each(|(variant, turn)| next_turns[variant as usize] = turn);
        }
        let take = |row: &OrderRow| {
            let next =
                next_turns.get_mut(row.order.variant as usize).filter(|_| needs_turn(row))?;
            Some(std::mem::replace(next, *next + 1))
        };
        Ok(rows.iter().map(take).collect())
    }

    pub async fn add_to_line(&mut self, sale: SaleId, orders: &[InLine]) -> Result<()> {
        for orders in orders.chunks(copy::ROWS_PER_STATEMENT) {
            let mut rows = copy::Rows::with_capacity(orders.len());
            for InLine { variant, quantity, turn, id } in orders {
                rows.add(&[
                    &sale.0.to_be_bytes(),
                    &variant.to_be_bytes(),
                    &quantity.to_be_bytes(),
                    &turn.to_be_bytes(),
                    id.0.as_bytes(),
                ]);
            }
            let sql = "COPY seckill.line (sale, variant, quantity, turn, id) FROM STDIN BINARY";
            self.copy(sql, rows).await?;
        }
        Ok(())
    }

    /// For each variant and each quantity that is waited for, the first orders: as many as the
    /// free units could serve, `most` at most, and one more. Each is one short walk of the index.
    pub async fn front_of_lines(&mut self, sale: SaleId, most: usize) -> Result<Vec<InLine>> {
        let sql = "
            WITH RECURSIVE wanted (variant, free, served_turns, quantity) AS (
                SELECT position, stock - unpaid - paid, line_progress -> 'served_turns',
                    (SELECT max(quantity) FROM seckill.line WHERE sale = $1 AND variant = position)
                FROM seckill.variants WHERE sale = $1 AND waiting > 0
                UNION ALL
                SELECT variant, free, served_turns, (
                    SELECT max(quantity) FROM seckill.line
                    WHERE sale = $1 AND variant = wanted.variant AND quantity < wanted.quantity)
                FROM wanted WHERE quantity IS NOT NULL)
            SELECT front.* FROM wanted, LATERAL (
                SELECT variant, quantity, turn, id FROM seckill.line
                WHERE sale = $1 AND variant = wanted.variant AND quantity = wanted.quantity
                    AND turn > coalesce((served_turns ->> wanted.quantity::text)::integer, -2147483647)
                ORDER BY turn LIMIT least(free / wanted.quantity, $2) + 1) front";
        self.all(query_as(sql).bind(sale).bind(most as i64)).await
    }

    pub async fn save_line_progress(
        &mut self,
        sale: SaleId,
        lines: &[(VariantPosition, LineProgress)],
    ) -> Result<()> {
        let sql = "
            UPDATE seckill.variants SET line_progress = ($3::jsonb[])[array_position($2::smallint[], position)]
            WHERE sale = $1 AND position = ANY ($2)";
        let update = query(sql).bind(sale).bind(array(lines, |(variant, _)| *variant));
        self.execute(update.bind(array(lines, |(_, progress)| Json(progress)))).await.map(drop)
    }

    pub(crate) async fn remove_from_line(&mut self, sale: SaleId, orders: &[&Order]) -> Result<()> {
        let sql = "
            DELETE FROM seckill.line WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM seckill.line
                        WHERE sale = $1 AND variant = gone.variant AND quantity = gone.quantity AND turn = gone.turn)
                FROM unnest($2::smallint[], $3::integer[], $4::integer[]) AS gone (variant, quantity, turn)))";
        let delete = query(sql)
            .bind(sale)
            .bind(array(orders, |order| order.variant_position))
            .bind(array(orders, |order| order.quantity))
            .bind(array(orders, |order| order.turn));
        self.execute(delete).await.map(drop)
    }

    /// Takes any `most` waiting orders out of a closed sale's lines.
    pub async fn take_from_lines(&mut self, sale: SaleId, most: usize) -> Result<Vec<OrderId>> {
        // The entries of a draw that never took place are in no line yet.
        let sql = "
            INSERT INTO seckill.line (sale, variant, quantity, turn, id)
            SELECT sale, variant, quantity, -row_number() OVER (), id FROM seckill.orders
            WHERE sale = $1 AND status = 'waiting' AND NOT EXISTS (SELECT FROM seckill.line WHERE sale = $1)";
        self.execute(query(sql).bind(sale)).await?;
        let sql = "
            DELETE FROM seckill.line WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM seckill.line WHERE sale = $1 ORDER BY variant, quantity, turn LIMIT $2))
            RETURNING id";
        self.column(query_as(sql).bind(sale).bind(most as i64)).await
    }
}

impl Connection {
    /// Those in which a waiting order can be served, or else the closed ones in which any waits.
    pub async fn sales_with_lines_to_move(&mut self, closed: bool) -> Result<Vec<SaleId>> {
        let sql = "
            SELECT id FROM (
                SELECT id FROM seckill.sales_to_serve WHERE NOT $1
                UNION SELECT sale FROM seckill.variants WHERE waiting > 0 AND $1) with_lines
            WHERE (SELECT closed = $1 FROM seckill.sales s WHERE s.id = with_lines.id)
                AND (SELECT stopped IS NULL FROM seckill.stream_cursors WHERE sale = id)";
        self.column(query_as(sql).bind(closed)).await
    }
}
