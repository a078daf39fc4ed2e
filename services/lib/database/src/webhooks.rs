use std::time::Duration;

use domain::DateTime;
use serde::Serialize;
use sqlx::{query, query_as};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Connection, Result};

#[derive(Clone, Serialize, ToSchema, sqlx::FromRow)]
pub struct Webhook {
    pub id: Uuid,
    pub url: String,
    /// The types of event that it gets.
    pub events: Vec<String>,
    /// Whether it also gets the events of rehearsals.
    pub rehearsals: bool,
    /// The key that verifies signatures.
    pub secret: String,
    #[serde(skip)]
    pub previous_secret: Option<String>,
    /// For a day from then, events are signed with the secret before too.
    pub rotated_at: Option<DateTime>,
    /// The receiver answered 410. Its events are kept, and a replay sends them.
    pub disabled: bool,
}

impl Connection {
    /// A URL that is already known keeps its secret.
    pub async fn add_webhook(
        &mut self,
        url: &str,
        secret: &str,
        events: &[String],
        rehearsals: bool,
    ) -> Result<Webhook> {
        let sql = "
            INSERT INTO seckill.webhooks (url, secret, events, rehearsals) VALUES ($1, $2, $3, $4)
            ON CONFLICT (url) DO UPDATE SET events = $3, rehearsals = $4 RETURNING *";
        Ok(self
            .all(query_as(sql).bind(url).bind(secret).bind(events).bind(rehearsals))
            .await?
            .remove(0))
    }

    pub async fn webhooks(&mut self) -> Result<Vec<Webhook>> {
        let sql = "SELECT * FROM seckill.webhooks ORDER BY url";
        self.all(query_as(sql)).await
    }

    pub async fn rotate_secret(&mut self, id: Uuid, secret: &str) -> Result<Option<Webhook>> {
        let sql = "
            UPDATE seckill.webhooks SET secret = $2, previous_secret = secret, rotated_at = now()
            WHERE id = $1 RETURNING *";
        self.optional(query_as(sql).bind(id).bind(secret)).await
    }

    /// Holds for every writer.
    pub async fn pause_webhook(&mut self, id: Uuid, pause: Duration) -> Result<()> {
        let sql = "
            UPDATE seckill.webhooks
            SET paused_until = greatest(paused_until, now() + make_interval(secs => $2)) WHERE id = $1";
        self.execute(query(sql).bind(id).bind(pause.as_secs_f64())).await.map(drop)
    }

    /// Returns false if it was disabled already.
    pub async fn disable_webhook(&mut self, id: Uuid) -> Result<bool> {
        let sql = "UPDATE seckill.webhooks SET disabled = true WHERE id = $1 AND NOT disabled";
        Ok(self.execute(query(sql).bind(id)).await? > 0)
    }

    /// Batches that no other webhook waits for go with it.
    pub async fn remove_webhook(&mut self, id: Uuid) -> Result<()> {
        let sql = "DELETE FROM seckill.webhooks WHERE id = $1";
        self.execute(query(sql).bind(id)).await?;
        self.drop_events_of_removed_webhooks().await
    }

    /// An order that commits during a removal can leave events behind, so writers repeat this.
    pub async fn drop_events_of_removed_webhooks(&mut self) -> Result<()> {
        let sql = "
            WITH dropped AS (
                DELETE FROM seckill.deliveries WHERE webhook NOT IN (SELECT id FROM seckill.webhooks))
            DELETE FROM seckill.unsent_batches WHERE webhook NOT IN (SELECT id FROM seckill.webhooks)";
        self.execute(query(sql)).await?;
        let sql = "
            DELETE FROM seckill.event_batches
            WHERE NOT EXISTS (SELECT FROM seckill.unsent_batches WHERE batch = id)";
        self.execute(query(sql)).await.map(drop)
    }
}
