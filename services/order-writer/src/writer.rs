//! One step moves a stream's new orders into Postgres. The orders, their units and the cursor
//! commit together, so a crash anywhere either repeats the whole step or none of it.

use breaker::Outage;
use chrono::Utc;
use database::{
    Connection, Cursor, Error::Refused, NewOrders, OrderRow, SaleTotals, Transaction, UnitChanges,
};
use domain::{Buyer, Placed, RecordedOrder, Result, SaleId, Status};
use foldhash::HashMap;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use ledger::{Committed, Link, ORDERS_PER_READ, State, Winners};
use operations::Stores;

use crate::diagnosis::{self, Mismatch};
use crate::rebuilder;
use crate::remaining::{Fit, Remaining};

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

/// A sale whose cursor is locked, and whose ledger continues from there.
struct Work {
    totals: SaleTotals,
    state: State,
    /// As it will be after the commit.
    cursor: Cursor,
    unpaid: NewOrders,
    /// In the order of their arrival.
    waiting: Vec<OrderRow>,
    to_announce: Committed,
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
    let mut step = trim(stores, &work).await?;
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
            Ok(Found::Work(one))
                if !one.has_undelivered_changes() && one.state.unchecked_server.is_none() =>
            {
                work.push(&**one)
            }
            Ok(Found::Nothing(progress)) => steps.extend([(*sale, Step::from(*progress))]),
            _ => {}
        }
    }
    drop(commit(transaction, &work).await?);
    let trims = work.iter().map(async |one| Some((one.cursor.sale, trim(stores, one).await.ok()?)));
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
        let last_entry = entries.last().map(|last| last.id.clone());
        Ok(match diagnosis::check(&totals, &state, entries) {
            Ok(batches) => Found::Work(Work::new(totals, state, last_entry, batches).into()),
            Err(mismatch) => Found::Mismatch(mismatch),
        })
    };
    Ok((transaction, sales.iter().map(found).collect()))
}

impl Work {
    fn new(
        totals: SaleTotals,
        state: State,
        last_entry: Option<String>,
        batches: Vec<Winners>,
    ) -> Self {
        let (mut cursor, pay_by) = (totals.cursor.clone(), totals.pay_by());
        if let (Some(entry), Some(last)) = (last_entry, batches.last()) {
            (cursor.entry, cursor.link, cursor.written) = (entry, last.link.0, last.accepted);
        }
        let links = batches.iter().filter(|batch| batch.awaited).map(|batch| batch.link).collect();
        let mut orders: Vec<_> = batches.into_iter().flat_map(|batch| batch.orders).collect();
        cursor.units += orders.iter().map(|placed| placed.order.units_claimed()).sum::<i64>();
        let waiting = orders.extract_if(.., |placed| placed.order.status == Status::Waiting);
        let waiting = waiting
            .map(|Placed { buyer, order }| OrderRow { order, buyer, buyer_hash: None })
            .collect();
        // In index order, neighbouring rows find their page still hot.
        orders.sort_unstable_by_key(|placed| placed.order.id);
        let unpaid = NewOrders { sale: totals.id, pay_by, orders };
        Self { totals, state, cursor, unpaid, waiting, to_announce: Committed { pay_by, links } }
    }

    fn orders(&self) -> impl Iterator<Item = (&Buyer, &RecordedOrder)> {
        let unpaid = self.unpaid.orders.iter().map(|placed| (&placed.buyer, &placed.order));
        unpaid.chain(self.waiting.iter().map(|row| (&row.buyer, &row.order)))
    }

    /// Whether an instance has left a change undelivered, or has died while preparing one.
    fn has_undelivered_changes(&self) -> bool {
        self.state.prepared || self.state.applied != self.totals.last_change
    }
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
    with_orders.iter().for_each(|one| report(one));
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
        // A recovered row has only its buyer's hash. A new order supplies the name.
        let recovered_buyers: Vec<_> = rows().filter_map(|row| row.buyer_hash).collect();
        let mut remaining = Remaining::behind_the_line(totals);
        remaining.set_earlier_orders(rows());
        for (buyer, order) in one.orders() {
            let hash = totals.buyer_key.hash(buyer);
            if remaining.take(hash, order) != Fit::Fits {
                return Ok(None);
            } else if recovered_buyers.contains(&hash) {
                transaction.name_buyer(totals.id, buyer, hash).await?;
            }
            units.count_new(totals.id, order);
        }
    }
    Ok(Some(units))
}

fn report(work @ Work { totals, .. }: &Work) {
    metrics::counter!("seckill_orders_written_total").increment(work.orders().count() as u64);
    if let Some(oldest) = work.orders().map(|(_, order)| order.placed_at).min() {
        let lag = (Utc::now() - oldest).as_seconds_f64();
        metrics::histogram!("seckill_writer_lag_seconds").record(lag.max(0.0));
    }
    for (_, order) in work.orders() {
        let _span =
            tracing::debug_span!(target: "order", "order", id = %order.id, sale = %totals.slug)
                .entered();
        tracing::debug!(target: "order", "written");
    }
}

/// Drops what has been committed from the stream, and says what is left.
async fn trim(stores: &Stores, Work { cursor, state, to_announce, .. }: &Work) -> Result<Step> {
    let Cursor { sale, epoch, ref entry, link, written, .. } = *cursor;
    let backlog = match state.backlog() {
        0 => 0,
        _ => stores.ledger(sale).trim(epoch, entry, Link(link), written, to_announce).await?,
    };
    let progress = match backlog {
        _ if written < state.accepted => Progress::Behind,
        0 => Progress::Idle,
        _ => Progress::Busy,
    };
    Ok(Step { progress, awaited: state.awaited })
}
