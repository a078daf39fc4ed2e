//! Drives the real binary on real, throwaway stores, for the tests and the benchmarks. Whatever
//! goes wrong here is a panic.
//!
//! | File | Job |
//! |---|---|
//! | `stack` | a Redis and a Postgres, with backups and restores |
//! | `instance`, `api` | one `seckill` process, and requests to it |
//! | `edge`, `browser` | nginx in front of it, and Chromium in front of that |
//! | `provider`, `receiver` | an identity provider, and a webhook's receiver |

mod api;
mod browser;
mod edge;
mod instance;
mod provider;
mod receiver;
mod stack;

pub use api::{ADMIN_TOKEN, Answer, Api, JWT_SECRET, sign, token};
pub use browser::{Browser, DESKTOP, PHONE};
pub use edge::{Edge, Nginx};
pub use instance::{Instance, Ran};
pub use provider::{Provider, Signer};
pub use receiver::Receiver;
pub use stack::{Row, Stack};

use futures_util::{StreamExt, stream};

/// Waits for something that must become true. The timeout is far above any real delay.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    local_servers::until(what, async || holds().await.then_some(())).await.unwrap();
}

/// Repeats a request as a client should, until the answer is a yes or a no.
pub async fn until_answered(request: impl AsyncFn() -> Answer) -> Answer {
    let verdict =
        async || Some(request().await).filter(|answer| !matches!(answer.status, 0 | 429 | 503));
    local_servers::until("a yes or a no", verdict).await.unwrap()
}

/// Runs `count` jobs, `at_once` at a time.
pub async fn crowd<T>(count: usize, at_once: usize, job: impl AsyncFn(usize) -> T) -> Vec<T> {
    stream::iter(0..count).map(|number| job(number)).buffer_unordered(at_once).collect().await
}

/// Serves on a loopback port for as long as the runtime lives, and returns its URL.
pub async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

pub async fn pause(milliseconds: u64) {
    tokio::time::sleep(std::time::Duration::from_millis(milliseconds)).await;
}
