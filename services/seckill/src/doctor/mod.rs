//! Looks at both stores, and says for each finding why it matters and how to fix it.

mod postgres;
mod redis;
mod sales;
mod shards;

use std::fmt::Display;

use anyhow::{Result, ensure};
use database::Database;
use redis_client::{Kind, Policy, Redis};

use crate::operate::say;
use crate::settings::StoreSettings;
use crate::up::running;

/// Beyond this, a sale opens, closes or expires orders at a visibly wrong time.
const TOLERABLE_SKEW_SECONDS: f64 = 1.0;

#[derive(Clone, Copy, PartialEq)]
enum Severity {
    /// Nothing is at risk, but purchases could be faster.
    Slower,
    Warning,
    /// An accepted order can be lost.
    Danger,
}

#[derive(Default)]
struct Report {
    lines: Vec<String>,
    dangers: usize,
}

impl Report {
    fn heading(&mut self, text: impl Display) {
        self.lines.push(text.to_string());
    }

    fn check(
        &mut self,
        fine: bool,
        severity: Severity,
        finding: impl Display,
        why: &str,
        fix: &str,
    ) {
        self.dangers += usize::from(!fine && severity == Severity::Danger);
        self.lines.push(match severity {
            _ if fine => format!("  ok      {finding}"),
            Severity::Slower => {
                format!("  slower  {finding}\n          Why: {why}.\n          Faster: {fix}")
            }
            Severity::Warning => {
                format!("  warning {finding}\n          Why: {why}.\n          Fix: {fix}")
            }
            Severity::Danger => {
                format!("  DANGER  {finding}\n          Why: {why}.\n          Fix: {fix}")
            }
        });
    }

    fn check_clock(&mut self, theirs: domain::DateTime) {
        let skew = (theirs - chrono::Utc::now()).as_seconds_f64();
        self.check(
            skew.abs() < TOLERABLE_SKEW_SECONDS,
            Severity::Warning,
            format!("clock: {skew:+.3} s from this machine's"),
            "Redis's clock opens a sale, and Postgres's ends the time to pay",
            "run NTP on every machine",
        );
    }

    fn reached(&mut self, examined: Result<()>) {
        if let Err(error) = examined {
            let fix = "check the URL, the password and the user's rights";
            self.check(
                false,
                Severity::Danger,
                format!("can't be examined: {error}"),
                "nothing is known of it",
                fix,
            );
        }
    }
}

pub async fn run(mut stores: StoreSettings) -> Result<()> {
    if stores.redis_url.is_none() && stores.database_url.is_none() {
        stores.redis_url = running::setting("SECKILL_REDIS_URL");
        stores.database_url = running::setting("SECKILL_DATABASE_URL");
    }
    let ((url, policy), database) =
        (stores.redis()?, Database::new(&stores.database()?, "doctor", 1));
    let mut report = Report::default();

    let redis = Redis::connect(url.clone(), Policy::CACHE).await;
    if let Err(error) = redis.check().await {
        report.heading(format!("Redis at {url}"));
        report.reached(Err(error.into()));
    }
    for node in redis.primaries().iter().filter(|node| node.is_up()) {
        report.heading(format!("Redis at {}", node.address));
        let examined =
            redis::examine(&mut report, &redis, node, policy, url.kind != Kind::Standalone).await;
        report.reached(examined);
    }
    report.heading("Postgres");
    let examined = postgres::examine(&mut report, &database).await;
    let is_reached = examined.is_ok();
    report.reached(examined);
    if is_reached {
        report.heading("Sales");
        match sales::examine(&mut report, &redis, &database).await {
            Ok(sales) if url.kind == Kind::Cluster => {
                report.heading("Shards");
                shards::examine(&mut report, &redis, &sales).await;
            }
            examined => report.reached(examined.map(drop)),
        }
    }

    say(report.lines.join("\n"))?;
    ensure!(report.dangers == 0, "findings that can lose an order: {}", report.dangers);
    Ok(())
}
