use std::time::Duration;

use domain::{DateTime, Order};
use serde::Serialize;
use sqlx::{query, query_as};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Connection, Result};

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
    /// Turns a webhook's oldest batch of events into deliveries. Returns false if none waits, or
    /// if its receiver is not to be called now.
    pub async fn unpack_next_batch(&mut self, webhook: Uuid) -> Result<bool> {
        let sql = "
            WITH taken AS (
                DELETE FROM seckill.unsent_batches WHERE webhook = $1 AND batch = (
                    SELECT batch FROM seckill.unsent_batches WHERE webhook = (
                        SELECT id FROM seckill.webhooks
                        WHERE id = $1 AND NOT disabled AND (paused_until > now()) IS NOT TRUE)
                    ORDER BY batch LIMIT 1 FOR UPDATE SKIP LOCKED)
                RETURNING batch),
            unpacked AS (
                INSERT INTO seckill.deliveries (webhook, event_type, happened_at, data)
                SELECT $1, event ->> 'type', happened_at, event -> 'data'
                FROM seckill.event_batches, json_array_elements(events) AS event
                WHERE id = (SELECT batch FROM taken))
            SELECT batch FROM taken";
        let Some(batch) = self.column::<i64>(query_as(sql).bind(webhook)).await?.pop() else {
            return Ok(false);
        };
        // After the commit above, so that of two webhooks that finish together, the later sees both.
        let sql = "
            DELETE FROM seckill.event_batches
            WHERE id = $1 AND NOT EXISTS (SELECT FROM seckill.unsent_batches WHERE batch = $1)";
        self.execute(query(sql).bind(batch)).await.map(|_| true)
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
                SELECT id FROM seckill.deliveries WHERE next_attempt_at <= now() AND webhook = (
                    SELECT id FROM seckill.webhooks
                    WHERE id = $1 AND NOT disabled AND (paused_until > now()) IS NOT TRUE)
                ORDER BY next_attempt_at LIMIT $2 FOR UPDATE SKIP LOCKED))
            RETURNING id, event_type AS event, happened_at, data::jsonb, attempts, next_attempt_at, last_error";
        self.all(query_as(sql).bind(webhook).bind(most).bind(lease.as_secs_f64()))
            .await
            .map(with_derived_fields)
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
            SELECT id, event_type AS event, happened_at, data::jsonb, attempts, next_attempt_at, last_error
            FROM seckill.deliveries
            WHERE webhook = $1 AND last_error IS NOT NULL AND id > $2 ORDER BY id LIMIT $3";
        self.all(query_as(sql).bind(webhook).bind(after).bind(limit)).await.map(with_derived_fields)
    }

    pub async fn replay_deliveries(&mut self, webhook: Uuid) -> Result<u64> {
        let sql = "
            WITH resumed AS (UPDATE seckill.webhooks SET disabled = false, paused_until = NULL WHERE id = $1)
            UPDATE seckill.deliveries SET attempts = 0, next_attempt_at = now()
            WHERE webhook = $1 AND last_error IS NOT NULL";
        self.execute(query(sql).bind(webhook)).await
    }
}

fn with_derived_fields(deliveries: Vec<Delivery>) -> Vec<Delivery> {
    deliveries
        .into_iter()
        .map(|one| Delivery { data: one.data.with_derived_fields(), ..one })
        .collect()
}
