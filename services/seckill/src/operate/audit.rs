use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::Args;
use domain::Sale;
use futures_util::{StreamExt, TryStreamExt, stream};
use operations::{Audit, Units};
use reqwest::Method;

use super::{progress, show};
use crate::client::Target;

/// Fewer than the admin role's connections to Postgres, so that payments still get one.
const AUDITS_AT_ONCE: usize = 3;

#[derive(Args)]
pub struct Arguments {
    /// [default: every sale]
    slug: Option<String>,
    #[command(flatten)]
    target: Target,
}

pub async fn run(Arguments { slug, target }: Arguments) -> Result<()> {
    let client = target.client()?;
    let slugs = match &slug {
        Some(slug) => vec![slug.clone()],
        None => {
            client.all::<Sale>(&["sales"]).await?.iter().map(|sale| sale.slug.to_string()).collect()
        }
    };
    let (progress, mut audits) =
        (progress("Auditing, {human_pos} sales done, {elapsed}")?, BTreeMap::<_, Audit>::new());
    let read = async |slug: String| {
        Ok::<_, anyhow::Error>((client.call(Method::GET, &["sales", &slug, "audit"]).await?, slug))
    };
    let mut reads = stream::iter(slugs).map(read).buffer_unordered(AUDITS_AT_ONCE);
    while let Some((audit, slug)) = reads.try_next().await? {
        audits.insert(slug, audit);
        progress.inc(1);
    }
    drop(progress);
    let lines =
        || audits.iter().map(|(slug, audit)| describe(slug, audit)).collect::<Vec<_>>().join("\n");
    match slug {
        Some(slug) => show(&client, &audits[&slug], lines)?,
        None => show(&client, &audits, lines)?,
    }
    ensure!(audits.values().all(|audit| audit.balanced), "the books don't balance");
    Ok(())
}

fn describe(slug: &str, audit: &Audit) -> String {
    let mut text = format!(
        "{slug}: {}; {}",
        if audit.balanced { "balanced" } else { "NOT BALANCED" },
        equation(&audit.units)
    );
    text.extend(
        audit.variants.iter().map(|one| format!("\n  {}: {}", one.id, equation(&one.units))),
    );
    text.extend(audit.problems.iter().map(|problem| format!("\n  {problem}")));
    if audit.set_aside > 0 {
        text += &format!("\n  unreadable stream entries in seckill.set_aside: {}", audit.set_aside);
    }
    text
}

pub fn equation(Units { stock, available, queued, unpaid, paid, waiting }: &Units) -> String {
    let sign = if *stock == available + queued + unpaid + paid { '=' } else { '≠' };
    let waiting = if *waiting > 0 { format!("; {waiting} waiting") } else { String::new() };
    format!(
        "{stock} {sign} {available} available + {queued} queued + {unpaid} unpaid + {paid} paid{waiting}"
    )
}
