use domain::{DateTime, Result, SaleId};
use sqlx::query_as;

use crate::Connection;

/// A sale's orders, counted row by row, beside its counters of the same instant.
#[derive(sqlx::FromRow)]
pub struct Tally {
    pub unpaid: i64,
    pub unpaid_in_rows: i64,
    pub paid: i64,
    pub paid_in_rows: i64,
    pub buyers: i64,
    pub buyers_over_limit: i64,
    pub set_aside: i64,
    pub epoch: i64,
    pub written: i64,
}

#[derive(sqlx::FromRow)]
pub struct ServerSettings {
    pub fsync: bool,
    pub full_page_writes: bool,
    pub encoding: String,
    pub asynchronous_standbys: i64,
    pub now: DateTime,
}

impl ServerSettings {
    pub fn takes_any_name(&self) -> bool {
        matches!(&*self.encoding, "UTF8" | "SQL_ASCII")
    }
}

impl Connection {
    /// Reads every order of the sale, and locks nothing.
    pub async fn tally(&mut self, sale: SaleId) -> Result<Tally> {
        let sql = "
            SELECT s.unpaid, s.paid, epoch, written, counted.*,
                (SELECT count(*) FROM seckill.set_aside WHERE sale = $1) AS set_aside
            FROM seckill.sales s JOIN seckill.cursors ON sale = id, LATERAL (
                SELECT coalesce(sum(unpaid), 0)::bigint AS unpaid_in_rows,
                    coalesce(sum(paid), 0)::bigint AS paid_in_rows, count(*) AS buyers,
                    count(*) FILTER (WHERE unpaid + paid > per_buyer_limit) AS buyers_over_limit
                FROM (SELECT sum(quantity * (status = 'unpaid')::int) AS unpaid,
                             sum(quantity * (status = 'paid')::int) AS paid
                      FROM seckill.orders WHERE sale = $1 GROUP BY buyer) by_buyer) counted
            WHERE id = $1";
        self.of_sale(query_as(sql).bind(sale)).await
    }

    pub async fn server_settings(&mut self) -> Result<ServerSettings> {
        let sql = "
            SELECT current_setting('fsync')::bool AS fsync, clock_timestamp() AS now,
                current_setting('full_page_writes')::bool AS full_page_writes,
                current_setting('server_encoding') AS encoding,
                (SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'async') AS asynchronous_standbys";
        Ok(self.all(query_as(sql)).await?.remove(0))
    }
}
