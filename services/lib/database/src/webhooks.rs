use std::time::Duration;

use domain::{DateTime, Order, Result};
use serde::Serialize;
use sqlx::{query, query_as};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::Connection;

#[derive(Clone, Serialize, ToSchema, sqlx::FromRow)]
pub struct Webhook {
    pub id: Uuid,
    pub url: String,
    /// The key that verifies signatures.
    pub secret: String,
}

/// One event on its way to one webhook.
#[derive(Serialize, ToSchema, sqlx::FromRow)]
pub struct Delivery {
    pub id: Uuid,
    pub event: String,
    pub happened_at: DateTime,
    #[sqlx(json)]
    pub data: Order,
    pub attempts: i32,
    /// Null once the sender has given up.
    pub next_attempt_at: Option<DateTime>,
    pub last_error: Option<String>,
}

impl Connection {
    /// A URL that is already known keeps its secret.
    pub async fn add_webhook(&mut self, url: &str, secret: &str) -> Result<Webhook> {
        let sql = "
            INSERT INTO seckill.webhooks (url, secret) VALUES ($1, $2)
            ON CONFLICT (url) DO UPDATE SET url = $1 RETURNING *";
        Ok(self.all(query_as(sql).bind(url).bind(secret)).await?.remove(0))
    }

    pub async fn webhooks(&mut self) -> Result<Vec<Webhook>> {
        self.all(query_as("SELECT * FROM seckill.webhooks ORDER BY url")).await
    }

    pub async fn remove_webhook(&mut self, id: Uuid) -> Result<()> {
        let sql = "
            WITH dropped AS (DELETE FROM seckill.deliveries WHERE webhook = $1)
            DELETE FROM seckill.webhooks WHERE id = $1";
        self.execute(query(sql).bind(id)).await.map(drop)
    }

    /// Takes due deliveries for `lease`. If their sender dies, they fall due again.
    pub async fn claim_deliveries(
        &mut self,
        webhook: Uuid,
        most: i64,
        lease: Duration,
    ) -> Result<Vec<Delivery>> {
        let sql = "
            UPDATE seckill.deliveries
            SET attempts = attempts + 1, next_attempt_at = now() + make_interval(secs => $3)
            WHERE id = ANY (ARRAY(
                SELECT id FROM seckill.deliveries WHERE webhook = $1 AND next_attempt_at <= now()
                ORDER BY next_attempt_at LIMIT $2 FOR UPDATE SKIP LOCKED))
            RETURNING id, event, happened_at, data::jsonb, attempts, next_attempt_at, last_error";
        self.all(query_as(sql).bind(webhook).bind(most).bind(lease.as_secs_f64())).await
    }

    pub async fn finish_deliveries(&mut self, ids: &[Uuid]) -> Result<()> {
        let sql = "DELETE FROM seckill.deliveries WHERE id = ANY ($1)";
        self.execute(query(sql).bind(ids)).await.map(drop)
    }

    /// Without a delay, the delivery waits for a replay.
    pub async fn fail_delivery(
        &mut self,
        id: Uuid,
        error: &str,
        retry_in: Option<Duration>,
    ) -> Result<()> {
        let sql = "
            UPDATE seckill.deliveries
            SET last_error = $2, next_attempt_at = now() + make_interval(secs => $3) WHERE id = $1";
        let seconds = retry_in.map(|delay| delay.as_secs_f64());
        self.execute(query(sql).bind(id).bind(error).bind(seconds)).await.map(drop)
    }

    pub async fn failed_deliveries(
        &mut self,
        webhook: Uuid,
        after: Uuid,
        limit: i64,
    ) -> Result<Vec<Delivery>> {
        let sql = "
            SELECT id, event, happened_at, data::jsonb, attempts, next_attempt_at, last_error
            FROM seckill.deliveries
            WHERE webhook = $1 AND last_error IS NOT NULL AND id > $2 ORDER BY id LIMIT $3";
        self.all(query_as(sql).bind(webhook).bind(after).bind(limit)).await
    }

    pub async fn replay_deliveries(&mut self, webhook: Uuid) -> Result<u64> {
        let sql = "
            UPDATE seckill.deliveries SET attempts = 0, next_attempt_at = now()
            WHERE webhook = $1 AND last_error IS NOT NULL";
        self.execute(query(sql).bind(webhook)).await
    }
}
