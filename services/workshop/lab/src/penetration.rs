use anyhow::Result;
use detail_page::cache::{Known, Missing};

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, crowd};

const REQUESTS: usize = 2_000;

pub async fn run() -> Result<Vec<Report>> {
    let lab = LabStores::start().await?;
    let known = Known::default();
    known.replace([lab.sale("real", 1).await?.slug.as_str()].into_iter());

    let mut reports = Vec::new();
    for (slugs, remembering) in [(5, Holds), (REQUESTS, Fails)] {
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
