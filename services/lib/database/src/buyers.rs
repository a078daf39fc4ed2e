//! What support does to a buyer, across all sales.

use domain::{Buyer, BuyerHash, BuyerKey, DateTime, OrderId, SaleId};
use serde::{Deserialize, Serialize};
use sqlx::{query, query_as};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Connection, Result, Transaction};

#[derive(Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct BlockedBuyer {
    #[serde(skip)]
    pub hash: Uuid,
    /// Null once the name is erased. The block still holds.
    pub buyer: Option<Buyer>,
    pub blocked_at: DateTime,
}

impl Connection {
    async fn block_hash(&mut self, buyer: &Buyer) -> Result<BuyerHash> {
        let sql = "SELECT block_key FROM seckill.settings";
        Ok(self.column::<BuyerKey>(query_as(sql)).await?.remove(0).hash(buyer))
    }

    pub async fn block_buyer(&mut self, buyer: &Buyer) -> Result<()> {
        let hash = self.block_hash(buyer).await?;
        let sql = "INSERT INTO seckill.blocked_buyers (hash, buyer) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.execute(query(sql).bind(hash).bind(buyer)).await.map(drop)
    }

    pub async fn unblock_buyer(&mut self, buyer: &Buyer) -> Result<()> {
        let hash = self.block_hash(buyer).await?;
        let sql = "DELETE FROM seckill.blocked_buyers WHERE hash = $1";
        self.execute(query(sql).bind(hash)).await.map(drop)
    }

    pub async fn blocked_buyers_after(
        &mut self,
        hash: Uuid,
        limit: i64,
    ) -> Result<Vec<BlockedBuyer>> {
        let sql = "SELECT * FROM seckill.blocked_buyers WHERE hash > $1 ORDER BY hash LIMIT $2";
        self.all(query_as(sql).bind(hash).bind(limit)).await
    }
}

impl Transaction {
    /// The sale must be locked. Only an order that has its final units gives up its name.
    pub async fn erase_from_orders(
        &mut self,
        sale: SaleId,
        buyer: &Buyer,
        hash: BuyerHash,
    ) -> Result<u64> {
        let sql = "
            UPDATE seckill.orders SET buyer = '', buyer_hash = $5, buyer_erased = true
            WHERE sale = $1 AND id BETWEEN $2 AND $3 AND (buyer = $4 OR buyer_hash = $5)
                AND status NOT IN ('unpaid', 'waiting')";
        let (first, last) = OrderId::range_of(sale, buyer).into_inner();
        self.execute(query(sql).bind(sale).bind(first).bind(last).bind(buyer).bind(hash)).await
    }

    /// From webhook events, entries that were set aside, and the list of blocked buyers.
    pub async fn erase_from_copies(&mut self, buyer: &Buyer) -> Result<()> {
        // Until the commit, no sender can move an event from a batch to a delivery.
        self.execute(query("LOCK TABLE seckill.deliveries IN EXCLUSIVE MODE")).await?;
        let sql = "
            WITH batches AS (
                UPDATE seckill.event_batches SET events = (
                    SELECT json_agg(CASE WHEN event #>> '{data,buyer}' = $1
                        THEN jsonb_set(event, '{data}', (event -> 'data') || $2) ELSE event END)
                    FROM jsonb_array_elements(events::jsonb) AS event)
                WHERE strpos(events::text, to_json($1::text)::text) > 0),
            deliveries AS (
                UPDATE seckill.deliveries SET data = (data::jsonb || $2)::json
                WHERE data ->> 'buyer' = $1)
            UPDATE seckill.blocked_buyers SET buyer = NULL WHERE buyer = $1";
        self.execute(
            query(sql).bind(buyer).bind(serde_json::json!({ "buyer": "", "buyer_erased": true })),
        )
        .await?;

        // An entry that nothing could read has no fields, so the name goes wherever it stands.
        let sql = "UPDATE seckill.set_aside SET content = replace(content, $1, '[erased]') WHERE strpos(content, $1) > 0";
        let (name, quoted) = (buyer.as_str(), format!("{:?}", buyer.as_str()));
        let mut spellings = vec![&quoted[1..quoted.len() - 1], name];
        let as_bytes = name.as_bytes().escape_ascii().to_string();
        spellings.insert(0, &as_bytes);
        spellings.dedup();
        for spelling in spellings {
            self.execute(query(sql).bind(spelling)).await?;
        }
        Ok(())
    }
}
