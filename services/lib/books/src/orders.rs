use std::time::Duration;

use domain::{Buyer, Code, Error, Listing, Order, OrderId, Result, Status};
use store::Step;
use tokio::time::{Instant, sleep};

use crate::Books;

/// How long a request about a queued order waits for the writer.
const WRITER_PATIENCE: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_millis(10);

/// What the ledger remembers of a buyer: each order as it was placed.
struct Remembered {
    order: Order,
    /// If not, only Postgres knows its status.
    still_queued: bool,
}

impl Books {
    /// A buyer's own order, from the moment of its 202.
    pub async fn order_of(&self, sale: &Listing, buyer: &Buyer, id: OrderId) -> Result<Order> {
        if !OrderId::range_of(sale.id, buyer).contains(&id) {
            return Err(Error::no_such_order());
        }
        let written = async { self.store.db().await?.order(sale.id, id).await }.await;
        if let Ok(Some(order)) = written {
            return if order.buyer == *buyer { Ok(order) } else { Err(Error::no_such_order()) };
        }
        match self.remembered(sale, buyer).await?.into_iter().find(|one| one.order.id == id) {
            Some(one) if one.still_queued => Ok(one.order),
            Some(one) => written.map(|_| one.order),
            None => written.and(Err(Error::no_such_order())),
        }
    }

    /// All of a buyer's orders, oldest first.
    pub async fn orders_of(&self, sale: &Listing, buyer: &Buyer) -> Result<Vec<Order>> {
        let remembered = self.remembered(sale, buyer).await?;
        let written = async { self.store.db().await?.orders_of(sale.id, buyer).await }.await;
        let mut orders = match written {
            Err(_) if !sale.archived && remembered.iter().all(|one| one.still_queued) => Vec::new(),
            written => written?,
        };
        for Remembered { order, .. } in remembered {
            if orders.iter().all(|written| written.id != order.id) {
                orders.push(order);
            }
        }
        orders.sort_by_key(|order| (order.placed_at, order.id));
        Ok(orders)
    }

    async fn remembered(&self, sale: &Listing, buyer: &Buyer) -> Result<Vec<Remembered>> {
        if sale.archived {
            return Ok(Vec::new());
        }
        let (state, recorded) = self.ledger(sale.id).orders_of(buyer).await?;
        let remembered = recorded.into_iter().map(|one| Remembered {
            still_queued: one.number > state.written,
            order: Order::queued(sale.slug.clone(), one.order, &state.price),
        });
        Ok(remembered.collect())
    }

    /// Any order, from Postgres. The ledger can't find one by its ID alone, so an order that is
    /// missing gets the time to be written.
    pub async fn written_order(&self, sale: &Listing, id: OrderId) -> Result<Order> {
        if let Some(order) = self.store.db().await?.order(sale.id, id).await? {
            return Ok(order);
        }
        if !sale.archived {
            self.wait_for_writer(sale).await?;
        }
        self.store.db().await?.order(sale.id, id).await?.ok_or_else(Error::no_such_order)
    }

    /// Returns once every order accepted so far is in Postgres.
    async fn wait_for_writer(&self, sale: &Listing) -> Result<()> {
        let (ledger, deadline) = (self.ledger(sale.id), Instant::now() + WRITER_PATIENCE);
        let first = ledger.state().await?.loaded()?;
        let mut now = first.clone();
        while (now.epoch, now.written) < (first.epoch, first.accepted) {
            if Instant::now() > deadline {
                return Err(Error::unavailable("Orders are still being written. Try again."));
            }
            sleep(POLL_EVERY).await;
            now = ledger.state().await?;
        }
        Ok(())
    }

    /// Safe to repeat. Units that the step returns are on sale again before it answers.
    pub async fn take_step(&self, sale: &Listing, order: &Order, step: &Step) -> Result<Order> {
        let id = order.id;
        if order.status == Status::Queued {
            self.written_order(sale, id).await?;
        }
        let mut db = self.store.db().await?;
        let taken = db.take_step(sale.id, id, step).await?;
        let order = db.order(sale.id, id).await?.ok_or_else(Error::no_such_order)?;
        let repeated = match step {
            Step::Pay { reference } => {
                order.status == Status::Paid && order.payment_reference.as_ref() == Some(reference)
            }
            Step::Cancel => order.status == Status::Cancelled,
            Step::Refund { reference, .. } => order.refund_reference.as_ref() == Some(reference),
            Step::Extend { .. } => {
                order.status == Status::Unpaid && (taken || !db.is_overdue(sale.id, id).await?)
            }
        };
        if !taken && !repeated {
            return Err(wrong_status(step, order.status));
        }
        if matches!(step, Step::Cancel | Step::Refund { .. }) {
            self.deliver(&mut db, sale.id).await?;
        }
        Ok(order)
    }
}

fn wrong_status(step: &Step, status: Status) -> Error {
    let detail = match (step, status) {
        (Step::Pay { .. }, Status::Paid) | (Step::Refund { .. }, Status::Refunded) => {
            format!("The order is already {status}, with another reference.")
        }
        (Step::Pay { .. } | Step::Extend { .. }, Status::Unpaid) => {
            "The time to pay is over.".into()
        }
        _ => format!("The order is {status}."),
    };
    Error::new(Code::WrongStatus, detail)
}
