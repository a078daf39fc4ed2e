use domain::{DateTime, SaleId};
use sqlx::query_as;

use crate::{Connection, Result};

/// A sale's orders, counted row by row.
#[derive(sqlx::FromRow)]
pub struct Tally {
    /// Units in rows of that status, by variant.
    pub unpaid: Vec<i64>,
    pub paid: Vec<i64>,
    pub waiting: Vec<i64>,
    /// Waiting orders that have a turn but are in no line, less the reverse.
    pub missing_from_line: i64,
    pub buyers: i64,
    pub buyers_over_limit: i64,
    pub set_aside: i64,
}

#[derive(sqlx::FromRow)]
pub struct ServerSettings {
    pub fsync: bool,
    pub full_page_writes: bool,
    pub encoding: String,
    pub asynchronous_standbys: i64,
    /// Standbys of which this role may see only that they exist.
    pub hidden_standbys: i64,
    pub writer_connections: i64,
    pub is_migrated: bool,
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
            SELECT *, (SELECT count(*) FROM seckill.set_aside WHERE sale = $1) AS set_aside,
                (SELECT count(*) FROM seckill.orders WHERE sale = $1 AND status = 'waiting'
                    AND (turn IS NOT NULL OR (SELECT drawn FROM seckill.sales WHERE id = $1)))
                - (SELECT count(*) FROM seckill.line WHERE sale = $1) AS missing_from_line
            FROM (
                SELECT array_agg(coalesce(counted.unpaid, 0) ORDER BY position) AS unpaid,
                       array_agg(coalesce(counted.paid, 0) ORDER BY position) AS paid,
                       array_agg(coalesce(counted.waiting, 0) ORDER BY position) AS waiting
                FROM seckill.variants v LEFT JOIN (
                    SELECT variant, sum(quantity) FILTER (WHERE status = 'unpaid') AS unpaid,
                           sum(quantity - refunded_quantity) FILTER (WHERE status = 'paid') AS paid,
                           sum(quantity) FILTER (WHERE status = 'waiting') AS waiting
                    FROM seckill.orders WHERE sale = $1 GROUP BY variant) counted ON variant = position
                WHERE v.sale = $1) by_variant, (
                SELECT count(*) AS buyers, count(*) FILTER (
                    WHERE held > (SELECT per_buyer_limit FROM seckill.sales WHERE id = $1)) AS buyers_over_limit
                FROM (SELECT sum(quantity - refunded_quantity) FILTER (WHERE status IN ('unpaid', 'paid', 'waiting')) AS held
                      FROM seckill.orders o WHERE sale = $1
                      -- A buyer who was erased may have come back, with their name.
                      GROUP BY CASE WHEN buyer_hash IS NULL THEN buyer ELSE coalesce((
                          SELECT min(buyer) FROM seckill.orders WHERE sale = $1 AND buyer_hash IS NULL AND id BETWEEN
                              seckill.padded_id(uuid_send(o.id), '0') AND seckill.padded_id(uuid_send(o.id), 'f')
                      ), buyer_hash::text) END) holdings) by_buyer";
        self.of_sale(query_as(sql).bind(sale)).await
    }

    pub async fn server_settings(&mut self) -> Result<ServerSettings> {
        let sql = "
            SELECT current_setting('fsync')::bool AS fsync, clock_timestamp() AS now,
                current_setting('full_page_writes')::bool AS full_page_writes,
                current_setting('server_encoding') AS encoding,
                (SELECT count(*) FROM pg_stat_replication WHERE sync_state IN ('async', 'potential')) AS asynchronous_standbys,
                (SELECT count(*) FROM pg_stat_replication WHERE sync_state IS NULL) AS hidden_standbys,
                (SELECT count(*) FROM pg_stat_activity
                 WHERE application_name = 'seckill writer' AND datname = current_database()) AS writer_connections,
                to_regclass('seckill.stream_cursors') IS NOT NULL AS is_migrated";
        Ok(self.all(query_as(sql)).await?.remove(0))
    }
}
