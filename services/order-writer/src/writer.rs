//! One step moves a stream's new orders into Postgres. The orders, their units and the cursor
//! commit together, so a crash anywhere either repeats the whole step or none of it.

use breaker::Outage;
use chrono::Utc;
use database::{Connection, Cursor, SaleTotals, Unpaid};
use domain::{Code, Result, SaleId};
use foldhash::HashMap;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use ledger::{Batch, Link, ORDERS_PER_READ, State};
use operations::Stores;

use crate::diagnosis::{self, Mismatch};
use crate::rebuilder;

/// With replicas each read takes a connection, and purchases need the others.
const READS_AT_ONCE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// The ledger's bell will ring for the next order.
    Idle,
    /// More may be queued by now, or another writer is at work.
    Busy,
    /// The sale needs a step of its own, now.
    Behind,
}

enum Found {
    Work(Box<Work>),
    Mismatch(Cursor, Mismatch),
    Nothing(Progress),
}

/// A sale whose cursor is locked, and whose ledger continues from there.
struct Work {
    cursor: Cursor,
    standing: SaleTotals,
    state: State,
    batches: Vec<Batch>,
}

impl Work {
    /// Whether an API or admin instance has left a change undelivered, or an expiry has made one.
    fn lacks_changes(&self) -> bool {
        self.state.prepared || self.state.applied != self.standing.terms.last_change
    }
}

/// A step for one sale, which also mends its ledger and delivers its changes.
pub async fn write(stores: &Stores, sale: SaleId) -> Result<Progress> {
    let mut db = stores.database.begin().await?;
    let mut work = match read(stores, &mut db, &[sale]).await?.remove(0)? {
        Found::Work(work) => *work,
        Found::Mismatch(cursor, trouble) => {
            return rebuilder::handle(stores, db, cursor, trouble).await;
        }
        Found::Nothing(progress) => return Ok(progress),
    };
    match commit(&mut db, std::slice::from_mut(&mut work)).await {
        Err(refusal) if refusal.code == Code::WrongStatus => {
            db.rollback().await?;
            drop(db);
            return rebuilder::rebuild(stores, sale, Mismatch::Lost("Postgres refused an order"))
                .await;
        }
        committed => committed?,
    }
    let progress = trim(stores, &work).await?;
    if !work.lacks_changes() {
        return Ok(progress);
    }
    if work.state.prepared {
        db.add_empty_change(sale, work.state.applied).await?;
    }
    stores.deliver(&mut db, sale).await?;
    Ok(progress.max(Progress::Busy))
}

/// One step for several sales, since a transaction costs as much as a hundred orders. A sale that
/// needs more than its orders written is left `Behind`, so that it holds up no other.
pub async fn write_together(stores: &Stores, sales: &[SaleId]) -> Vec<Progress> {
    static OUTAGE: Outage = Outage::new("writing several sales at once");
    let progress = OUTAGE.observe(try_together(stores, sales).await).unwrap_or_default();
    sales.iter().map(|sale| *progress.get(sale).unwrap_or(&Progress::Behind)).collect()
}

async fn try_together(stores: &Stores, sales: &[SaleId]) -> Result<HashMap<SaleId, Progress>> {
    let mut db = stores.database.begin().await?.with_short_lock_timeout().await?;
    let (mut progress, mut work) = (HashMap::default(), Vec::new());
    for (sale, found) in sales.iter().zip(read(stores, &mut db, sales).await?) {
        match found {
            Ok(Found::Work(one)) if !one.lacks_changes() => work.push(*one),
            Ok(Found::Nothing(so_far)) => progress.extend([(*sale, so_far)]),
            _ => {}
        }
    }
    commit(&mut db, &mut work).await?;
    let trims = work.iter().map(async |one| Some((one.cursor.sale, trim(stores, one).await.ok()?)));
    progress.extend(join_all(trims).await.into_iter().flatten());
    Ok(progress)
}

/// Cursors, then ledgers, then sales: in this order, no ledger can have moved past what Postgres
/// shows.
async fn read(
    stores: &Stores,
    db: &mut Connection,
    sales: &[SaleId],
) -> Result<Vec<Result<Found>>> {
    let most = ORDERS_PER_READ / sales.len();
    let read_ledger = |cursor: Cursor| async move {
        (cursor.sale, (stores.ledger(cursor.sale).entries_after(&cursor.entry, most).await, cursor))
    };
    let reads = stream::iter(db.try_lock_cursors(sales).await?).map(read_ledger);
    let mut ledgers: HashMap<_, _> = reads.buffer_unordered(READS_AT_ONCE).collect().await;
    let mut standings = db.standings(sales).await?;

    let found = |sale| {
        // A bell may be that of a ledger which belongs to another database.
        let Some(standing) = standings.remove(sale).filter(|sale| !sale.archived) else {
            return Ok(Found::Nothing(Progress::Idle));
        };
        let Some((ledger, cursor)) = ledgers.remove(sale) else {
            return Ok(Found::Nothing(Progress::Busy));
        };
        let (state, entries) = ledger?;
        let entry = entries.last().map_or(&cursor.entry, |last| &last.id).clone();
        Ok(match diagnosis::check(&cursor, &standing, &state, entries) {
            Ok(batches) => Found::Work(
                Work { cursor: Cursor { entry, ..cursor }, standing, state, batches }.into(),
            ),
            Err(trouble) => Found::Mismatch(cursor, trouble),
        })
    };
    Ok(sales.iter().map(found).collect())
}

async fn commit(db: &mut Connection, work: &mut [Work]) -> Result<()> {
    let (mut unpaid, mut moved) = (Vec::new(), Vec::new());
    for Work { cursor, standing, batches, .. } in work.iter_mut() {
        let Some(last) = batches.last() else { continue };
        let units: i64 = batches.iter().map(Batch::units).sum();
        (cursor.link, cursor.written) = (last.link.0, last.accepted);
        cursor.units += units;
        moved.push((&*cursor, units));
        let mut orders: Vec<_> = batches.drain(..).flat_map(|batch| batch.orders).collect();
        // In index order, neighbouring rows find their page still hot.
        orders.sort_unstable_by_key(|order| order.id);
        unpaid.push(Unpaid { sale: cursor.sale, pay_by: standing.pay_by, orders });
    }
    if !moved.is_empty() {
        db.copy_orders(&unpaid).await?;
        db.advance(&moved).await?;
    }
    for Work { cursor, standing, state, .. } in &*work {
        if state.applied > standing.delivered {
            db.mark_delivered(cursor.sale, state.applied).await?;
        }
    }
    db.commit().await?;
    unpaid.iter().for_each(count);
    Ok(())
}

fn count(Unpaid { orders, .. }: &Unpaid) {
    metrics::counter!("seckill_orders_written_total").increment(orders.len() as u64);
    if let Some(oldest) = orders.iter().map(|order| order.placed_at).min() {
        let lag = (Utc::now() - oldest).as_seconds_f64();
        metrics::histogram!("seckill_writer_lag_seconds").record(lag.max(0.0));
    }
}

/// Drops what has been committed from the stream, and says what is left.
async fn trim(stores: &Stores, Work { cursor, state, .. }: &Work) -> Result<Progress> {
    let Cursor { sale, epoch, ref entry, link, written, .. } = *cursor;
    let backlog = match state.backlog() {
        0 => 0,
        _ => stores.ledger(sale).trim(epoch, entry, Link(link), written).await?,
    };
    Ok(match backlog {
        _ if written < state.accepted => Progress::Behind,
        0 => Progress::Idle,
        _ => Progress::Busy,
    })
}
