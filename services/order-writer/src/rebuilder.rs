//! Freeze, salvage, raise the epoch, load, reopen. A rebuilder that dies leaves a ledger that is
//! not ready, which makes the next writer start over under a higher epoch.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use database::{OrderRow, SaleTotals, Transaction};
use domain::{BuyerKey, Result, SaleId};
use foldhash::HashMap;
use ledger::{BuyerRecord, Change, Head, Link, Loaded};
use operations::Stores;
use uuid::Uuid;

use crate::diagnosis::Mismatch;
use crate::{Progress, Step, recovery, salvage};

const ROWS_PER_READ: i64 = 20_000;
/// One call holds Redis for about a millisecond, so other sales go on.
const RECORDS_PER_CALL: usize = 1_000;

pub async fn rebuild(stores: &Stores, sale: SaleId, reason: &'static str) -> Result<Step> {
    match stores.database.connection().await?.try_lock_cursor(sale).await? {
        Some((_, cursor)) if cursor.recovering || cursor.stopped.is_some() => {
            Ok(Progress::Behind.into())
        }
        Some((transaction, _)) => {
            handle(stores, transaction, sale, Mismatch::LedgerWrong(reason)).await
        }
        None => Ok(Progress::Locked.into()),
    }
}

/// `transaction` holds the cursor's lock.
pub async fn handle(
    stores: &Stores,
    transaction: Transaction,
    sale: SaleId,
    mismatch: Mismatch,
) -> Result<Step> {
    let (ledger, mut transaction) = (stores.ledger(sale), transaction.with_long_timeout());
    let totals = transaction.totals(sale, None).await?;
    let slug = totals.slug.as_str();
    let (reason, newest) = match mismatch {
        Mismatch::LedgerWrong(reason) => (reason, totals.cursor.epoch),
        Mismatch::Recovering => {
            ("the operator asked", ledger.state().await?.epoch.max(totals.cursor.epoch))
        }
        Mismatch::NewerFormat => return Ok(leave_alone(slug)),
        Mismatch::Stopped => {
            return Ok(ledger.freeze(i64::MAX).await.map(|_| Progress::Idle)?.into());
        }
        Mismatch::PostgresRestored(reason) => {
            ledger.freeze(i64::MAX).await?;
            let reason =
                format!("{reason}; see the runbook, then run `seckill sale recover {slug}`");
            return stop(transaction, &totals, &reason).await;
        }
    };

    let head = ledger.freeze(newest).await?;
    // This also waits for a withdrawal or an edit that the old ledger had prepared for.
    transaction.lock_totals(sale, None).await?;
    if let Err(error) = transaction.recount_units(sale).await {
        let database::Error::Refused(_) = error else { return Err(error.into()) };
        let reason = format!(
            "its order rows hold more units than there are; mend them, then run `seckill sale recover {slug}`"
        );
        return stop(transaction.rollback().await?.begin().await?, &totals, &reason).await;
    }
    if let Mismatch::Recovering = mismatch {
        let Some(recovered) = recovery::run(transaction, &ledger, sale).await? else {
            tracing::error!(
                sale = slug,
                "the recovery found conflicts, and the sale stays stopped"
            );
            return Ok(Progress::Idle.into());
        };
        transaction = recovered;
    }
    salvage::run(&mut transaction, &ledger, sale).await?;
    let (epoch, first) = (newest + 1, Link::random());
    transaction.begin_epoch(sale, epoch, first.0).await?;
    drop(transaction.commit().await?);

    if !load(stores, sale, epoch, &head, first).await? {
        return Ok(Progress::Busy.into());
    }
    metrics::counter!("seckill_rebuilds_total").increment(1);
    tracing::warn!(sale = slug, reason, epoch, "the ledger was rebuilt from Postgres");
    Ok(Progress::Idle.into())
}

async fn stop(mut transaction: Transaction, totals: &SaleTotals, reason: &str) -> Result<Step> {
    transaction.stop_sale(totals.id, reason).await?;
    transaction.commit().await?;
    metrics::counter!("seckill_sales_stopped_total").increment(1);
    tracing::error!(sale = %totals.slug, reason, "the sale is stopped");
    Ok(Progress::Idle.into())
}

fn leave_alone(slug: &str) -> Step {
    static SAID: AtomicBool = AtomicBool::new(false);
    metrics::counter!("seckill_newer_formats_total").increment(1);
    if !SAID.swap(true, Relaxed) {
        tracing::error!(
            sale = slug,
            "a ledger has a newer format and is left alone; upgrade this instance"
        );
    }
    Progress::Idle.into()
}

/// Returns false when another rebuild has taken over.
async fn load(stores: &Stores, sale: SaleId, epoch: i64, head: &Head, first: Link) -> Result<bool> {
    let (ledger, mut snapshot) = (stores.ledger(sale), stores.database.snapshot().await?);
    if !snapshot.claim_rebuild(sale, epoch).await? || !ledger.begin(epoch, head, first).await? {
        return Ok(false);
    }
    let totals = snapshot.totals(sale, None).await?;
    let (mut after, mut unfinished, mut loaded) = (
        Some(Uuid::nil()),
        Vec::new(),
        Loaded { joined: totals.joined, ..Loaded::nothing(&totals.terms) },
    );
    while let Some(id) = after {
        let page = snapshot.order_rows_after(sale, id, ROWS_PER_READ).await?;
        let last = page.get(ROWS_PER_READ as usize - 1).map(|row| row.order.id);
        // The last buyer of a full page may have more orders on the next.
        let finished: Vec<OrderRow>;
        (unfinished, finished) = (unfinished.into_iter().chain(page))
            .partition(|row| last.is_some_and(|id| id.shares_range(row.order.id)));
        for records in by_buyer(finished, totals.buyer_key).chunks(RECORDS_PER_CALL) {
            if !ledger.load(epoch, records).await? {
                return Ok(false);
            }
            loaded.add(records);
        }
        after = last.map(|id| id.0);
    }
    let last_change = Change { number: totals.last_change, link: Link(totals.change_link) };
    let opened = ledger.open(epoch, &loaded, &totals.terms, last_change).await?;
    snapshot.commit().await?;
    Ok(opened)
}

fn by_buyer(rows: Vec<OrderRow>, key: BuyerKey) -> Vec<BuyerRecord> {
    let mut orders = HashMap::<_, Vec<_>>::default();
    for row in rows {
        orders.entry(row.buyer_hash(key)).or_default().push(row.order);
    }
    orders.into_iter().map(|(buyer, orders)| BuyerRecord { buyer, orders }).collect()
}
