//! Blocking a buyer, and erasing their name.

use std::sync::Arc;
use std::time::Duration;

use database::{FeedSubscriber, OrderFilter, SearchPosition, SharedSettings};
use domain::{
    Buyer, BuyerHash, BuyerKey, CatalogEntry, Code, Error, Order, Result, Status, Transition,
};
use foldhash::HashSet;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::RwLock;

use crate::orders::still_writing;
use crate::{Catalog, Orders};

/// Other instances hear of a block within a few milliseconds. A purchase that passed one of them
/// just before has reached its ledger after this.
const PURCHASES_END_WITHIN: Duration = Duration::from_millis(300);
const LEDGERS_AT_ONCE: usize = 64;

/// Each instance's copy, so that a purchase asks no store.
#[derive(Default)]
pub struct BlockedBuyers(RwLock<(BuyerKey, HashSet<BuyerHash>)>);

impl BlockedBuyers {
    pub fn check(&self, buyer: &Buyer) -> Result<()> {
        let (key, hashes) = &*self.0.read();
        match !hashes.is_empty() && hashes.contains(&key.hash(buyer)) {
            true => Err(Error::new(Code::Blocked, "The shop has blocked this buyer.")),
            false => Ok(()),
        }
    }
}

impl FeedSubscriber for BlockedBuyers {
    fn settings_changed(&self, settings: &SharedSettings) {
        let blocked = (settings.block_key, settings.blocked_buyers.iter().copied().collect());
        *self.0.write() = blocked;
    }
}

fn is_unsettled(order: &Order) -> bool {
    matches!(order.status, Status::Unpaid | Status::Waiting)
}

impl Orders {
    /// Returns the orders that it cancelled. Safe to repeat.
    pub async fn block(&self, catalog: &Catalog, buyer: &Buyer) -> Result<Vec<Order>> {
        self.stores.database.connection().await?.block_buyer(buyer).await?;
        tokio::time::sleep(PURCHASES_END_WITHIN).await;
        if self.keeps_queued_order(catalog, buyer).await? {
            return Err(still_writing());
        }
        let mut cancelled = Vec::new();
        for order in self.rows_in_all_sales(buyer).await?.into_iter().filter(is_unsettled) {
            match self.apply(&*catalog.find(order.sale.as_str())?, &order, Transition::Cancel).await
            {
                // It was paid, or has expired, in the meantime.
                Err(error) if error.code == Code::WrongStatus => {}
                result => cancelled.push(result?),
            }
        }
        Ok(cancelled)
    }

    /// Returns how many orders had the name. Safe to repeat. Redis has a name only while its order is queued.
    pub async fn erase(&self, catalog: &Catalog, buyer: &Buyer) -> Result<usize> {
        let refuse = |what: String| {
            Error::new(
                Code::WrongStatus,
                format!("The buyer has {what}. It must be paid or cancelled first."),
            )
        };
        if self.keeps_queued_order(catalog, buyer).await? {
            return Err(refuse("a queued order".into()));
        }
        let orders = self.rows_in_all_sales(buyer).await?;
        if let Some(Order { id, status, sale, .. }) =
            orders.iter().find(|order| is_unsettled(order))
        {
            return Err(refuse(format!("the {status} order {id} in {sale}")));
        }
        for in_sale in orders.chunk_by(|one, other| one.sale == other.sale) {
            let sale = catalog.find(in_sale[0].sale.as_str())?;
            let (mut transaction, _) = self.stores.begin_change(sale.id).await?;
            transaction.erase_from_orders(sale.id, buyer, sale.buyer_key.hash(buyer)).await?;
            transaction.commit().await?;
        }
        let mut transaction = self.stores.database.begin().await?.with_long_timeout();
        transaction.erase_from_copies(buyer).await?;
        transaction.commit().await?;
        Ok(orders.len())
    }

    async fn rows_in_all_sales(&self, buyer: &Buyer) -> Result<Vec<Order>> {
        let filter = OrderFilter { buyer: Some(buyer.clone()), ..OrderFilter::default() };
        let mut connection = self.stores.database.connection().await?.with_long_timeout();
        let found = connection.find_orders(&filter, SearchPosition::START, i64::MAX).await?;
        Ok(found.into_iter().map(|(_, order)| order).collect())
    }

    /// Whether one is still queued after the writer has had its time.
    async fn keeps_queued_order(&self, catalog: &Catalog, buyer: &Buyer) -> Result<bool> {
        let in_sale = |sale: Arc<CatalogEntry>| async move {
            let record =
                self.stores.ledger(sale.id).orders_of(&[sale.buyer_key.hash(buyer)]).await?;
            let is_queued = record.by_buyer.iter().flatten().any(|order| order.queued);
            Ok(is_queued && self.stores.wait_for_writer(sale.id).await.is_err())
        };
        let answers =
            stream::iter(catalog.live_sales()).map(in_sale).buffer_unordered(LEDGERS_AT_ONCE);
        answers.try_any(std::future::ready).await
    }
}
