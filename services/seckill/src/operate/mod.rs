//! The subcommands that operate a running service, and how they print.

pub mod admin_token;
pub mod audit;
pub mod buyer;
pub mod draw;
mod export;
mod import;
pub mod orders;
mod recover;
pub mod sale;
mod sale_fields;
mod sale_tables;
pub mod shop;
pub mod token;
pub mod webhook;

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand};
use comfy_table::{Table, presets};
use domain::DateTime;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::client::{Client, Target};

#[derive(Args)]
pub struct Operation<A: Subcommand> {
    #[command(subcommand)]
    pub action: A,
    #[command(flatten)]
    pub target: Target,
}

/// Unlike `println!`, it does not panic when the reader has gone.
pub fn say(text: impl Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

fn show(
    client: &Client,
    value: &impl Serialize,
    for_people: impl FnOnce() -> String,
) -> Result<()> {
    say(if client.json { serde_json::to_string_pretty(value)? } else { for_people() })
}

fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    Table::new().load_style(presets::NOTHING).set_header(header).add_rows(rows).trim_fmt()
}

fn time(time: Option<DateTime>) -> String {
    time.map_or("-".into(), |time| time.format("%F %T UTC").to_string())
}

/// Asks a person at a terminal before what can't be undone. A script is not asked.
fn confirm(question: impl Display, is_confirmed: bool) -> Result<()> {
    if is_confirmed || !std::io::stdin().is_terminal() {
        return Ok(());
    }
    eprint!("{question} This can't be undone. Type yes to go on: ");
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    anyhow::ensure!(answer.trim().eq_ignore_ascii_case("yes"), "nothing was changed");
    Ok(())
}

/// Shown on a terminal only.
fn progress(template: &str) -> Result<ProgressBar> {
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template(&format!("{{spinner}} {template}"))?);
    bar.enable_steady_tick(Duration::from_millis(100));
    Ok(bar.with_finish(ProgressFinish::AndClear))
}
