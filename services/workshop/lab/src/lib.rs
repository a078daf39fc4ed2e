//! The workshop's labs. Each runs the naive way and then ours on throwaway stores, and prints
//! what it measured. "Ours" is the service's own parts, put together with one left out.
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
use futures_util::future::LocalBoxFuture;

use report::Report;

struct Lab {
    name: &'static str,
    question: &'static str,
    read: &'static str,
    run: fn() -> LocalBoxFuture<'static, Result<Vec<Report>>>,
}

macro_rules! labs {
    ($($module:ident, $name:literal, $question:literal, $read:literal;)*) => {
        [$(Lab { name: $name, question: $question, read: $read, run: || Box::pin($module::run()) }),*]
    };
}

const LABS: [Lab; 12] = labs! {
    oversell, "oversell", "Which ways to take stock sell exactly the stock, and how fast?", "services/lib/ledger/lua/reserve.lua";
    lost_order, "lost-order", "What if the process dies between taking stock and queueing the order?", "services/lib/ledger/lua/reserve.lua";
    bots, "bots", "Who wins when scripts race people, first come or by a draw?", "services/order-writer/src/drawer.rs";
    lock, "lock", "What does a Redis lock need, and what can it never give?", "services/detail-page/src/cache/lock.rs";
    penetration, "penetration", "What do requests for sales that don't exist cost Postgres?", "services/detail-page/src/cache/known.rs";
    breakdown, "breakdown", "What does a crowd on one cold page cost Postgres?", "services/detail-page/src/cache/flights.rs";
    avalanche, "avalanche", "What happens when every page expires at once?", "services/detail-page/src/cache/lifetime.rs";
    stale_cache, "stale-cache", "Can a slow reader put an old page back?", "services/detail-page/lua/put.lua";
    eviction, "eviction", "What does a full Redis throw away?", "services/lib/redis-client/src/risks.rs";
    overload, "overload", "What happens with more requests than the service can answer?", "services/lib/web/src/admission.rs";
    split_brain, "split-brain", "What becomes of orders that a cut-off primary accepts?", "services/lib/redis-client/src/node.rs";
    skew, "skew", "What do one big key and one hot key do to a Cluster?", "services/lib/ledger/lua/remove.lua";
};

/// Fails unless every way did what the lab teaches.
pub async fn run(name: Option<&str>) -> Result<()> {
    let Some(name) = name else {
        return report::print(&report::table(
            ["LAB", "QUESTION"],
            LABS.iter().map(|lab| [lab.name, lab.question]),
        ));
    };
    let lab = LABS.iter().find(|lab| lab.name == name);
    let lab = lab.with_context(|| format!("there is no lab {name:?}; `seckill lab` lists them"))?;
    report::print(lab.question)?;
    let reports = (lab.run)().await?;
    reports.iter().try_for_each(|report| report::print(&format!("\n{report}")))?;
    report::print(&format!("\nRead: {}\nRead: docs/labs/{name}.md", lab.read))?;
    reports.iter().try_for_each(Report::check)
}
