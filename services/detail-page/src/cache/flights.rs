use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use domain::{Error, Result};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;

type Flight<T> = Shared<BoxFuture<'static, Result<T>>>;

/// One load of a key at a time, shared by all who ask meanwhile. It runs as its own task, so it
/// finishes even if they all hang up, or if nobody waits for it.
pub struct Flights<K, T>(Arc<Mutex<HashMap<K, Flight<T>>>>);

impl<K, T> Default for Flights<K, T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Clone + Eq + Hash + Send + 'static, T: Clone + Send + Sync + 'static> Flights<K, T> {
    pub fn join<F>(&self, key: K, load: impl FnOnce() -> F) -> Flight<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let take_off = |key: &K| {
            let (flights, key, loading) = (self.0.clone(), key.clone(), load());
            let task = tokio::spawn(loading.inspect(move |_| drop(flights.lock().remove(&key))));
            task.map(|landed| {
                landed.unwrap_or_else(|_| Err(Error::unavailable("The service is stopping.")))
            })
            .boxed()
            .shared()
        };
        self.0.lock().entry(key).or_insert_with_key(take_off).clone()
    }
}
