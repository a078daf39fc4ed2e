//! Every instance's metrics, for the console's charts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use futures_util::future::join_all;
use serde_json::json;
use url::Url;
use web::{NoInput, Reply};

use crate::{Settings, ok};

const PEER_TIMEOUT: Duration = Duration::from_millis(500);

pub fn route(settings: Settings, demo_url: Option<Url>) -> Router {
    let shared = Arc::new((
        settings,
        reqwest::Client::builder().timeout(PEER_TIMEOUT).no_proxy().build().ok(),
    ));
    Router::new().route(
        "/admin/readings",
        get(move |_: NoInput| async move { read(&shared.0, shared.1.as_ref(), demo_url).await }),
    )
}

/// Each instance on its own, or null, so that one that restarts does not dent the others' rates.
async fn read(
    settings: &Settings,
    client: Option<&reqwest::Client>,
    demo_url: Option<Url>,
) -> Reply {
    let of_peer = async |peer: &Url| {
        let answer = client?
            .get(peer.join("/metrics").ok()?)
            .bearer_auth(&settings.access.main_token)
            .send()
            .await
            .ok()?;
        Some(series(&answer.error_for_status().ok()?.text().await.ok()?))
    };
    let mut instances = join_all(settings.peers.iter().map(of_peer)).await;
    instances.push(Some(series(&settings.metrics.render())));
    ok(&json!({ "demo_url": demo_url, "instances": instances }))
}

fn series(metrics: &str) -> BTreeMap<String, f64> {
    let samples = metrics
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.rsplit_once(' '));
    samples.filter_map(|(name, value)| Some((name.to_owned(), value.parse().ok()?))).collect()
}
