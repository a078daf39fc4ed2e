use std::sync::Arc;
use std::time::Duration;

use domain::{Result, SaleId};
use futures_util::StreamExt;
use redis::aio::PubSubStream;
use redis_client::{Node, Redis};

use crate::keys;

const CHECK_EVERY: Duration = Duration::from_millis(250);

/// Hears ledgers call for a writer, so that idle sales need no polling. Messages can be lost:
/// the bell makes writers prompt, and their sweep makes them complete.
pub struct WakeChannel {
    redis: Redis,
    node: Arc<Node>,
    messages: PubSubStream,
}

impl WakeChannel {
    pub async fn listen(redis: &Redis) -> Result<Self> {
        let (node, subscription) = redis.subscribe(keys::WAKE_CHANNEL).await?;
        Ok(Self { redis: redis.clone(), node, messages: subscription.into_on_message() })
    }

    /// `None` once the server is gone or deposed, and calls may have been missed.
    pub async fn next(&mut self) -> Option<SaleId> {
        loop {
            if let Ok(message) = tokio::time::timeout(CHECK_EVERY, self.messages.next()).await {
                if let Ok(sale) = message?.get_payload() {
                    return Some(SaleId(sale));
                }
            } else if !self.node.is_up()
                || !self.redis.primaries().iter().any(|node| Arc::ptr_eq(node, &self.node))
            {
                return None;
            }
        }
    }
}
