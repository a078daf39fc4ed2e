use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::{Json, Router};
use serde_json::{Value, json};

use crate::Api;

/// A shop's end of a webhook.
pub struct Receiver {
    answered: Arc<AtomicUsize>,
}

impl Receiver {
    /// `delay` says how long an event waits for its 200.
    pub async fn of(api: &Api, delay: fn(&Value) -> Duration) -> Self {
        let answered = Arc::new(AtomicUsize::new(0));
        let count = answered.clone();
        let answer = async move |Json(event): Json<Value>| {
            tokio::time::sleep(delay(&event)).await;
            count.fetch_add(1, Relaxed);
        };
        let url = crate::serve(Router::new().fallback(answer)).await;
        api.admin_post("webhooks", json!({ "url": url })).await.is(201);
        Self { answered }
    }

    pub fn answered(&self) -> usize {
        self.answered.load(Relaxed)
    }
}
