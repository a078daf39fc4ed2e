use std::io::{IsTerminal, stderr};
use std::time::Duration;

use anyhow::{Context, Result};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use tracing_subscriber::EnvFilter;

const SECONDS: [f64; 16] = [
    0.0005, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0,
    30.0,
];
const SIZES: [f64; 10] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0];
/// Samples wait in memory until they are sorted into their buckets.
const UPKEEP_EVERY: Duration = Duration::from_secs(1);

/// Logs go to standard error: as text for a terminal, and as JSON lines otherwise.
pub fn start(filter: &str) -> Result<PrometheusHandle> {
    // sqlx warns of every failed connection, which the breakers report once.
    let filter =
        EnvFilter::try_new(format!("sqlx=off,{filter}")).context("SECKILL_LOG is malformed")?;
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
    if stderr().is_terminal() {
        logs.init()
    } else {
        logs.json().flatten_event(true).init()
    }

    let metrics = PrometheusBuilder::new()
        .set_buckets(&SECONDS)?
        .set_buckets_for_metric(Matcher::Suffix("_size".into()), &SIZES)?
        .install_recorder()?;
    crate::metric_names::describe();
    let upkeep = metrics.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_EVERY).await;
            upkeep.run_upkeep();
        }
    });
    Ok(metrics)
}
