//! Tells lost data from a store that is merely slow or down. An error never gets here, so a
//! timeout is never taken for a loss.

use database::{Cursor, SaleTotals};
use ledger::{Batch, Entry, Link, Phase, State};

#[derive(Clone, Copy, Debug)]
pub enum Mismatch {
    /// Redis forgot something. Postgres knows enough to rebuild the ledger.
    Lost(&'static str),
    /// Postgres forgot something. Only a person can say what is true.
    Restored(&'static str),
    /// That person has looked, and asks for a rebuild.
    Recovering,
    Stopped,
}

/// Whether a step would find nothing to write, trim, mend or stop.
pub fn is_at_rest(cursor: &Cursor, sale: &SaleTotals, state: &State) -> bool {
    match check(cursor, sale, state, Vec::new()) {
        Ok(_) => (state.backlog(), state.entries) == (0, 0) && !state.prepared,
        Err(Mismatch::Stopped) => state.phase != Phase::Open,
        Err(_) => false,
    }
}

/// Returns the entries' batches, if they continue exactly where Postgres left off.
pub fn check(
    cursor: &Cursor,
    sale: &SaleTotals,
    state: &State,
    entries: Vec<Entry>,
) -> Result<Vec<Batch>, Mismatch> {
    use Mismatch::{Lost, Restored};
    let same_epoch = state.epoch == cursor.epoch;
    let troubles = [
        (cursor.recovering, Mismatch::Recovering),
        (cursor.stopped.is_some(), Mismatch::Stopped),
        (state.epoch > cursor.epoch, Restored("Postgres has forgotten a rebuild")),
        (same_epoch && state.written > cursor.written, Restored("Postgres has forgotten orders")),
        (
            same_epoch && state.applied > sale.terms.last_change,
            Restored("Postgres has forgotten changes"),
        ),
        (state.phase == Phase::Missing, Lost("a key is missing")),
        (state.phase != Phase::Open || !same_epoch, Lost("a rebuild is unfinished")),
        (state.applied < sale.delivered, Lost("the ledger has forgotten changes")),
    ];
    if let Some((_, trouble)) = troubles.into_iter().find(|(found, _)| *found) {
        return Err(trouble);
    }
    if entries.is_empty() && (state.head, state.accepted) != (Link(cursor.link), cursor.written) {
        return Err(Lost("the ledger has forgotten orders"));
    }

    let mut link = Link(cursor.link);
    let next_batch = |entry: Entry| {
        let batch = entry.batch.map_err(|_| Lost("an entry is unreadable"))?;
        if std::mem::replace(&mut link, batch.link) != batch.previous {
            return Err(Lost("the chain of entries is broken"));
        }
        if batch.price != sale.terms.price() || batch.per_buyer_limit != sale.terms.per_buyer_limit
        {
            return Err(Lost("the ledger sold on old terms"));
        }
        Ok(batch)
    };
    entries.into_iter().map(next_batch).collect()
}
