use chrono::TimeDelta;
use domain::{BuyerKey, DateTime, SaleId, Slug, Terms};
use sqlx::query_as;

use crate::{Connection, Cursor, Error, Result, Transaction};

/// A sale's terms, counters and cursor at one instant.
#[derive(Debug, sqlx::FromRow)]
pub struct SaleTotals {
    pub id: SaleId,
    pub slug: Slug,
    pub buyer_key: BuyerKey,
    #[sqlx(flatten)]
    pub terms: Terms,
    /// Units in orders of that status, by variant.
    pub unpaid: Vec<i64>,
    pub paid: Vec<i64>,
    pub waiting: Vec<i64>,
    /// Orders that have ever entered the draw or joined a line.
    pub joined: i64,
    #[sqlx(flatten)]
    pub cursor: Cursor,
    pub last_change: i64,
    /// The last change that the ledger is known to have had. Those before it are pruned.
    pub delivered: i64,
    /// The link of the change that the caller asked about.
    pub change_link: i64,
    pub archived: bool,
    /// Postgres's clock, which ends the time to pay.
    pub now: DateTime,
    pay_within_seconds: i64,
}

impl SaleTotals {
    pub fn time_to_pay(&self) -> TimeDelta {
        TimeDelta::seconds(self.pay_within_seconds)
    }

    /// The deadline of an order written now.
    pub fn pay_by(&self) -> DateTime {
        self.now + self.time_to_pay()
    }

    /// Units in unpaid and paid orders, by variant.
    pub fn held(&self) -> Vec<i64> {
        self.unpaid.iter().zip(&self.paid).map(|(unpaid, paid)| unpaid + paid).collect()
    }

    /// Units that no order holds, by variant.
    pub fn free(&self) -> Vec<i64> {
        self.terms.variants.iter().zip(self.held()).map(|(one, held)| one.stock - held).collect()
    }

    pub fn has_waiting_orders(&self) -> bool {
        self.waiting.iter().any(|units| *units > 0)
    }
}

impl Connection {
    /// Each sale comes with the number of a change to look up, or `None` for its last.
    pub async fn totals_of(&mut self, sales: &[(SaleId, Option<i64>)]) -> Result<Vec<SaleTotals>> {
        let sql = "
            SELECT t.*, coalesce((
                SELECT link FROM seckill.changes WHERE sale = t.id AND number = coalesce(change, last_change)
            ), 0) AS change_link
            FROM unnest($1::bigint[], $2::bigint[]) AS asked (sale, change),
            LATERAL (SELECT * FROM seckill.sale_totals WHERE id = asked.sale OFFSET 0) t";
        let (sales, changes): (Vec<_>, Vec<_>) = sales.iter().copied().unzip();
        self.all(query_as(sql).bind(sales).bind(changes)).await
    }

    pub async fn totals(&mut self, sale: SaleId, change: Option<i64>) -> Result<SaleTotals> {
        self.totals_of(&[(sale, change)]).await?.pop().ok_or(Error::NoSuchSale)
    }

    /// The sales that have a ledger, a page at a time: those that are open or about to, or the rest.
    pub async fn live_sales_after(
        &mut self,
        sale: SaleId,
        open: bool,
        limit: i64,
    ) -> Result<Vec<SaleId>> {
        let sql = "
            SELECT id FROM seckill.sales WHERE id > $1 AND NOT archived
                AND (NOT closed AND NOT paused AND opens_at < now() + interval '5 minutes') = $2
            ORDER BY id LIMIT $3";
        self.column(query_as(sql).bind(sale).bind(open).bind(limit)).await
    }
}

impl Transaction {
    /// Until the transaction ends, nothing about the sale or its orders can commit. The totals are
    /// read once the lock is ours, so they include whatever was still committing.
    pub async fn lock_totals(&mut self, sale: SaleId, change: Option<i64>) -> Result<SaleTotals> {
        let sql = "SELECT FROM seckill.sales WHERE id = $1 FOR NO KEY UPDATE";
        self.execute(sqlx::query(sql).bind(sale)).await?;
        self.totals(sale, change).await
    }
}
