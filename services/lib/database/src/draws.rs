//! A draw's seed, and its sealed list of entries.

use domain::{OrderId, SaleId, Ticket, Turn, VariantPosition};
use sqlx::{query, query_as};

use crate::{Connection, Result, Transaction, copy};

#[derive(sqlx::FromRow)]
pub struct DrawEntry {
    pub ticket: Ticket,
    pub id: OrderId,
    pub quantity: i32,
    pub variant: VariantPosition,
    /// False only for one that was served in a draw which a restore of Postgres has lost.
    pub is_waiting: bool,
    #[sqlx(skip)]
    pub place: i32,
    #[sqlx(skip)]
    pub turn: Turn,
}

/// What the public file has of an entry.
#[derive(sqlx::FromRow)]
pub struct PublishedEntry {
    pub ticket: Ticket,
    pub quantity: i32,
    pub variant: VariantPosition,
}

impl Connection {
    /// By Postgres's clock. The ledger's has the last word.
    pub async fn sales_to_draw(&mut self) -> Result<Vec<SaleId>> {
        let sql = "
            SELECT id FROM seckill.sales WHERE draw_at <= now() AND NOT drawn AND NOT closed
                AND (SELECT stopped IS NULL FROM seckill.stream_cursors WHERE sale = id)
            ORDER BY draw_at";
        self.column(query_as(sql)).await
    }

    pub async fn published_entries_after(
        &mut self,
        sale: SaleId,
        after: Ticket,
        limit: i64,
    ) -> Result<Vec<PublishedEntry>> {
        let sql = "
            SELECT ticket, quantity, variant FROM seckill.draw_entries
            WHERE sale = $1 AND ticket > $2 ORDER BY ticket LIMIT $3";
        self.all(query_as(sql).bind(sale).bind(after).bind(limit)).await
    }
}

impl Transaction {
    pub async fn secret_seed(&mut self, sale: SaleId) -> Result<String> {
        let sql = "SELECT seed FROM seckill.draws WHERE sale = $1";
        Ok(self.of_sale::<(String,)>(query_as(sql).bind(sale)).await?.0)
    }

    /// The entries whose buyers have not left, in any order.
    pub async fn entries_to_draw(&mut self, sale: SaleId) -> Result<Vec<DrawEntry>> {
        // Without an index scan, each page of the table is read once, not once for each of its rows.
        self.execute(query("SET LOCAL enable_indexscan = off")).await?;
        let sql = "
            SELECT ticket, id, quantity, variant, status = 'waiting' AS is_waiting FROM seckill.orders
            WHERE sale = $1 AND ticket IS NOT NULL AND status NOT IN ('cancelled', 'rejected')";
        let entries = self.all(query_as(sql).bind(sale)).await?;
        self.execute(query("SET LOCAL enable_indexscan = on")).await?;
        Ok(entries)
    }

    /// `entries` are sorted by ticket. From the commit on, the seed is public.
    pub async fn seal_draw(
        &mut self,
        sale: SaleId,
        entries: &[DrawEntry],
        entries_hash: &str,
    ) -> Result<()> {
        for entries in entries.chunks(copy::ROWS_PER_STATEMENT) {
            let mut rows = copy::Rows::with_capacity(entries.len());
            for DrawEntry { ticket, id, quantity, variant, place, turn, .. } in entries {
                rows.add(&[
                    &sale.0.to_be_bytes(),
                    ticket.0.as_bytes(),
                    id.0.as_bytes(),
                    &quantity.to_be_bytes(),
                    &variant.to_be_bytes(),
                    &place.to_be_bytes(),
                    &turn.to_be_bytes(),
                ]);
            }
            let sql = "COPY seckill.draw_entries (sale, ticket, id, quantity, variant, place, turn) FROM STDIN BINARY";
            self.copy(sql, rows).await?;
        }
        let sql = "
            WITH sealed AS (UPDATE seckill.draws SET entries = $2, entries_hash = $3 WHERE sale = $1)
            UPDATE seckill.sales SET drawn = true WHERE id = $1";
        self.execute(query(sql).bind(sale).bind(entries.len() as i64).bind(entries_hash))
            .await
            .map(drop)
    }
}
