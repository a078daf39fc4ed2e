use domain::{DateTime, Error, Result, SaleId, Terms};
use foldhash::HashMap;
use serde::Serialize;
use sqlx::types::Json;
use sqlx::{query, query_as};

use crate::Connection;

/// The last stream entry that Postgres has.
#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct Cursor {
    pub sale: SaleId,
    pub epoch: i64,
    pub entry: String,
    pub link: i64,
    /// Orders written in this epoch, and their units.
    pub written: i64,
    pub units: i64,
    /// Why the sale waits for its operator.
    pub stopped: Option<String>,
    /// The operator asked for a rebuild that takes in all that the ledger remembers.
    pub recovering: bool,
}

/// A sale's terms and counters at one instant.
#[derive(Debug, sqlx::FromRow)]
pub struct SaleTotals {
    pub id: SaleId,
    #[sqlx(flatten)]
    pub terms: Terms,
    pub slug: String,
    pub unpaid: i64,
    pub paid: i64,
    /// The last change that the ledger is known to have had.
    pub delivered: i64,
    pub archived: bool,
    /// The deadline of an order written now.
    pub pay_by: DateTime,
}

impl Connection {
    pub async fn cursor(&mut self, sale: SaleId) -> Result<Cursor> {
        self.of_sale(query_as("SELECT * FROM seckill.cursors WHERE sale = $1").bind(sale)).await
    }

    /// Leaves out those that another writer has.
    pub async fn try_lock_cursors(&mut self, sales: &[SaleId]) -> Result<Vec<Cursor>> {
        let sql = "SELECT * FROM seckill.cursors WHERE sale = ANY ($1) FOR UPDATE SKIP LOCKED";
        self.all(query_as(sql).bind(sales)).await
    }

    pub async fn try_lock_cursor(&mut self, sale: SaleId) -> Result<Option<Cursor>> {
        Ok(self.try_lock_cursors(&[sale]).await?.pop())
    }

    /// The cursors of sales that have a ledger, a page at a time.
    pub async fn cursors_after(&mut self, sale: SaleId, limit: i64) -> Result<Vec<Cursor>> {
        let sql = "
            SELECT c.* FROM seckill.cursors c JOIN seckill.sales s ON s.id = c.sale
            WHERE c.sale > $1 AND s.id > $1 AND NOT archived ORDER BY c.sale LIMIT $2";
        self.all(query_as(sql).bind(sale).bind(limit)).await
    }

    pub async fn standings(&mut self, sales: &[SaleId]) -> Result<HashMap<SaleId, SaleTotals>> {
        let sql = "
            SELECT id, slug, stock, per_buyer_limit, price_minor, currency, opens_at, closes_at, paused,
                closed, archived, unpaid, paid, paid >= stock AS all_paid, last_change, delivered,
                clock_timestamp() + make_interval(secs => pay_within_seconds) AS pay_by
            FROM seckill.sales WHERE id = ANY ($1)";
        let standings: Vec<SaleTotals> = self.all(query_as(sql).bind(sales)).await?;
        Ok(standings.into_iter().map(|standing| (standing.id, standing)).collect())
    }

    pub async fn standing(&mut self, sale: SaleId) -> Result<SaleTotals> {
        self.standings(&[sale]).await?.remove(&sale).ok_or_else(Error::no_such_sale)
    }

    /// Saves each cursor, and counts the units of the orders that it passed. `never_oversold`
    /// checks the stock once more here.
    pub async fn advance(&mut self, moved: &[(&Cursor, i64)]) -> Result<()> {
        let sql = "
            WITH counted AS (
                UPDATE seckill.sales SET unpaid = unpaid + $2[array_position($1, id)] WHERE id = ANY ($1))
            UPDATE seckill.cursors c
            SET (epoch, entry, link, written, units, stopped, recovering) = (
                SELECT epoch, entry, link, written, units, stopped, recovering
                FROM jsonb_populate_record(c, $3 -> array_position($1, c.sale) - 1))
            WHERE sale = ANY ($1)";
        let (cursors, units): (Vec<&Cursor>, Vec<i64>) = moved.iter().copied().unzip();
        let sales: Vec<_> = cursors.iter().map(|cursor| cursor.sale).collect();
        self.execute(query(sql).bind(sales).bind(units).bind(Json(cursors))).await.map(drop)
    }

    /// Asks the writers for a rebuild. A sale that they had stopped comes back paused.
    pub async fn ask_for_recovery(&mut self, sale: SaleId) -> Result<()> {
        let sql = "
            WITH was AS (SELECT stopped FROM seckill.cursors WHERE sale = $1 FOR UPDATE),
            asked AS (UPDATE seckill.cursors SET stopped = NULL, recovering = true FROM was WHERE sale = $1)
            UPDATE seckill.sales SET paused = paused OR was.stopped IS NOT NULL, last_change = last_change + 1
            FROM was WHERE id = $1";
        self.execute(query(sql).bind(sale)).await.map(drop)
    }
}
