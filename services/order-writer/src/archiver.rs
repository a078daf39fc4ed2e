use std::time::Duration;

use domain::{Result, SaleId};
use ledger::{Link, Phase};
use operations::Stores;

/// Takes each finished sale one stage further, and returns how many left Redis. Archiving and
/// unlinking are separate rounds, so instances hear of the first before the second happens.
pub async fn archive(stores: &Stores, closed_for: Duration) -> Result<u64> {
    let mut db = stores.database.connection().await?;
    db.close_ended_sales().await?;
    let sales = db.settled_sales(closed_for).await?;
    drop(db);
    let (mut unlinked, mut failure) = (0, Ok(()));
    for sale in sales {
        match retire(stores, sale).await {
            Ok(gone) => unlinked += u64::from(gone),
            // One shard's trouble must not keep the others' sales.
            Err(error) => failure = Err(error),
        }
    }
    failure.map(|()| unlinked)
}

async fn retire(stores: &Stores, sale: SaleId) -> Result<bool> {
    let (ledger, mut db) = (stores.ledger(sale), stores.database.begin().await?);
    let Some(cursor) = db.try_lock_cursor(sale).await? else { return Ok(false) };
    let standing = db.standing(sale).await?;
    if standing.archived {
        ledger.remove().await?;
        db.mark_unlinked(sale).await?;
    } else {
        let (state, _) = ledger.entries_after(&cursor.entry, 0).await?;
        let sealed = state.phase == Phase::Open && state.applied == standing.terms.last_change;
        if sealed && (state.epoch, state.head) == (cursor.epoch, Link(cursor.link)) {
            db.archive(sale).await?;
        }
    }
    db.commit().await?;
    Ok(standing.archived)
}
