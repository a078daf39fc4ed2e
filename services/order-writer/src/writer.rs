//! One step moves a stream's new orders into Postgres. The orders, their units and the cursor
//! commit together, so a crash anywhere either repeats the whole step or none of it.

use breaker::Outage;
use database::{Connection, Cursor, Error::Refused, Transaction, UnitChanges};
use domain::{Result, SaleId};
use foldhash::HashMap;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use ledger::ORDERS_PER_READ;
use operations::Stores;

use crate::diagnosis::Mismatch;
use crate::rebuilder;
use crate::work::Work;

/// With replicas each read takes a connection, and purchases need the others.
const READS_AT_ONCE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// The ledger will wake a writer for its next order.
    Idle,
    /// More may be queued by now.
    Busy,
    /// The sale needs a step of its own, now.
    Behind,
    /// Another writer is at work on it.
    Locked,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub progress: Progress,
    /// The sale's buyers wait for its steps, so the next one should not wait for more orders.
    pub awaited: bool,
}

impl From<Progress> for Step {
    fn from(progress: Progress) -> Self {
        Self { progress, awaited: false }
    }
}

enum Found {
    Work(Box<Work>),
    Mismatch(Mismatch),
    Nothing(Progress),
}

/// A step for one sale, which also rebuilds its ledger and delivers its changes.
pub async fn write(stores: &Stores, sale: SaleId) -> Result<Step> {
    let (transaction, mut found) = read(stores, &[sale]).await?;
    let work = match found.remove(0)? {
        Found::Work(work) => *work,
        Found::Mismatch(mismatch) => {
            return rebuilder::handle(stores, transaction, sale, mismatch).await;
        }
        Found::Nothing(progress) => return Ok(progress.into()),
    };
    let mut connection = match commit(transaction, &[&work]).await {
        Err(Refused(_)) => {
            return rebuilder::rebuild(stores, sale, "Postgres refused an order").await;
        }
        committed => committed?,
    };
    let mut step = work.trim(stores).await?;
    if work.state.prepared {
        connection.add_empty_change(sale, work.state.applied).await?;
    }
    if work.has_undelivered_changes() {
        stores.deliver(&mut connection, sale).await?;
        step.progress = step.progress.max(Progress::Busy);
    }
    if let Some(server) = &work.state.unchecked_server {
        stores.ledger(sale).mark_checked(work.cursor.epoch, server).await?;
    }
    Ok(step)
}

/// One step for several sales, since a transaction costs as much as a hundred orders. A sale that
/// needs more than its orders written is left `Behind`, so that it holds up no other.
pub async fn write_together(stores: &Stores, sales: &[SaleId]) -> Vec<Step> {
    static OUTAGE: Outage = Outage::new("writing several sales at once");
    let steps = OUTAGE.observe(try_together(stores, sales).await).unwrap_or_default();
    sales.iter().map(|sale| steps.get(sale).copied().unwrap_or(Progress::Behind.into())).collect()
}

async fn try_together(stores: &Stores, sales: &[SaleId]) -> Result<HashMap<SaleId, Step>> {
    let (transaction, found) = read(stores, sales).await?;
    let (mut steps, mut work) = (HashMap::default(), Vec::new());
    for (sale, found) in sales.iter().zip(&found) {
        match found {
            Ok(Found::Work(one)) if !one.needs_own_step() => work.push(&**one),
            Ok(Found::Nothing(progress)) => steps.extend([(*sale, Step::from(*progress))]),
            _ => {}
        }
    }
    drop(commit(transaction, &work).await?);
    let trims = work.iter().map(async |one| Some((one.cursor.sale, one.trim(stores).await.ok()?)));
    steps.extend(join_all(trims).await.into_iter().flatten());
    Ok(steps)
}

/// Cursors, then ledgers, then totals: in this order, no ledger can have moved past what Postgres
/// shows.
async fn read(stores: &Stores, sales: &[SaleId]) -> Result<(Transaction, Vec<Result<Found>>)> {
    let (mut transaction, cursors) =
        stores.database.connection().await?.try_lock_cursors(sales).await?;
    let most = ORDERS_PER_READ / sales.len();
    let read_ledger = |Cursor { sale, entry, .. }| async move {
        (sale, stores.ledger(sale).entries_after(&entry, most).await)
    };
    let reads = stream::iter(cursors).map(read_ledger);
    let mut ledgers: HashMap<_, _> = reads.buffer_unordered(READS_AT_ONCE).collect().await;
    let applied = |sale: &SaleId| ledgers.get(sale)?.as_ref().ok().map(|(state, _)| state.applied);
    let asked: Vec<_> = sales.iter().map(|sale| (*sale, applied(sale))).collect();
    let totals = transaction.totals_of(&asked).await?;
    let mut totals: HashMap<_, _> = totals.into_iter().map(|one| (one.id, one)).collect();

    let found = |sale| {
        // A wake message may come from a ledger of another database.
        let Some(totals) = totals.remove(sale).filter(|sale| !sale.archived) else {
            return Ok(Found::Nothing(Progress::Idle));
        };
        let Some(ledger) = ledgers.remove(sale) else {
            return Ok(Found::Nothing(Progress::Locked));
        };
        let (state, entries) = ledger?;
        Ok(match Work::check(totals, state, entries) {
            Ok(work) => Found::Work(work.into()),
            Err(mismatch) => Found::Mismatch(mismatch),
        })
    };
    Ok((transaction, sales.iter().map(found).collect()))
}

async fn commit(mut transaction: Transaction, work: &[&Work]) -> database::Result<Connection> {
    let with_orders: Vec<_> =
        work.iter().copied().filter(|one| one.orders().next().is_some()).collect();
    if !with_orders.is_empty() {
        let Some(units) = count_if_all_fit(&mut transaction, &with_orders).await? else {
            transaction.rollback().await?;
            return Err(Refused("an order does not fit".into()));
        };
        transaction
            .copy_orders(&with_orders.iter().map(|one| &one.unpaid).collect::<Vec<_>>())
            .await?;
        transaction
            .advance(&with_orders.iter().map(|one| &one.cursor).collect::<Vec<_>>(), &units)
            .await?;
        for one in with_orders.iter().filter(|one| !one.waiting.is_empty()) {
            transaction.insert_orders(&one.totals, &one.waiting).await?;
        }
    }
    for Work { totals, state, .. } in work {
        if state.applied > totals.delivered {
            transaction.mark_delivered(totals.id, state.applied).await?;
        }
    }
    let connection = transaction.commit().await?;
    with_orders.iter().for_each(|one| one.report());
    Ok(connection)
}

async fn count_if_all_fit(
    transaction: &mut Transaction,
    work: &[&Work],
) -> database::Result<Option<UnitChanges>> {
    let ranges = work
        .iter()
        .flat_map(|one| one.orders().map(|(_, order)| (one.totals.id, order.id.buyers_range())));
    let earlier = transaction.order_rows_of_sales(ranges.collect()).await?;
    let mut units = UnitChanges::default();
    for one @ Work { totals, .. } in work {
        let rows = || earlier.iter().filter(|(sale, _)| *sale == totals.id).map(|(_, row)| row);
        if !one.count_if_all_fit(rows(), &mut units) {
            return Ok(None);
        }
        // A recovered row has only its buyer's hash. A new order supplies the name.
        let recovered_buyers: Vec<_> = rows().filter_map(|row| row.buyer_hash).collect();
        if !recovered_buyers.is_empty() {
            for (buyer, _) in one.orders() {
                let hash = totals.buyer_key.hash(buyer);
                if recovered_buyers.contains(&hash) {
                    transaction.name_buyer(totals.id, buyer, hash).await?;
                }
            }
        }
    }
    Ok(Some(units))
}
