//! Where Redis is not trusted to keep an order, its buyer's 202 waits for the commit in Postgres.
//! The writer announces each commit by the links of its entries, so a whole batch is confirmed
//! without a query. When no announcement comes, the order's row is the proof.

use std::sync::{Arc, Weak};
use std::time::Duration;

use domain::{CatalogEntry, DateTime, Error, Order, Outcome, Result, Status};
use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use ledger::{Committed, Link, listen_for_commits};
use operations::Orders;
use parking_lot::Mutex;
use redis_client::Redis;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

const WAIT_FOR_ANNOUNCEMENT: Duration = Duration::from_millis(500);
const WAIT_FOR_ROW: Duration = Duration::from_secs(2);
const LOOK_FOR_ROW_EVERY: Duration = Duration::from_millis(25);

/// Resolves to the `pay_by` of one entry's orders, or to `None` if nothing was announced in time.
pub type Announcement = Shared<BoxFuture<'static, Option<DateTime>>>;

pub struct Announcements {
    expected: Mutex<HashMap<Link, oneshot::Sender<DateTime>>>,
    _listening: AbortOnDropHandle<()>,
}

struct RemoveOnDrop {
    announcements: Arc<Announcements>,
    link: Link,
}

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        self.announcements.expected.lock().remove(&self.link);
    }
}

impl Announcements {
    pub fn listen(redis: Redis) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            let announce = move |committed| {
                if let Some(this) = this.upgrade() {
                    this.announce(committed);
                }
            };
            let task = tokio::spawn(async move { listen_for_commits(&redis, announce).await });
            Self { expected: Mutex::default(), _listening: AbortOnDropHandle::new(task) }
        })
    }

    fn announce(&self, Committed { pay_by, links }: Committed) {
        let mut expected = self.expected.lock();
        for announce in links.iter().filter_map(|link| expected.remove(link)) {
            let _ = announce.send(pay_by);
        }
    }

    /// To be called before the entry is added, since the writer may be quicker than the reply.
    pub fn expect(self: &Arc<Self>, link: Link) -> Announcement {
        let (announce, announced) = oneshot::channel();
        self.expected.lock().insert(link, announce);
        let expected = RemoveOnDrop { announcements: self.clone(), link };
        let heard = async move {
            let _until_done = expected;
            timeout(WAIT_FOR_ANNOUNCEMENT, announced).await.ok()?.ok()
        };
        heard.boxed().shared()
    }
}

/// Returns the order as Postgres has it. A replay has no `announcement`.
pub async fn confirm(
    orders: &Orders,
    sale: &CatalogEntry,
    order: Order,
    announcement: Option<Announcement>,
) -> Result<Order> {
    if let Some(announcement) = announcement
        && let Some(pay_by) = announcement.await
    {
        return Ok(match order.status {
            Status::Waiting => order,
            _ => Order { status: Status::Unpaid, pay_by: Some(pay_by), ..order },
        });
    }
    let deadline = Instant::now() + WAIT_FOR_ROW;
    while Instant::now() < deadline {
        if let Some(row) = orders.own_row(sale, &order.buyer, order.id).await? {
            return same_purchase(row, order.quantity, order.variant_position);
        }
        sleep(LOOK_FOR_ROW_EVERY).await;
    }
    Err(Error::unavailable("The order is not confirmed yet. Send the same request again."))
}

/// A row answers a purchase with its key only if both ask for the same units.
pub fn same_purchase(row: Order, quantity: i32, variant: domain::VariantPosition) -> Result<Order> {
    if (row.quantity, row.variant_position) != (quantity, variant) {
        Outcome::KeyReused.into_receipt()?;
    }
    Ok(row)
}
