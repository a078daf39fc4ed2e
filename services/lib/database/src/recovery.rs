use domain::{SaleId, Terms};
use serde::{Deserialize, Serialize};
use sqlx::{query, query_as};
use utoipa::ToSchema;

use crate::{Connection, Result, Transaction};

#[derive(Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct Recovery {
    /// A writer has yet to finish it.
    pub running: bool,
    /// Why the sale is stopped, if it is.
    pub stopped: Option<String>,
    /// What the last recovery leaves to a person.
    pub notes: Vec<String>,
}

impl Connection {
    pub async fn ask_for_recovery(&mut self, sale: SaleId, reject_conflicts: bool) -> Result<()> {
        let sql = "
            UPDATE seckill.stream_cursors
            SET recovering = true, reject_conflicts = $2, recovery_notes = '{}' WHERE sale = $1";
        self.execute(query(sql).bind(sale).bind(reject_conflicts)).await.map(drop)
    }

    pub async fn recovery(&mut self, sale: SaleId) -> Result<Recovery> {
        let sql = "
            SELECT recovering AS running, stopped, recovery_notes AS notes
            FROM seckill.stream_cursors WHERE sale = $1";
        self.of_sale(query_as(sql).bind(sale)).await
    }

    pub async fn sales_to_recover(&mut self) -> Result<Vec<SaleId>> {
        let sql = "
            SELECT sale FROM seckill.stream_cursors
            WHERE recovering AND NOT (SELECT archived FROM seckill.sales WHERE id = sale) LIMIT 100";
        self.column(query_as(sql)).await
    }

    /// Their slugs.
    pub async fn stopped_sales(&mut self) -> Result<Vec<String>> {
        let sql = "
            SELECT (SELECT slug FROM seckill.sales WHERE id = sale)
            FROM seckill.stream_cursors WHERE stopped IS NOT NULL";
        self.column(query_as(sql)).await
    }

    pub async fn stop_sale(&mut self, sale: SaleId, reason: &str) -> Result<()> {
        let sql =
            "UPDATE seckill.stream_cursors SET stopped = $2, recovering = false WHERE sale = $1";
        self.execute(query(sql).bind(sale).bind(reason)).await.map(drop)
    }
}

impl Transaction {
    pub async fn save_recovery_notes(&mut self, sale: SaleId, notes: &[String]) -> Result<()> {
        let sql = "UPDATE seckill.stream_cursors SET recovery_notes = $2 WHERE sale = $1";
        self.execute(query(sql).bind(sale).bind(notes)).await.map(drop)
    }

    /// Takes the terms that a ledger remembers. Stock never falls below what orders hold.
    pub async fn restore_terms(&mut self, sale: SaleId, terms: &Terms) -> Result<()> {
        let sql = "
            INSERT INTO seckill.variants AS v (sale, position, id, label, stock, initial_stock)
            SELECT $1, n - 1, id, id, stock, stock
            FROM unnest($2::text[], $3::bigint[]) WITH ORDINALITY AS remembered (id, stock, n)
            ON CONFLICT (sale, position) DO UPDATE SET stock = greatest(excluded.stock, v.unpaid + v.paid)";
        let (ids, stocks): (Vec<_>, Vec<_>) =
            terms.variants.iter().map(|variant| (variant.id.as_deref(), variant.stock)).unzip();
        self.execute(query(sql).bind(sale).bind(ids).bind(stocks)).await?;

        let sql = "
            UPDATE seckill.sales SET price_minor = $2, currency = $3, per_buyer_limit = $4,
                opens_at = $5, closes_at = $6, closed = closed OR $7, version = version + 1,
                draw_at = $8, waiting_list = $9, max_entries = $10, max_lapses = $11,
                stock = (SELECT sum(stock) FROM seckill.variants WHERE sale = $1)
            WHERE id = $1";
        let update = query(sql).bind(sale).bind(terms.price.minor).bind(&terms.price.currency);
        let update = update.bind(terms.per_buyer_limit).bind(terms.opens_at).bind(terms.closes_at);
        let update = update.bind(terms.closed).bind(terms.draw_at).bind(terms.waiting_list);
        self.execute(update.bind(terms.max_entries).bind(terms.max_lapses)).await.map(drop)
    }

    /// Gives every unpaid order the whole time to pay again, and returns how many there are.
    pub async fn restart_time_to_pay(&mut self, sale: SaleId) -> Result<u64> {
        let sql = "
            UPDATE seckill.orders SET pay_by = greatest(pay_by, clock_timestamp() + (
                SELECT make_interval(secs => pay_within_seconds) FROM seckill.sales WHERE id = $1))
            WHERE sale = $1 AND status::text = 'unpaid'";
        self.execute(query(sql).bind(sale)).await
    }
}
