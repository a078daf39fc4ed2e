use books::Books;
use chrono::Utc;
use domain::{Code, Placed, Result, SaleId};
use ledger::{Batch, Link, State};
use store::{Cursor, Db, Standing};

use crate::diagnosis::{self, Trouble};
use crate::rebuilder;

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    /// The ledger's bell will ring for the next order.
    Idle,
    /// More may be queued by now, or another writer is at work.
    Busy,
    /// The step could not take all that was queued.
    Behind,
}

/// One step for one sale. The orders, their units and the cursor commit together, so a crash
/// anywhere either repeats the whole step or none of it.
pub async fn write(books: &Books, sale: SaleId) -> Result<Progress> {
    let ledger = books.ledger(sale);
    let mut db = books.store.begin().await?;
    let Some(mut cursor) = db.try_lock_cursor(sale).await? else { return Ok(Progress::Busy) };
    // In this order, the ledger can't have moved past what Postgres shows.
    let (state, entries) = ledger.entries_after(&cursor.entry).await?;
    let standing = db.standing(sale).await?;
    if standing.archived {
        return Ok(Progress::Idle);
    }

    let last_entry = entries.last().map(|entry| entry.id.clone());
    let batches = match diagnosis::check(&cursor, &standing, &state, entries) {
        Ok(batches) => batches,
        Err(trouble) => return rebuilder::handle(books, db, cursor, trouble).await,
    };
    if let Some(entry) = last_entry {
        cursor.entry = entry;
        match insert(&mut db, &mut cursor, &standing, batches).await {
            Err(refusal) if refusal.code == Code::WrongStatus => {
                db.rollback().await?;
                drop(db);
                return rebuilder::rebuild(books, sale, Trouble::Lost("Postgres refused an order"))
                    .await;
            }
            inserted => inserted?,
        }
    }
    if state.applied > standing.delivered {
        db.mark_delivered(sale, state.applied).await?;
    }
    db.commit().await?;

    let backlog = match state.backlog() {
        0 => 0,
        _ => ledger.trim(cursor.epoch, &cursor.entry, Link(cursor.link), cursor.written).await?,
    };
    let delivered = deliver_changes(books, &mut db, sale, &standing, &state).await?;
    Ok(match backlog {
        _ if cursor.written < state.accepted => Progress::Behind,
        0 if !delivered => Progress::Idle,
        _ => Progress::Busy,
    })
}

async fn insert(
    db: &mut Db,
    cursor: &mut Cursor,
    sale: &Standing,
    batches: Vec<Batch>,
) -> Result<()> {
    let (mut orders, mut units) = (Vec::<Placed>::new(), 0);
    for batch in batches {
        (cursor.link, cursor.written) = (batch.link.0, batch.accepted);
        units += batch.units();
        orders.extend(batch.orders);
    }
    cursor.units += units;
    let lag = orders.first().map_or(0.0, |oldest| (Utc::now() - oldest.placed_at).as_seconds_f64());
    // In index order, neighbouring rows find their page still hot.
    orders.sort_unstable_by_key(|order| order.id);
    db.copy_orders(cursor.sale, &orders, sale.pay_by).await?;
    db.advance(cursor, units).await?;
    metrics::counter!("seckill_orders_written_total").increment(orders.len() as u64);
    metrics::histogram!("seckill_writer_lag_seconds").record(lag.max(0.0));
    Ok(())
}

/// Finishes what an API or admin instance began and did not live to deliver.
async fn deliver_changes(
    books: &Books,
    db: &mut Db,
    sale: SaleId,
    standing: &Standing,
    state: &State,
) -> Result<bool> {
    if state.prepared {
        db.add_empty_change(sale, state.applied).await?;
    } else if state.applied == standing.terms.last_change {
        return Ok(false);
    }
    books.deliver(db, sale).await?;
    Ok(true)
}
