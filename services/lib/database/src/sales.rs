use std::time::Duration;

use domain::{CatalogEntry, NewSale, Sale, SaleFields, SaleId};
use sqlx::types::Json;
use sqlx::{query, query_as};

use crate::connection::array;
use crate::{Connection, Result, Transaction};

impl Transaction {
    pub async fn insert_sales(&mut self, sales: &[NewSale]) -> Result<Vec<Sale>> {
        let sql = "
            WITH new AS (
                SELECT id, total, draft FROM ROWS FROM (
                    unnest($1::bigint[]), unnest($2::bigint[]), jsonb_array_elements($3)) AS new (id, total, draft)),
            variants AS (
                INSERT INTO seckill.variants (sale, position, id, label, stock, initial_stock)
                SELECT new.id, n - 1, v.id, coalesce(label, v.id), stock, stock FROM new,
                ROWS FROM (jsonb_to_recordset(draft -> 'variants') AS (id text, label text, stock bigint))
                    WITH ORDINALITY AS v (id, label, stock, n))
            INSERT INTO seckill.sales (id, stock, slug, title, description, image_url, price_minor,
                list_price_minor, currency, per_buyer_limit, opens_at, closes_at, pay_within_seconds,
                draw_at, waiting_list, max_entries, max_lapses, listed, early_group, early_opens_at,
                markdown, language, image_alt, images, rehearsal)
            SELECT new.id, total, slug, title, description, image_url, price_minor,
                list_price_minor, currency, per_buyer_limit, opens_at, closes_at, pay_within_seconds,
                draw_at, waiting_list, max_entries, max_lapses, listed, early_group, early_opens_at,
                markdown, language, image_alt, images, rehearsal
            FROM new, jsonb_populate_record(NULL::seckill.sales, draft)";
        let ids = array(sales, |_| SaleId::random());
        let insert = query(sql).bind(&ids).bind(array(sales, NewSale::total_stock));
        self.execute(insert.bind(Json(sales))).await?;
        let sql = "SELECT * FROM seckill.sale_details WHERE id = ANY ($1)";
        self.all(query_as(sql).bind(ids)).await
    }

    pub async fn edit_sale(&mut self, sale: SaleId, edited: &SaleFields) -> Result<()> {
        let sql = "
            UPDATE seckill.sales s SET title = e.title, description = e.description,
                image_url = e.image_url, price_minor = e.price_minor,
                list_price_minor = e.list_price_minor, currency = e.currency,
                per_buyer_limit = e.per_buyer_limit, opens_at = e.opens_at, closes_at = e.closes_at,
                pay_within_seconds = e.pay_within_seconds, draw_at = e.draw_at, waiting_list = e.waiting_list,
                max_entries = e.max_entries, max_lapses = e.max_lapses, listed = e.listed,
                early_group = e.early_group, early_opens_at = e.early_opens_at, markdown = e.markdown,
                language = e.language, image_alt = e.image_alt, images = e.images
            FROM jsonb_populate_record(NULL::seckill.sales, $2) e WHERE s.id = $1";
        self.execute(query(sql).bind(sale).bind(Json(edited))).await.map(drop)
    }

    pub async fn archive(&mut self, sale: SaleId) -> Result<()> {
        let sql = "UPDATE seckill.sales SET archived = true WHERE id = $1";
        self.execute(query(sql).bind(sale)).await.map(drop)
    }

    /// Its variants, cursor, changes, restocks and draw go with it.
    pub async fn delete_sale(&mut self, sale: SaleId) -> Result<()> {
        let sql = "
            WITH orders AS (DELETE FROM seckill.orders WHERE sale = $1),
                line AS (DELETE FROM seckill.line WHERE sale = $1),
                entries AS (DELETE FROM seckill.draw_entries WHERE sale = $1),
                set_aside AS (DELETE FROM seckill.set_aside WHERE sale = $1)
            DELETE FROM seckill.sales WHERE id = $1";
        self.execute(query(sql).bind(sale)).await.map(drop)
    }

    pub async fn mark_unlinked(&mut self, sale: SaleId) -> Result<()> {
        let sql = "
            WITH pruned AS (DELETE FROM seckill.changes WHERE sale = $1)
            UPDATE seckill.sales SET unlinked = true WHERE id = $1";
        self.execute(query(sql).bind(sale)).await.map(drop)
    }
}

impl Connection {
    pub async fn sale(&mut self, slug: &str) -> Result<Option<Sale>> {
        let sql = "SELECT * FROM seckill.sale_details WHERE slug = $1";
        self.optional(query_as(sql).bind(slug)).await
    }

    pub async fn sale_by_id(&mut self, sale: SaleId) -> Result<Sale> {
        let sql = "SELECT * FROM seckill.sale_details WHERE id = $1";
        self.of_sale(query_as(sql).bind(sale)).await
    }

    pub async fn catalog_entry(&mut self, slug: &str) -> Result<CatalogEntry> {
        let sql = "SELECT * FROM seckill.catalog WHERE slug = $1";
        self.of_sale(query_as(sql).bind(slug)).await
    }

    /// The sales with these slugs, each with the stock that it was created with.
    pub async fn sales_as_created(&mut self, slugs: &[&str]) -> Result<Vec<Sale>> {
        #[derive(sqlx::FromRow)]
        struct AsCreated {
            #[sqlx(flatten)]
            sale: Sale,
            initial_stocks: Vec<i64>,
        }
        let sql = "
            SELECT *, ARRAY(SELECT initial_stock FROM seckill.variants WHERE sale = s.id ORDER BY position) AS initial_stocks
            FROM seckill.sale_details s WHERE slug = ANY ($1)";
        let as_created = |AsCreated { mut sale, initial_stocks }| {
            sale.stock = initial_stocks.iter().sum();
            sale.variants
                .iter_mut()
                .zip(initial_stocks)
                .for_each(|(variant, stock)| variant.stock = stock);
            sale
        };
        Ok(self.all(query_as(sql).bind(slugs)).await?.into_iter().map(as_created).collect())
    }

    /// For the front page: the listed sales that have not ended, nearest to their opening first.
    pub async fn current_sales(&mut self, limit: i64) -> Result<Vec<Sale>> {
        let sql = "
            SELECT * FROM seckill.sale_details WHERE id = ANY (ARRAY(
                SELECT id FROM seckill.sales WHERE NOT closed AND listed
                ORDER BY abs(extract(epoch FROM opens_at - now())), slug LIMIT $1))
            ORDER BY opens_at, slug";
        self.all(query_as(sql).bind(limit)).await
    }

    pub async fn set_paused(&mut self, sale: SaleId, paused: bool) -> Result<()> {
        let sql = "UPDATE seckill.sales SET paused = $2 WHERE id = $1";
        self.execute(query(sql).bind(sale).bind(paused)).await.map(drop)
    }

    pub async fn close_sale(&mut self, sale: SaleId) -> Result<()> {
        let sql = "UPDATE seckill.sales SET closed = true WHERE id = $1";
        self.execute(query(sql).bind(sale)).await.map(drop)
    }

    /// A draw that is late still takes place, and its winners are still served.
    pub async fn close_ended_sales(&mut self) -> Result<u64> {
        let sql = "
            UPDATE seckill.sales SET closed = true WHERE id IN (
                SELECT id FROM seckill.sales WHERE NOT closed AND closes_at <= now()
                    AND (drawn OR draw_at IS NULL) AND id <> ALL (ARRAY(SELECT id FROM seckill.sales_to_serve))
                LIMIT 1000 FOR NO KEY UPDATE SKIP LOCKED)";
        self.execute(query(sql)).await
    }

    /// Closed sales with nothing left to pay and nobody waiting, whose ledgers are still in Redis.
    pub async fn settled_sales(&mut self, closed_for: Duration) -> Result<Vec<SaleId>> {
        let sql = "
            SELECT id FROM seckill.sales s
            WHERE closed AND NOT unlinked AND closed_at <= now() - make_interval(secs => $1)
                AND (SELECT sum(unpaid + waiting) FROM seckill.variants WHERE sale = s.id) = 0
            ORDER BY random() LIMIT 200";
        self.column(query_as(sql).bind(closed_for.as_secs_f64())).await
    }
}
