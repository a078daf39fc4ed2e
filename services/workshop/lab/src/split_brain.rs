use anyhow::Result;
use domain::{SaleId, Terms, VariantStock};
use ledger::{Change, Head, Ledger, Link, Loaded};
use local_servers::{Flow, Proxy, until};
use redis_client::Durability;

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{TemporaryFolder, buy, client, pause};

const SALE: SaleId = SaleId(1);
const SPLIT_MILLISECONDS: u128 = 4_000;

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// The `min-replicas-max-lag` of the second and third ways, in seconds
    #[arg(long, default_value_t = 1, value_parser = 1..=60)]
    max_lag: i64,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let temporary = TemporaryFolder::new()?;
    let setting = "The primary loses its replica, which is promoted. Buyers stay with the old primary for four seconds.";
    let mut report = Report::new(setting, &["told yes", "on the new primary", "lost"]);
    let guards = format!("min-replicas-to-write 1\nmin-replicas-max-lag {}", flags.max_lag);
    let mut titles = [
        Some("The failure: the old primary does not know that it has been replaced."),
        None,
        Some("The fix: the same steps, but a yes waits for the replica."),
    ]
    .into_iter();
    let mut reports = Vec::new();
    let ways = [
        ("no guards", Fails, "", Durability::Disk),
        ("min-replicas-to-write", Fails, &*guards, Durability::Disk),
        ("and WAIT (ours)", Holds, &*guards, Durability::Replica),
    ];
    for (way, expect, guards, durability) in ways {
        let [before, after, kept] = fail_over(&temporary, guards, durability).await?;
        if let Some(mut steps) = titles.next().flatten().map(Report::steps) {
            steps.step("buyers", "buy from the primary", format!("{before} are told yes"));
            steps.step("the replica", "is cut off, and promoted", "");
            steps.step("buyers", "still buy from the old primary", format!("{after} are told yes"));
            steps.step("the shop", "counts the new primary's orders", kept);
            reports.push(steps);
        }
        let told = before + after;
        report.add(way, expect, told > 0 && kept >= told, &[&told, &kept, &(told - kept).max(0)]);
    }
    reports.push(report);
    Ok(reports)
}

/// Returns the buyers who were told yes before the split and after it, and the orders that are kept.
async fn fail_over(
    temporary: &TemporaryFolder,
    guards: &str,
    durability: Durability,
) -> Result<[i64; 3]> {
    let primary = temporary.redis(&format!("repl-diskless-sync-delay 0\n{guards}")).await?;
    let link = Proxy::to(primary.port).await?;
    let replica = temporary.redis(&format!("replicaof 127.0.0.1 {}", link.port)).await?;
    until("the replica", async || {
        primary.says(&["INFO", "replication"]).await.contains("state=online").then_some(())
    })
    .await?;

    let ledger = Ledger::new(&client(&primary.admin_url(), durability).await?, SALE);
    ledger.begin(1, &Head::default(), Link::random()).await?;
    until("the sale to open", async || {
        ledger.open(1, &Loaded::nothing(&terms()), &terms(), Change::FIRST).await.ok()
    })
    .await?;
    let mut buyers = 0..;
    let mut sell_for = async |milliseconds| {
        let (began, mut told) = (std::time::Instant::now(), 0);
        while let Some(buyer) = buyers.next().filter(|_| began.elapsed().as_millis() < milliseconds)
        {
            told += i64::from(buy(&ledger, SALE, buyer).await.unwrap_or(false));
            pause(10).await;
        }
        anyhow::Ok(told)
    };
    let before = sell_for(1_200).await?;
    link.set(Flow::Frozen);
    replica.ask::<()>(&["REPLICAOF", "NO", "ONE"]).await?;
    let after = sell_for(SPLIT_MILLISECONDS).await?;

    let promoted = Ledger::new(&client(&replica.admin_url(), Durability::None).await?, SALE);
    Ok([before, after, promoted.state().await?.held[0]])
}

fn terms() -> Terms {
    let variants = vec![VariantStock { id: None, stock: 1_000_000 }];
    Terms { per_buyer_limit: 1, variants, ..Terms::default() }
}
