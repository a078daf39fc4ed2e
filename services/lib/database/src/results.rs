//! What each sale has sold. It comes from counters, so it costs the same for any number of orders.

use domain::{Sale, SaleId};
use serde::Deserialize;
use sqlx::query_as;

use crate::{Connection, Result};

#[derive(sqlx::FromRow)]
pub struct SaleResults {
    #[sqlx(flatten)]
    pub sale: Sale,
    /// By position.
    #[sqlx(json)]
    pub results: Vec<VariantResults>,
}

#[derive(Deserialize)]
pub struct VariantResults {
    pub stock: i64,
    pub unpaid: i64,
    /// Less the units that were refunded.
    pub paid: i64,
    pub waiting: i64,
    pub expired_orders: i64,
}

impl Connection {
    pub async fn sale_results(&mut self, sale: SaleId) -> Result<SaleResults> {
        let sql =
            "SELECT *, seckill.results_of(id) AS results FROM seckill.sale_details WHERE id = $1";
        self.of_sale(query_as(sql).bind(sale)).await
    }

    /// By slug, of the sales whose slug or title contains `text` in any letter case.
    pub async fn sale_results_after(
        &mut self,
        slug: &str,
        text: &str,
        limit: i64,
    ) -> Result<Vec<SaleResults>> {
        let sql = "
            SELECT *, seckill.results_of(id) AS results FROM seckill.sale_details
            WHERE slug > $1 AND (strpos(slug, lower($2)) > 0 OR strpos(lower(title), lower($2)) > 0)
            ORDER BY slug LIMIT $3";
        self.all(query_as(sql).bind(slug).bind(text).bind(limit)).await
    }
}
