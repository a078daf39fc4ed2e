use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use redis::aio::PubSubStream;

use crate::{Error, Node, Redis};

const CHECK_EVERY: Duration = Duration::from_millis(250);

/// The messages of one channel. Redis keeps none for a subscriber that is away.
pub struct Subscription {
    redis: Redis,
    node: Arc<Node>,
    generation: u64,
    messages: PubSubStream,
}

impl Redis {
    /// Subscribes on a primary that answers; a Cluster passes messages to all of its nodes.
    pub async fn subscribe(&self, channel: &str) -> Result<Subscription, Error> {
        let node = self.primaries().into_iter().find(|node| node.is_up());
        let node = node.ok_or(Error::BreakerOpen)?;
        let generation = node.generation();
        let messages = node.subscribe(channel).await?.into_on_message();
        Ok(Subscription { redis: self.clone(), node, generation, messages })
    }
}

impl Subscription {
    /// `None` once the server is gone or replaced, and messages may have been missed.
    pub async fn next(&mut self) -> Option<String> {
        loop {
            if let Ok(message) = tokio::time::timeout(CHECK_EVERY, self.messages.next()).await {
                return Some(message?.get_payload().unwrap_or_default());
            }
            if !self.node.is_up()
                || self.node.generation() != self.generation
                || !self.redis.primaries().iter().any(|node| Arc::ptr_eq(node, &self.node))
            {
                return None;
            }
        }
    }
}
