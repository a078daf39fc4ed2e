//! Runs one scenario on a sale of its own, and fails unless the books match what its buyers were
//! told. Each user starts its next visit when the last has ended. `USERS` and `DURATION` override
//! a scenario's own.

mod buyer;
mod sale;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use chrono::Utc;
use cpu_time::ProcessTime;
use goose::config::GooseConfiguration;
use goose::prelude::*;

use buyer::Visit;
use sale::Sale;

/// With the service on the same machine, it needs the other half.
const BUSY_SHARE_OF_CORES: f64 = 0.45;

fn setting(name: &str, default: usize) -> Result<usize> {
    std::env::var(name).map_or(Ok(default), |text| {
        text.parse().with_context(|| format!("{name} must be a whole number"))
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    let name = std::env::args().nth(1).unwrap_or("journey".into());
    let (visit, users, seconds, stock) = match &*name {
        "page-rush" => (Visit::Look, 100, 10, 50),
        "spike" => (Visit::Buy { times: 1 }, 500, 10, 1_000),
        "journey" => (Visit::Journey, 50, 20, 5_000),
        "sizes" => (Visit::Journey, 50, 20, 400),
        "draw" => (Visit::Buy { times: 1 }, 100, 10, 500),
        "retry-storm" => (Visit::Buy { times: 5 }, 100, 10, 10_000),
        "soak" => (Visit::Journey, 5, 1_800, 1_000_000),
        _ => {
            bail!("the scenarios are page-rush, spike, journey, sizes, draw, retry-storm and soak")
        }
    };
    let (users, seconds) = (setting("USERS", users)?, setting("DURATION", seconds)?);
    let sizes = if name == "sizes" { 12 } else { 0 };
    let draw_at = (name == "draw").then(|| Utc::now() + Duration::from_secs(seconds as u64 + 5));
    let sale = Arc::new(Sale::create(&name, stock, sizes, draw_at).await?);

    let visited = sale.clone();
    let transaction = Transaction::new(Arc::new(move |user| {
        let sale = visited.clone();
        Box::pin(async move { buyer::visit(user, &sale, visit).await })
    }));
    let attack = GooseAttack::initialize_with_config(GooseConfiguration::default())?
        .register_scenario(Scenario::new(&name).register_transaction(transaction))
        .set_default(GooseDefault::Host, sale.shop.as_str())?
        .set_default(GooseDefault::Users, users)?
        .set_default(GooseDefault::IncreaseTime, 1)?
        .set_default(GooseDefault::RunTime, seconds)?
        .set_default(GooseDefault::NoResetMetrics, true)?
        .set_default(GooseDefault::NoPrintMetrics, true)?
        .set_default(GooseDefault::NoTelnet, true)?
        .set_default(GooseDefault::NoWebSocket, true)?;

    let (began, cpu) = (Instant::now(), ProcessTime::now());
    let metrics = attack.execute().await?;
    let (cores_used, cores) = (
        cpu.elapsed().div_duration_f64(began.elapsed()),
        std::thread::available_parallelism()?.get(),
    );
    println!("{metrics}");
    if cores_used > cores as f64 * BUSY_SHARE_OF_CORES {
        println!(
            "The generator used {cores_used:.1} of {cores} cores: it is the bottleneck, or it starves a service on this machine."
        );
    }
    sale.check().await
}
