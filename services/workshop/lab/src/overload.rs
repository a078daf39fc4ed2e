use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::Router;
use axum::routing::get;
use futures_util::future::join_all;
use local_servers::Signal;
use redis::AsyncTypedCommands;
use tokio_util::sync::CancellationToken;
use web::{Admission, ConnectionLimits};

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, buy, pause};

/// A hundred answers a second. The work is long enough that a busy machine adds little to it.
const CONNECTIONS: u32 = 10;
const WORK: &str = "SELECT pg_sleep(0.1)";
const SENT_A_SECOND: u32 = 300;
const SECONDS: u32 = 4;
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// Requests that load shedding lets in at once
    #[arg(long, default_value_t = 20, value_parser = 1..=10000)]
    in_flight: i64,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let lab = LabStores::start().await?;
    let mut reports = too_many(&lab, flags.in_flight as usize).await?;
    reports.push(frozen_store(&lab).await?);
    Ok(reports)
}

async fn too_many(lab: &LabStores, in_flight: usize) -> Result<Vec<Report>> {
    let mut titles = [
        Some("The failure: each request waits behind all that came before it."),
        None,
        Some("The fix: the same requests, but one that would have to queue is refused at once."),
    ]
    .into_iter();
    let mut reports = Vec::new();
    let setting = format!(
        "{SENT_A_SECOND} requests a second at a service that can answer 100; clients wait {TIMEOUT:?}. A way holds if under 5% wait in vain."
    );
    let mut report = Report::new(setting, &["served", "refused at once", "waited in vain"]);
    for (way, expect, guard) in [
        ("no protection", Fails, None),
        ("a rate limit", Holds, Some((35, 10_000))),
        ("load shedding (ours has both)", Holds, Some((10_000, in_flight))),
    ] {
        let sql = sqlx::postgres::PgPoolOptions::new()
            .min_connections(CONNECTIONS)
            .max_connections(CONNECTIONS)
            .connect(&lab.postgres.url())
            .await?;
        // As in most services, the work goes on after its client has hung up.
        let work =
            move || tokio::spawn(async move { sqlx::query(WORK).execute(&sql).await.is_ok() });
        let mut routes = Router::new().route("/", get(async move || drop(work().await)));
        if let Some((per_second, in_flight)) = guard {
            routes = Admission::new(NonZeroU32::new(per_second).context("a rate")?, Vec::new())
                .guard(routes, "lab", in_flight);
        }
        let (statuses, waits): (Vec<_>, Vec<_>) = rush(routes).await?.into_iter().unzip();
        if let Some(mut steps) = titles.next().flatten().map(Report::steps) {
            for number in [0, 50, 100, 200, 600] {
                let answer = if statuses[number] == 0 {
                    "no answer".into()
                } else {
                    statuses[number].to_string()
                };
                steps.step(
                    &format!("request {number}"),
                    format!("leaves at {} ms", number as u32 * 1000 / SENT_A_SECOND),
                    format!("{answer} after {:.0?}", waits[number]),
                );
            }
            reports.push(steps);
        }
        let [served, refused, in_vain] = [200..300, 400..600, 0..1]
            .map(|range| statuses.iter().filter(|status| range.contains(*status)).count());
        report.add(
            way,
            expect,
            served > 0 && in_vain < statuses.len() / 20,
            &[&served, &refused, &in_vain],
        );
    }
    reports.push(report);
    Ok(reports)
}

/// Requests leave on time, whatever became of the earlier ones. Status 0 is no answer.
async fn rush(routes: Router) -> Result<Vec<(u16, Duration)>> {
    let (listener, stop) = (web::bind("127.0.0.1:0".parse()?)?, CancellationToken::new());
    let (url, _stop_afterwards) =
        (format!("http://{}", listener.local_addr()?), stop.clone().drop_guard());
    tokio::spawn(web::serve(
        listener,
        routes,
        ConnectionLimits { listener: "lab", open: 450, idle: TIMEOUT * 5 },
        vec![tokio::runtime::Handle::current()],
        stop,
    ));
    let client =
        reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(TIMEOUT).build()?;
    let request = async |number| {
        tokio::time::sleep(Duration::from_secs(1) * number / SENT_A_SECOND).await;
        let began = Instant::now();
        (
            client.get(&url).send().await.map_or(0, |answer| answer.status().as_u16()),
            began.elapsed(),
        )
    };
    Ok(join_all((0..SENT_A_SECOND * SECONDS).map(request)).await)
}

async fn frozen_store(lab: &LabStores) -> Result<Report> {
    let setting =
        "Redis has been frozen for six seconds. A way holds if a buyer is told within 100 ms.";
    let mut report = Report::new(setting, &["ms until refused"]);
    let sale = lab.sale("lab", 1).await?.id;
    let (mut plain, ledger) = (lab.server.connect().await?, lab.stores.ledger(sale));
    plain.set_response_timeout(Duration::from_millis(1_500));
    lab.server.daemon.signal(Signal::STOP);
    pause(6_000).await;

    let began = Instant::now();
    let refused = plain.decr("stock", 1).await.is_err();
    let waited = began.elapsed().as_secs_f64() * 1e3;
    report.add("a timeout alone", Fails, refused && waited < 100.0, &[&format!("{waited:.2}")]);

    let began = Instant::now();
    let refused = buy(&ledger, sale, 0).await.is_err();
    let waited = began.elapsed().as_secs_f64() * 1e3;
    report.add(
        "a circuit breaker (ours)",
        Holds,
        refused && waited < 100.0,
        &[&format!("{waited:.2}")],
    );
    Ok(report)
}
