use anyhow::Result;
use detail_page::cache::{Known, Missing};

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, crowd};

const REQUESTS: usize = 2_000;

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// Different names in the first attack
    #[arg(long, default_value_t = 5, value_parser = 1..=2000)]
    names: i64,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let lab = LabStores::start().await?;
    let known = Known::default();
    known.replace([lab.sale("real", 1).await?.slug.as_str()].into_iter());

    let mut reports = Vec::new();
    for (title, filters) in [
        ("The failure: what does not exist is never in the cache.", false),
        ("The fix: the same requests, behind a Bloom filter.", true),
    ] {
        let mut steps = Report::steps(title);
        for slug in ["made-up", "made-up", "invented"] {
            let result = match filters && !known.may_exist(slug) {
                true => "404, from memory".into(),
                false => format!(
                    "Postgres is asked, and has {} such sales",
                    lab.read_postgres(slug).await?.iter().count()
                ),
            };
            steps.step("a visitor", format!("GET /sales/{slug}"), result);
        }
        reports.push(steps);
        lab.reads();
    }
    for (slugs, remembering) in [(flags.names as usize, Holds), (REQUESTS, Fails)] {
        let setting = format!(
            "{REQUESTS} requests for {slugs} sales that don't exist. A way holds if it stops 98% of them."
        );
        let mut report = Report::new(setting, &["Postgres reads"]);
        let ways = [
            ("a cache of what exists", Fails, false, false),
            ("remembering \"not found\"", remembering, true, false),
            ("and a Bloom filter (ours)", Holds, true, true),
        ];
        for (way, expect, remembers, filters) in ways {
            let missing = Missing::default();
            crowd(REQUESTS, 4, async |number| {
                let slug = format!("made-up-{}", number % slugs);
                let stopped = filters && !known.may_exist(&slug) || missing.contains(&slug);
                if !stopped && lab.read_postgres(&slug).await?.is_none() && remembers {
                    missing.insert(&slug);
                }
                Ok(stopped)
            })
            .await?;
            let reads = lab.reads();
            report.add(way, expect, reads <= REQUESTS / 50, &[&reads]);
        }
        reports.push(report);
    }
    Ok(reports)
}
