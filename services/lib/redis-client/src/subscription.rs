use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use redis::aio::PubSubStream;
use tokio::time::{sleep, timeout};

use crate::{Error, Node, Redis};

const CHECK_EVERY: Duration = Duration::from_millis(250);
const SUBSCRIBE_AGAIN_AFTER: Duration = Duration::from_millis(200);

struct Subscription {
    node: Arc<Node>,
    generation: u64,
    messages: PubSubStream,
}

impl Redis {
    /// Passes on a channel's messages, and never returns. Redis keeps none for a subscriber that is
    /// away, so `subscribed` is called each time that some may have been missed.
    pub async fn listen(&self, channel: &str, subscribed: impl Fn(), heard: impl Fn(&str)) {
        loop {
            if let Ok(mut subscription) = self.subscribe(channel).await {
                subscribed();
                while let Some(message) = subscription.next(self).await {
                    heard(&message);
                }
            }
            sleep(SUBSCRIBE_AGAIN_AFTER).await;
        }
    }

    /// Subscribes on a primary that answers; a Cluster passes messages to all of its nodes.
    async fn subscribe(&self, channel: &str) -> Result<Subscription, Error> {
        let node = self.primaries().into_iter().find(|node| node.is_up());
        let node = node.ok_or(Error::BreakerOpen)?;
        let generation = node.generation();
        let messages = node.subscribe(channel).await?.into_on_message();
        Ok(Subscription { node, generation, messages })
    }
}

impl Subscription {
    /// `None` once the server is gone or replaced.
    async fn next(&mut self, redis: &Redis) -> Option<String> {
        loop {
            if let Ok(message) = timeout(CHECK_EVERY, self.messages.next()).await {
                return Some(message?.get_payload().unwrap_or_default());
            }
            if !self.node.is_up()
                || self.node.generation() != self.generation
                || !redis.primaries().iter().any(|node| Arc::ptr_eq(node, &self.node))
            {
                return None;
            }
        }
    }
}
