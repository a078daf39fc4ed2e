//! What belongs to no one sale.

use std::collections::HashMap;

use domain::{AdminToken, BuyerHash, BuyerKey, Scope, Shop};
use sqlx::types::Json;
use sqlx::{query, query_as};

use crate::{Connection, Result};

/// Every instance keeps a copy of these, which the feed keeps current.
#[derive(sqlx::FromRow)]
pub struct SharedSettings {
    pub version: i64,
    #[sqlx(json)]
    pub shop: Shop,
    /// By the hash of their secret.
    #[sqlx(json)]
    pub admin_tokens: HashMap<String, AdminToken>,
    pub block_key: BuyerKey,
    pub blocked_buyers: Vec<BuyerHash>,
}

impl Connection {
    pub async fn shop(&mut self) -> Result<Shop> {
        let sql = "SELECT shop FROM seckill.settings";
        let shop: Option<(Json<Shop>,)> = self.optional(query_as(sql)).await?;
        Ok(shop.map(|(Json(shop),)| shop).unwrap_or_default())
    }

    pub async fn admin_tokens(&mut self) -> Result<Vec<AdminToken>> {
        let sql = "SELECT to_jsonb(t) FROM seckill.admin_tokens t ORDER BY name";
        Ok(self.column(query_as(sql)).await?.into_iter().map(|Json(token)| token).collect())
    }

    /// Returns `None` if the name is taken.
    pub async fn add_admin_token(
        &mut self,
        name: &str,
        scope: Scope,
        hash: &str,
    ) -> Result<Option<AdminToken>> {
        let sql = "
            INSERT INTO seckill.admin_tokens AS t (name, scope, hash) VALUES ($1, $2, $3)
            ON CONFLICT DO NOTHING RETURNING to_jsonb(t)";
        let added =
            self.column(query_as(sql).bind(name).bind(scope.to_string()).bind(hash)).await?.pop();
        Ok(added.map(|Json(token)| token))
    }

    /// Returns false if there was none.
    pub async fn remove_admin_token(&mut self, name: &str) -> Result<bool> {
        let sql = "DELETE FROM seckill.admin_tokens WHERE name = $1";
        Ok(self.execute(query(sql).bind(name)).await? > 0)
    }

    pub async fn save_shop(&mut self, shop: &Shop) -> Result<()> {
        let sql = "UPDATE seckill.settings SET shop = $1";
        self.execute(query(sql).bind(Json(shop))).await.map(drop)
    }
}
