//! Holds each draw once its time has come. The list of entries, their places, the line and the
//! first winners commit together, so a crash anywhere leaves a whole draw or none.

use database::{DrawEntry, SaleTotals};
use domain::draw::{TextHash, places, write_entry};
use domain::{InLine, Result, SaleId};
use ledger::MAX_BATCH;
use operations::Stores;

use crate::diagnosis;

/// Returns how many sales were drawn. One that is not ready, or is in trouble, holds up no other.
pub async fn draw_due_sales(stores: &Stores) -> Result<u64> {
    let sales = stores.database.connection().await?.sales_to_draw().await?;
    crate::count_each(sales, |sale| async move { draw(stores, sale).await.map(usize::from) }).await
}

async fn draw(stores: &Stores, sale: SaleId) -> Result<bool> {
    // The cursor's lock keeps new orders out, and the sale's lock keeps anyone from leaving.
    let Some(mut transaction) = lock_if_entries_are_written(stores, sale).await? else {
        return Ok(false);
    };
    let totals = transaction.lock_totals(sale, None).await?;
    if !totals.terms.awaits_draw() || totals.terms.closed {
        return Ok(false);
    }
    let (seed, entries) =
        (transaction.secret_seed(sale).await?, transaction.entries_to_draw(sale).await?);
    let slug = totals.slug.clone();
    // A million hashes take a while, and other sales' orders share this thread.
    let shuffled = tokio::task::spawn_blocking(move || shuffle(&totals, &seed, entries));
    let Shuffled { entries, entries_hash, line } =
        shuffled.await.expect("shuffling does not panic");

    transaction.seal_draw(sale, &entries, &entries_hash).await?;
    transaction.add_to_line(sale, &line).await?;
    operations::move_lines(&mut transaction, sale).await?;
    let mut connection = transaction.commit().await?;
    metrics::counter!("seckill_draws_total").increment(1);
    tracing::info!(sale = %slug, entries = entries.len(), entries_hash, "the sale was drawn");
    // If this fails, the change is delivered by a writer's next step.
    let _ = stores.deliver(&mut connection, sale).await;
    Ok(true)
}

/// The ledger's clock must have passed the time of the draw, with no entry left in its stream.
async fn lock_if_entries_are_written(
    stores: &Stores,
    sale: SaleId,
) -> Result<Option<database::Transaction>> {
    let (mut transaction, cursor) = stores.database.begin().await?.lock_cursor(sale).await?;
    let (state, unwritten) = stores.ledger(sale).entries_after(&cursor.entry, MAX_BATCH).await?;
    let totals = transaction.totals(sale, Some(state.applied)).await?;
    let Ok(batches) = diagnosis::check(&totals, &state, unwritten) else { return Ok(None) };
    let mut orders = batches.iter().flat_map(|batch| &batch.orders);
    let is_complete = !totals.terms.takes_entries(state.now)
        && !orders.any(|placed| placed.order.is_entry(totals.terms.draw_at));
    Ok(is_complete.then(|| transaction.with_long_timeout()))
}

struct Shuffled {
    /// Sorted by ticket.
    entries: Vec<DrawEntry>,
    entries_hash: String,
    /// In the order of its index.
    line: Vec<InLine>,
}

fn shuffle(totals: &SaleTotals, seed: &str, mut entries: Vec<DrawEntry>) -> Shuffled {
    let variants = &totals.terms.variants;
    entries.sort_unstable_by_key(|entry| entry.ticket);
    let (mut hash, mut text) = (TextHash::default(), Vec::new());
    for entry in &entries {
        text.clear();
        write_entry(
            &mut text,
            entry.ticket,
            entry.quantity,
            variants[entry.variant as usize].id.as_deref(),
        );
        hash.add(&text);
    }
    let entries_hash = hash.finish();

    let mut by_place = vec![0_u32; entries.len()];
    for (index, place) in
        (0..).zip(places(seed, &entries_hash, entries.iter().map(|entry| entry.ticket.text())))
    {
        entries[index as usize].place = place;
        by_place[place as usize - 1] = index;
    }
    // Each variant's last entry gets the turn -1, just before those who came after the draw.
    let (mut turns, mut line) = (vec![0; variants.len()], Vec::with_capacity(entries.len()));
    for index in by_place.into_iter().rev() {
        let entry = &mut entries[index as usize];
        turns[entry.variant as usize] -= 1;
        entry.turn = turns[entry.variant as usize];
        let DrawEntry { variant, quantity, turn, id, is_waiting, .. } = *entry;
        line.extend(is_waiting.then_some(InLine { variant, quantity, turn, id }));
    }
    line.sort_unstable_by_key(|order| (order.variant, order.quantity, order.turn));
    Shuffled { entries, entries_hash, line }
}
