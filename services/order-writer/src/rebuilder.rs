//! Freeze, salvage, raise the epoch, load, reopen. A rebuilder that dies leaves a ledger that is
//! not open, which makes the next writer start over under a higher epoch.

use std::collections::BTreeMap;

use database::{Connection, Cursor, StoredOrder};
use domain::{Result, SaleId};
use ledger::{Account, Ledger, Link};
use operations::Stores;
use uuid::Uuid;

use crate::Progress;
use crate::diagnosis::Mismatch;
use crate::salvage::Salvage;

const ROWS_PER_READ: i64 = 20_000;
/// One call holds Redis for about a millisecond, so other sales go on.
const ACCOUNTS_PER_CALL: usize = 1_000;

pub async fn rebuild(stores: &Stores, sale: SaleId, trouble: Mismatch) -> Result<Progress> {
    let mut db = stores.database.begin().await?;
    match db.try_lock_cursor(sale).await? {
        Some(cursor) => handle(stores, db, cursor, trouble).await,
        None => Ok(Progress::Busy),
    }
}

/// `db` holds the cursor's lock.
pub async fn handle(
    stores: &Stores,
    db: Connection,
    cursor: Cursor,
    trouble: Mismatch,
) -> Result<Progress> {
    let (ledger, mut db) = (stores.ledger(cursor.sale), db.with_long_timeout());
    let slug = db.standing(cursor.sale).await?.slug;
    let reason = match trouble {
        Mismatch::Lost(reason) => reason,
        Mismatch::Recovering => "the operator asked",
        Mismatch::Stopped => return ledger.freeze(i64::MAX).await.map(|_| Progress::Idle),
        Mismatch::Restored(reason) => {
            ledger.freeze(i64::MAX).await?;
            let stopped =
                format!("{reason}; see the runbook, then run `seckill sale recover {slug}`");
            db.advance(&[(&Cursor { stopped: Some(stopped.clone()), ..cursor }, 0)]).await?;
            db.commit().await?;
            metrics::counter!("seckill_sales_stopped_total").increment(1);
            tracing::error!(sale = slug, reason = stopped, "the sale is stopped");
            return Ok(Progress::Idle);
        }
    };

    let newest = if cursor.recovering {
        ledger.state().await?.epoch.max(cursor.epoch)
    } else {
        cursor.epoch
    };
    let salvaged = ledger.freeze(newest).await?;
    let units = Salvage::run(&mut db, &ledger, &cursor).await?;
    let (epoch, entry, link) = (newest + 1, "0-0".into(), Link::random().0);
    let cursor = Cursor { epoch, entry, link, written: 0, units: 0, recovering: false, ..cursor };
    db.advance(&[(&cursor, units)]).await?;
    db.commit().await?;
    drop(db);

    if load(stores, &ledger, &cursor, salvaged).await? {
        metrics::counter!("seckill_rebuilds_total").increment(1);
        tracing::warn!(sale = slug, reason, epoch, "the ledger was rebuilt from Postgres");
    }
    Ok(Progress::Busy)
}

/// Returns false when another rebuild has taken over.
async fn load(
    stores: &Stores,
    ledger: &Ledger,
    cursor: &Cursor,
    salvaged: Option<Link>,
) -> Result<bool> {
    let (sale, epoch) = (cursor.sale, cursor.epoch);
    let mut db = stores.database.snapshot().await?;
    if db.try_lock_cursor(sale).await?.is_none_or(|locked| locked.epoch != epoch)
        || !ledger.begin(epoch, salvaged, Link(cursor.link)).await?
    {
        return Ok(false);
    }
    let (mut after, mut unfinished, mut buyers, mut held) = (Uuid::nil(), Vec::new(), 0, 0);
    loop {
        let page = db.holdings_after(sale, after, ROWS_PER_READ).await?;
        let last = page.last().map(|holding| holding.order.id);
        // The last buyer of a page may have more orders on the next.
        let all = unfinished.into_iter().chain(page);
        let finished: Vec<StoredOrder>;
        (unfinished, finished) =
            all.partition(|one| last.is_some_and(|id| id.shares_range(one.order.id)));
        for accounts in accounts(finished).chunks(ACCOUNTS_PER_CALL) {
            if !ledger.load(epoch, accounts).await? {
                return Ok(false);
            }
            buyers += accounts.len();
            held += accounts.iter().map(|account| account.held).sum::<i64>();
        }
        let Some(last) = last else { break };
        after = last.0;
    }
    let opened = ledger.open(epoch, buyers, held, &db.standing(sale).await?.terms).await?;
    db.commit().await?;
    Ok(opened)
}

fn accounts(holdings: Vec<StoredOrder>) -> Vec<Account> {
    let mut accounts = BTreeMap::new();
    for holding in holdings {
        let account = accounts.entry(holding.order.buyer.clone());
        let account = account.or_insert_with_key(|buyer| Account {
            buyer: buyer.clone(),
            held: 0,
            orders: Vec::new(),
        });
        account.held += holding.units();
        account.orders.push(holding.order);
    }
    accounts.into_values().collect()
}
