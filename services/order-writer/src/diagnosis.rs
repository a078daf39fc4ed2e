//! Tells lost data from a store that is merely slow or down. An error never gets here, so a
//! timeout is never taken for a loss.

use database::SaleTotals;
use ledger::{Entry, FORMAT, Link, Phase, State, Unreadable, Winners};

#[derive(Clone, Copy, Debug)]
pub enum Mismatch {
    /// Postgres knows enough to rebuild the ledger.
    LedgerWrong(&'static str),
    /// Postgres forgot something, and a person must look before anything goes on.
    PostgresRestored(&'static str),
    /// It waits for that person.
    Stopped,
    /// That person has looked, and asks for a rebuild.
    Recovering,
    /// A later release wrote this, and only such a release may touch it.
    NewerFormat,
}

use Mismatch::*;

/// Whether a step would find nothing to write, trim, rebuild or stop.
pub fn is_at_rest(totals: &SaleTotals, state: &State) -> bool {
    match check(totals, state, Vec::new()) {
        Ok(_) => (state.backlog(), state.entries) == (0, 0) && !state.prepared,
        Err(Stopped) => matches!(state.phase, Phase::Frozen | Phase::Missing) && state.format != 1,
        Err(_) => false,
    }
}

/// Returns the entries' batches, if they continue exactly where Postgres left off.
pub fn check(
    totals: &SaleTotals,
    state: &State,
    entries: Vec<Entry>,
) -> Result<Vec<Winners>, Mismatch> {
    let is_newer = |entry: &Entry| matches!(entry.batch, Err(Unreadable::NewerFormat));
    let mismatches = [
        (state.format > FORMAT || entries.iter().any(is_newer)).then_some(NewerFormat),
        totals.cursor.recovering.then_some(Recovering),
        totals.cursor.stopped.is_some().then_some(Stopped),
        operations::what_postgres_forgot(state, totals).map(PostgresRestored),
        (state.format < FORMAT).then_some(LedgerWrong("it has an older format")),
        (state.phase == Phase::Missing).then_some(LedgerWrong("a key or a field is missing")),
        (state.phase != Phase::Ready || state.epoch != totals.cursor.epoch)
            .then_some(LedgerWrong("it is frozen, or its rebuild is unfinished")),
        (state.applied < totals.delivered).then_some(LedgerWrong("it has forgotten changes")),
    ];
    if let Some(mismatch) = mismatches.into_iter().flatten().next() {
        return Err(mismatch);
    }
    let batches = follow_chain(totals, state, entries)?;
    if state.applied == totals.last_change {
        compare_counters(totals, state, &batches)?;
    }
    Ok(batches)
}

fn follow_chain(
    totals: &SaleTotals,
    state: &State,
    entries: Vec<Entry>,
) -> Result<Vec<Winners>, Mismatch> {
    let (cursor, terms) = (&totals.cursor, &totals.terms);
    if entries.is_empty() && (state.head, state.accepted) != (Link(cursor.link), cursor.written) {
        return Err(LedgerWrong("it has forgotten orders"));
    }
    let mut link = Link(cursor.link);
    let next_batch = |entry: Entry| {
        let batch = entry.batch.map_err(|_| LedgerWrong("an entry is unreadable"))?;
        if std::mem::replace(&mut link, batch.link) != batch.previous {
            return Err(LedgerWrong("the chain of entries is broken"));
        }
        if batch.price != terms.price || batch.per_buyer_limit != terms.per_buyer_limit {
            return Err(LedgerWrong("it sold on other terms"));
        }
        Ok(batch)
    };
    entries.into_iter().map(next_batch).collect()
}

/// For a ledger that has every change.
fn compare_counters(
    totals: &SaleTotals,
    state: &State,
    batches: &[Winners],
) -> Result<(), Mismatch> {
    if state.terms != totals.terms {
        return Err(LedgerWrong("its terms differ from Postgres's"));
    }
    let (mut held, mut waiting) = (totals.held(), totals.waiting.clone());
    for placed in batches.iter().flat_map(|batch| &batch.orders) {
        if let Some(units) = held.get_mut(placed.order.variant as usize) {
            *units += placed.order.units_held();
            waiting[placed.order.variant as usize] += placed.order.units_waiting();
        }
    }
    let has_read_all = batches.last().is_none_or(|last| last.accepted == state.accepted);
    if has_read_all && (&held, &waiting) != (&state.held, &state.waiting) {
        return Err(LedgerWrong("it counts other units than the orders hold"));
    }
    Ok(())
}
