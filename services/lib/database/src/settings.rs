//! What belongs to no one sale.

use domain::Shop;
use sqlx::types::Json;
use sqlx::{query, query_as};

use crate::{Connection, Result};

/// Every instance keeps a copy of these, which the feed keeps current.
#[derive(sqlx::FromRow)]
pub struct SharedSettings {
    pub version: i64,
    #[sqlx(json)]
    pub shop: Shop,
}

impl Connection {
    pub async fn shop(&mut self) -> Result<Shop> {
        let sql = "SELECT shop FROM seckill.settings";
        let shop: Option<(Json<Shop>,)> = self.optional(query_as(sql)).await?;
        Ok(shop.map(|(Json(shop),)| shop).unwrap_or_default())
    }

    pub async fn save_shop(&mut self, shop: &Shop) -> Result<()> {
        let sql = "UPDATE seckill.settings SET shop = $1";
        self.execute(query(sql).bind(Json(shop))).await.map(drop)
    }
}
