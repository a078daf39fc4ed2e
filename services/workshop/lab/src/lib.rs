//! The workshop's labs. Each runs the naive way and then ours on throwaway stores, and prints the
//! moment of failure and what it measured. "Ours" is the service's own parts, put together with one left out.
//!
//! One file per lab; `setup` has what they share, and `report` prints.

mod avalanche;
mod bots;
mod breakdown;
mod eviction;
mod lock;
mod lost_order;
mod overload;
mod oversell;
mod penetration;
mod report;
mod setup;
mod skew;
mod split_brain;
mod stale_cache;

use anyhow::{Context, Result};
use clap::{Command, FromArgMatches, Subcommand};

use report::Report;

/// Each lab's flags are for its exercise.
#[derive(Subcommand, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Lab {
    /// Which ways to take stock sell exactly the stock, and how fast?
    Oversell(oversell::Flags),
    /// What if the process dies between taking stock and queueing the order?
    LostOrder(lost_order::Flags),
    /// Who wins when scripts race people, first come or by a draw?
    Bots(bots::Flags),
    /// What does a Redis lock need, and what can it never give?
    Lock(lock::Flags),
    /// What do requests for sales that don't exist cost Postgres?
    Penetration(penetration::Flags),
    /// What does a crowd on one cold page cost Postgres?
    Breakdown(breakdown::Flags),
    /// What happens when every page expires at once?
    Avalanche(avalanche::Flags),
    /// Can a slow reader put an old page back?
    StaleCache(stale_cache::Flags),
    /// What does a full Redis throw away?
    Eviction(eviction::Flags),
    /// What happens with more requests than the service can answer?
    Overload(overload::Flags),
    /// What becomes of orders that a cut-off primary accepts?
    SplitBrain(split_brain::Flags),
    /// What do one big key and one hot key do to a Cluster?
    Skew(skew::Flags),
}

/// Without flags, it fails unless every way did what the lab teaches.
pub async fn run(lab: Option<Lab>) -> Result<()> {
    let labs = Lab::augment_subcommands(Command::new("lab"));
    let question = |lab: &Command| lab.get_about().map(ToString::to_string).unwrap_or_default();
    let Some(lab) = lab else {
        let rows = labs.get_subcommands().map(|lab| [lab.get_name().into(), question(lab)]);
        return report::print(&report::table(["LAB", "QUESTION"], rows));
    };
    let name: &str = (&lab).into();
    report::print(&question(labs.find_subcommand(name).context("each lab is a subcommand")?))?;
    let reports = match &lab {
        Lab::Oversell(flags) => oversell::run(flags).await,
        Lab::LostOrder(flags) => lost_order::run(flags).await,
        Lab::Bots(flags) => bots::run(flags).await,
        Lab::Lock(flags) => lock::run(flags).await,
        Lab::Penetration(flags) => penetration::run(flags).await,
        Lab::Breakdown(flags) => breakdown::run(flags).await,
        Lab::Avalanche(flags) => avalanche::run(flags).await,
        Lab::StaleCache(flags) => stale_cache::run(flags).await,
        Lab::Eviction(flags) => eviction::run(flags).await,
        Lab::Overload(flags) => overload::run(flags).await,
        Lab::SplitBrain(flags) => split_brain::run(flags).await,
        Lab::Skew(flags) => skew::run(flags).await,
    }?;
    reports.iter().try_for_each(|report| report::print(&format!("\n{report}")))?;
    report::print(&format!("\nRead: docs/labs/{name}.md"))?;
    let has_no_flags = lab == Lab::from_arg_matches(&labs.get_matches_from(["lab", name]))?;
    reports.iter().filter(|_| has_no_flags).try_for_each(Report::check)
}
