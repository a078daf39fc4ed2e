//! Finds an order in either store. A crowd that polls shares its calls to both.

use std::sync::Arc;
use std::time::Duration;

use batch::{Batcher, Limits};
use database::OrderRange;
use domain::{
    Buyer, BuyerHash, CatalogEntry, Error, Order, OrderId, Placed, Result, SaleId, Status, Terms,
    Transition,
};
use ledger::{BuyersOrders, LedgerOrder};
use tokio::time::{Instant, sleep};

use crate::Stores;
use crate::transitions::{self, TransitionBatcher};

/// How long a request about a queued order waits for the writer.
const WRITER_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_millis(10);
/// Each look-up can return all of one buyer's orders. With two calls, one that hangs stops no other.
const LOOK_UPS: Limits = Limits::new(128, 2);

/// Lists can be long, so they never share a call with single orders.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Wanted {
    One,
    List,
}

pub struct Orders {
    pub(crate) stores: Stores,
    rows: Arc<Batcher<Wanted, OrderRange, Vec<Order>>>,
    records: Arc<Batcher<SaleId, BuyerHash, Record>>,
    transitions: TransitionBatcher,
}

struct Record {
    terms: Arc<Terms>,
    orders: Vec<LedgerOrder>,
}

/// What the ledger remembers of a buyer: each order as it was placed.
struct Remembered {
    order: Order,
    /// If not, only Postgres knows its status.
    still_queued: bool,
}

impl Orders {
    pub fn new(stores: &Stores) -> Self {
        let (database, ledgers) = (stores.database.clone(), stores.clone());
        let rows = Batcher::new(LOOK_UPS, move |_, ranges: Vec<_>| {
            let database = database.clone();
            async move { Ok(database.connection().await?.orders_in(&ranges).await?) }
        });
        let records = Batcher::new(LOOK_UPS, move |sale, buyers: Vec<_>| {
            let ledger = ledgers.ledger(sale);
            async move {
                let BuyersOrders { terms, by_buyer } = ledger.orders_of(&buyers).await?;
                let terms = Arc::new(terms);
                Ok(by_buyer
                    .into_iter()
                    .map(|orders| Record { terms: terms.clone(), orders })
                    .collect())
            }
        });
        Self {
            stores: stores.clone(),
            rows,
            records,
            transitions: transitions::batcher(stores.clone()),
        }
    }

    /// A buyer's own order, from the moment of its 202.
    pub async fn own(&self, sale: &CatalogEntry, buyer: &Buyer, id: OrderId) -> Result<Order> {
        if !OrderId::range_of(sale.id, buyer).contains(&id) {
            return Err(Error::no_such_order());
        }
        let written = self.own_row(sale, buyer, id).await;
        if let Ok(Some(order)) = written {
            return Ok(order);
        }
        match self.remembered(sale, buyer).await?.into_iter().find(|one| one.order.id == id) {
            Some(one) if one.still_queued => Ok(one.order),
            Some(one) => written.map(|_| one.order),
            None => written.and(Err(Error::no_such_order())),
        }
    }

    /// All of a buyer's orders, oldest first.
    pub async fn all_of(&self, sale: &CatalogEntry, buyer: &Buyer) -> Result<Vec<Order>> {
        let remembered = self.remembered(sale, buyer).await?;
        let written =
            self.rows.submit(Wanted::List, (sale.id, OrderId::range_of(sale.id, buyer))).await;
        let written = match written {
            Err(_) if !sale.archived && remembered.iter().all(|one| one.still_queued) => Vec::new(),
            written => written?,
        };
        let mut orders = self.keep_own(sale, buyer, written).await?;
        for Remembered { order, .. } in remembered {
            if orders.iter().all(|written| written.id != order.id) {
                orders.push(order);
            }
        }
        orders.sort_by_key(|order| (order.placed_at, order.id));
        Ok(orders)
    }

    /// Any order, from Postgres. The ledger can't find one by its ID alone, so an order that is
    /// missing gets the time to be written.
    pub async fn written(&self, sale: &CatalogEntry, id: OrderId) -> Result<Order> {
        if let Some(order) = self.row(sale.id, id).await? {
            return Ok(order);
        }
        if !sale.archived {
            self.stores.wait_for_writer(sale.id).await?;
        }
        self.row(sale.id, id).await?.ok_or_else(Error::no_such_order)
    }

    /// Safe to repeat. Units that the transition returns are on sale again before it answers.
    pub async fn apply(
        &self,
        sale: &CatalogEntry,
        order: &Order,
        transition: Transition,
    ) -> Result<Order> {
        if order.status == Status::Queued || order.status == Status::Waiting {
            self.written(sale, order.id).await?;
        }
        self.transitions.submit(sale.id, (order.id, transition)).await?
    }

    /// What Postgres has now of one of a buyer's orders.
    pub async fn own_row(
        &self,
        sale: &CatalogEntry,
        buyer: &Buyer,
        id: OrderId,
    ) -> Result<Option<Order>> {
        let row = self.row(sale.id, id).await?;
        Ok(self.keep_own(sale, buyer, Vec::from_iter(row)).await?.pop())
    }

    /// Drops other buyers' orders. Those that lost this buyer's name in a restore get it back.
    async fn keep_own(
        &self,
        sale: &CatalogEntry,
        buyer: &Buyer,
        mut orders: Vec<Order>,
    ) -> Result<Vec<Order>> {
        let hash = sale.buyer_key.hash(buyer);
        orders.retain(|order| order.buyer == *buyer || order.buyer_hash == Some(hash));
        if orders.iter().any(|order| order.buyer_hash.is_some() && !order.buyer_erased) {
            self.stores.database.connection().await?.name_buyer(sale.id, buyer, hash).await?;
        }
        orders
            .iter_mut()
            .filter(|order| order.buyer_hash.is_some())
            .for_each(|order| order.buyer = buyer.clone());
        Ok(orders)
    }

    async fn row(&self, sale: SaleId, id: OrderId) -> Result<Option<Order>> {
        Ok(self.rows.submit(Wanted::One, (sale, id..=id)).await?.pop())
    }

    async fn remembered(&self, sale: &CatalogEntry, buyer: &Buyer) -> Result<Vec<Remembered>> {
        if sale.archived {
            return Ok(Vec::new());
        }
        let hash = sale.buyer_key.hash(buyer);
        let Record { terms, orders } = self.records.submit(sale.id, hash).await?;
        let remembered = orders.into_iter().map(|LedgerOrder { order, queued }| {
            let (placed, variant) =
                (Placed { buyer: buyer.clone(), order }, sale.variant_id(order.variant));
            let ticket = order.is_entry(terms.draw_at).then_some(hash.into());
            let order = Order::from_ledger(sale.slug.clone(), placed, variant, &terms.price);
            Remembered { still_queued: queued, order: Order { ticket, ..order } }
        });
        Ok(remembered.collect())
    }
}

pub(crate) fn still_writing() -> Error {
    Error::unavailable("Orders are still being written. Try again.")
}

impl Stores {
    /// Returns once every order accepted so far is in Postgres.
    pub(crate) async fn wait_for_writer(&self, sale: SaleId) -> Result<()> {
        let (ledger, deadline) = (self.ledger(sale), Instant::now() + WRITER_TIMEOUT);
        let first = ledger.state().await?.loaded()?;
        let mut now = first.clone();
        while (now.epoch, now.written) < (first.epoch, first.accepted) {
            if Instant::now() > deadline {
                return Err(still_writing());
            }
            sleep(POLL_EVERY).await;
            now = ledger.state().await?;
        }
        Ok(())
    }
}
