use std::time::Duration;

use domain::{NewSale, Result, Sale, SaleId};
use sqlx::types::Json;
use sqlx::{query, query_as};

use crate::Connection;

impl Connection {
    pub async fn insert_sales(&mut self, sales: &[NewSale]) -> Result<Vec<Sale>> {
        let sql = "
            INSERT INTO seckill.sales (id, slug, title, description, image_url, price_minor,
                list_price_minor, currency, stock, initial_stock, per_buyer_limit, opens_at,
                closes_at, pay_within_seconds)
            SELECT ids.id, slug, title, description, image_url, price_minor,
                list_price_minor, currency, stock, stock, per_buyer_limit,
                coalesce(opens_at, date_trunc('second', now())), closes_at, pay_within_seconds
            FROM jsonb_populate_recordset(NULL::seckill.sales, $1) WITH ORDINALITY
            JOIN unnest($2::bigint[]) WITH ORDINALITY AS ids (id, ordinality) USING (ordinality)
            RETURNING *";
        let ids: Vec<i64> = sales.iter().map(|_| SaleId::random().0).collect();
        self.all(query_as(sql).bind(Json(sales)).bind(ids)).await
    }

    pub async fn sale(&mut self, slug: &str) -> Result<Option<Sale>> {
        self.optional(query_as("SELECT * FROM seckill.sales WHERE slug = $1").bind(slug)).await
    }

    /// Until the transaction ends, nothing about the sale or its orders can commit.
    pub async fn lock_sale(&mut self, sale: SaleId) -> Result<Sale> {
        let sql = "SELECT * FROM seckill.sales WHERE id = $1 FOR NO KEY UPDATE";
        self.of_sale(query_as(sql).bind(sale)).await
    }

    pub async fn sales_after(&mut self, slug: &str, limit: i64) -> Result<Vec<Sale>> {
        let sql = "SELECT * FROM seckill.sales WHERE slug > $1 ORDER BY slug LIMIT $2";
        self.all(query_as(sql).bind(slug).bind(limit)).await
    }

    /// The sales with these slugs, each with the stock that it was created with.
    pub async fn sales_as_created(&mut self, slugs: &[&str]) -> Result<Vec<Sale>> {
        let sql = "
            SELECT id, slug, title, description, image_url, price_minor, list_price_minor, currency,
                coalesce(initial_stock, stock) AS stock, per_buyer_limit, opens_at, closes_at,
                pay_within_seconds, paused, closed, archived, version
            FROM seckill.sales WHERE slug = ANY ($1)";
        self.all(query_as(sql).bind(slugs)).await
    }

    /// For the front page: the sales that have not ended, nearest to their opening first.
    pub async fn current_sales(&mut self, limit: i64) -> Result<Vec<Sale>> {
        let sql = "
            SELECT * FROM (SELECT * FROM seckill.sales WHERE NOT closed
                           ORDER BY abs(extract(epoch FROM opens_at - now())), slug LIMIT $1) nearest
            ORDER BY opens_at, slug";
        self.all(query_as(sql).bind(limit)).await
    }

    pub async fn edit_sale(&mut self, sale: SaleId, edited: &NewSale) -> Result<Sale> {
        let sql = "
            UPDATE seckill.sales s SET title = e.title, description = e.description,
                image_url = e.image_url, price_minor = e.price_minor,
                list_price_minor = e.list_price_minor, currency = e.currency,
                per_buyer_limit = e.per_buyer_limit, opens_at = e.opens_at, closes_at = e.closes_at,
                pay_within_seconds = e.pay_within_seconds
            FROM jsonb_populate_record(NULL::seckill.sales, $2) e WHERE s.id = $1 RETURNING s.*";
        self.of_sale(query_as(sql).bind(sale).bind(Json(edited))).await
    }

    pub async fn set_paused(&mut self, sale: SaleId, paused: bool) -> Result<Sale> {
        let sql = "UPDATE seckill.sales SET paused = $2 WHERE id = $1 RETURNING *";
        self.of_sale(query_as(sql).bind(sale).bind(paused)).await
    }

    pub async fn close_sale(&mut self, sale: SaleId) -> Result<Sale> {
        let sql = "UPDATE seckill.sales SET closed = true WHERE id = $1 RETURNING *";
        self.of_sale(query_as(sql).bind(sale)).await
    }

    /// The units of the restock that used this key.
    pub async fn restocked(&mut self, sale: SaleId, key: &str) -> Result<Option<i64>> {
        let sql = "SELECT units FROM seckill.restocks WHERE sale = $1 AND key = $2";
        Ok(self.optional(query_as(sql).bind(sale).bind(key)).await?.map(|(units,)| units))
    }

    pub async fn restock(&mut self, sale: SaleId, key: &str, units: i64) -> Result<Sale> {
        let sql = "
            WITH noted AS (INSERT INTO seckill.restocks VALUES ($1, $2, $3))
            UPDATE seckill.sales SET stock = stock + $3 WHERE id = $1 RETURNING *";
        self.of_sale(query_as(sql).bind(sale).bind(key).bind(units)).await
    }

    pub async fn close_ended_sales(&mut self) -> Result<u64> {
        let sql = "
            UPDATE seckill.sales SET closed = true WHERE id IN (
                SELECT id FROM seckill.sales WHERE NOT closed AND closes_at <= now()
                LIMIT 1000 FOR NO KEY UPDATE SKIP LOCKED)";
        self.execute(query(sql)).await
    }

    /// Closed sales with nothing left to pay, whose ledgers are still in Redis.
    pub async fn settled_sales(&mut self, closed_for: Duration) -> Result<Vec<SaleId>> {
        let sql = "
            SELECT id FROM seckill.sales WHERE closed AND NOT unlinked AND unpaid = 0
                AND closed_at <= now() - make_interval(secs => $1) ORDER BY random() LIMIT 200";
        let rows = self.all(query_as(sql).bind(closed_for.as_secs_f64())).await?;
        Ok(rows.into_iter().map(|(sale,)| sale).collect())
    }

    pub async fn archive(&mut self, sale: SaleId) -> Result<()> {
        let sql = "UPDATE seckill.sales SET archived = true WHERE id = $1 AND unpaid = 0";
        self.execute(query(sql).bind(sale)).await.map(drop)
    }

    pub async fn mark_unlinked(&mut self, sale: SaleId) -> Result<()> {
        let sql = "
            WITH pruned AS (DELETE FROM seckill.releases WHERE sale = $1)
            UPDATE seckill.sales SET unlinked = true WHERE id = $1";
        self.execute(query(sql).bind(sale)).await.map(drop)
    }
}
