//! `seckill check`: runs two copies of anyone's service, and judges it only by what buyers are told
//! and can read back.
//!
//! | File | Job |
//! |---|---|
//! | `service` | the stores, and the copies of the command |
//! | `sale`, `history` | one sale's requests, and the record of them |
//! | `judge` | the promises, as checks of that record; the chaos tests use them too |
//! | `stages/` | what each stage does to the service |
//! | `report` | a failure, as text and as a page |

pub mod history;
pub mod judge;
mod report;
mod sale;
mod service;
mod stages;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use history::Failure;
use report::Report;
use service::Service;
use stages::Stage;

#[derive(Args)]
pub struct Arguments {
    /// Run only this stage
    #[arg(long)]
    stage: Option<Stage>,
    /// Print the stages' results as JSON
    #[arg(long)]
    json: bool,
    /// Where to write the page about a failure [default: a new temporary file]
    #[arg(long, env = "SECKILL_CHECK_PAGE", value_name = "FILE")]
    page: Option<PathBuf>,
    /// The command that starts your service, such as: python3 starter.py
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

/// Fails if a stage does. On a signal it ends in an orderly way, so that its folder is removed.
pub async fn run(arguments: Arguments) -> Result<()> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        result = run_stages(arguments) => result,
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    }
}

async fn run_stages(Arguments { stage: only, json, page, command }: Arguments) -> Result<()> {
    let say = |text: String| if json { Ok(()) } else { writeln!(std::io::stdout(), "{text}") };
    let (service, mut results, mut failed) = (Service::prepare(&command).await?, Vec::new(), None);
    for &stage in
        Stage::value_variants().iter().filter(|stage| only.is_none_or(|only| only == **stage))
    {
        match async { stage.run(service.start().await?).await }.await {
            Ok(detail) => {
                say(format!("passed  {stage:<10}  {detail}"))?;
                results
                    .push(json!({ "name": stage.to_string(), "passed": true, "detail": detail }));
            }
            Err(failure) => {
                let report =
                    Report::new(stage, service.explain(failure).await, service.last_output().await);
                let text = format!(
                    "{report}\nThis as a page: {}",
                    write_page(&report, page.clone())?.display()
                );
                say(format!("FAILED  {stage}\n\n{text}"))?;
                results.push(json!({ "name": stage.to_string(), "passed": false, "detail": text }));
                failed = Some(stage);
                break;
            }
        }
    }
    if json {
        writeln!(std::io::stdout(), "{:#}", json!({ "stages": results }))?;
    }
    failed.map_or(Ok(()), |stage| bail!("the stage {stage} failed"))
}

fn write_page(report: &Report, chosen: Option<PathBuf>) -> Result<PathBuf> {
    let path = match chosen {
        Some(path) => path,
        None => {
            tempfile::Builder::new().prefix("seckill-check-").suffix(".html").tempfile()?.keep()?.1
        }
    };
    std::fs::write(&path, report.page()).with_context(|| format!("writing {}", path.display()))?;
    Ok(path)
}

type Outcome<T = ()> = Result<T, Failure>;
