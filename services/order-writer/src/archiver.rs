use std::time::Duration;

use domain::{Result, SaleId};
use operations::Stores;

use crate::diagnosis;

/// Takes each finished sale one stage further, and returns how many left Redis. Archiving and
/// unlinking are separate rounds, so instances hear of the first before the second happens.
pub async fn archive(stores: &Stores, closed_for: Duration) -> Result<u64> {
    let mut connection = stores.database.connection().await?;
    connection.close_ended_sales().await?;
    let sales = connection.settled_sales(closed_for).await?;
    drop(connection);
    let (mut unlinked, mut failure) = (0, Ok(()));
    for sale in sales {
        match archive_or_unlink(stores, sale).await {
            Ok(gone) => unlinked += u64::from(gone),
            // One shard's trouble must not keep the others' sales.
            Err(error) => failure = Err(error),
        }
    }
    failure.map(|()| unlinked)
}

async fn archive_or_unlink(stores: &Stores, sale: SaleId) -> Result<bool> {
    let (ledger, connection) = (stores.ledger(sale), stores.database.connection().await?);
    let Some((mut transaction, cursor)) = connection.try_lock_cursor(sale).await? else {
        return Ok(false);
    };
    let (state, _) = ledger.entries_after(&cursor.entry, 0).await?;
    let totals = transaction.totals(sale, Some(state.applied)).await?;
    let is_settled = state.applied == totals.last_change
        && totals.unpaid.iter().all(|units| *units == 0)
        && !totals.has_waiting_orders();
    if totals.archived {
        ledger.remove().await?;
        transaction.mark_unlinked(sale).await?;
    } else if is_settled && diagnosis::check(&totals, &state, Vec::new()).is_ok() {
        transaction.archive(sale).await?;
    }
    transaction.commit().await?;
    Ok(totals.archived)
}
