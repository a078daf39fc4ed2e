use domain::{Buyer, Result, SaleId, Terms};
use sqlx::{query, query_as};

use crate::Connection;

/// The next run of changes for a ledger, read at one instant.
#[derive(sqlx::FromRow)]
pub struct Pending {
    #[sqlx(flatten)]
    pub terms: Terms,
    pub epoch: i64,
    /// Releases up to this change may be pruned, so a ledger behind it can't catch up.
    pub delivered: i64,
    pub archived: bool,
    /// The last change in this run.
    pub through: i64,
    buyers: Vec<String>,
    units: Vec<i64>,
}

impl Pending {
    /// Each buyer once, with the units that they gave back.
    pub fn releases(&self) -> Result<Vec<(Buyer, i64)>> {
        let release = |(buyer, units): (&String, &i64)| Ok((Buyer::new(buyer.clone())?, *units));
        self.buyers.iter().zip(&self.units).map(release).collect()
    }
}

impl Connection {
    /// The changes after `applied`, as far as they release at most `most` orders.
    pub async fn pending(&mut self, sale: SaleId, applied: i64, most: i64) -> Result<Pending> {
        let sql = "
            WITH next AS (
                SELECT *, sum(cardinality(buyers)) OVER (ORDER BY number) <= $3 AS fits
                FROM seckill.releases WHERE sale = $1 AND number > $2 ORDER BY number LIMIT $3 + 1),
            released AS (
                SELECT buyer, sum(quantity) AS units
                FROM next, unnest(buyers, quantities) AS one (buyer, quantity) WHERE fits GROUP BY buyer)
            SELECT s.*, paid >= stock AS all_paid, epoch, run.*,
                coalesce((SELECT min(number) - 1 FROM next WHERE NOT fits), last_change) AS through
            FROM seckill.sales s JOIN seckill.cursors ON sale = id, (
                SELECT coalesce(array_agg(buyer), '{}') AS buyers, coalesce(array_agg(units), '{}') AS units
                FROM released) run
            WHERE id = $1";
        self.of_sale(query_as(sql).bind(sale).bind(applied).bind(most)).await
    }

    pub async fn units_released_after(&mut self, sale: SaleId, applied: i64) -> Result<i64> {
        let sql = "
            SELECT coalesce(sum(quantity), 0) FROM seckill.releases, unnest(quantities) AS quantity
            WHERE sale = $1 AND number > $2";
        Ok(self.of_sale::<(i64,)>(query_as(sql).bind(sale).bind(applied)).await?.0)
    }

    pub async fn mark_delivered(&mut self, sale: SaleId, applied: i64) -> Result<()> {
        let sql = "
            WITH pruned AS (DELETE FROM seckill.releases WHERE sale = $1 AND number <= $2)
            UPDATE seckill.sales SET delivered = $2 WHERE id = $1";
        self.execute(query(sql).bind(sale).bind(applied)).await.map(drop)
    }

    /// Adds a change that changes nothing, unless one has followed `last_change` by the time the
    /// sale's row is free. Delivering it ends whatever the ledger had prepared for.
    pub async fn add_empty_change(&mut self, sale: SaleId, last_change: i64) -> Result<()> {
        let sql =
            "UPDATE seckill.sales SET last_change = $2 + 1 WHERE id = $1 AND last_change = $2";
        self.execute(query(sql).bind(sale).bind(last_change)).await.map(drop)
    }

    pub async fn sales_with_undelivered_changes(&mut self) -> Result<Vec<SaleId>> {
        let sql = "SELECT id FROM seckill.sales WHERE delivered < last_change AND NOT archived";
        Ok(self.all(query_as(sql)).await?.into_iter().map(|(sale,)| sale).collect())
    }
}
