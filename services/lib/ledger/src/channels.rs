//! Messages can be lost, so these only make things prompt. The writers' sweep finds a ledger whose
//! wake message was missed, and a buyer who hears nothing looks for the row.

use domain::{DateTime, SaleId};
use redis_client::Redis;

use crate::{Link, keys};

/// Hears ledgers ask for a writer, so that idle sales need no polling. It never returns, and calls
/// `subscribed` each time that it may have missed some.
pub async fn listen_for_wakes(redis: &Redis, subscribed: impl Fn(), wake: impl Fn(SaleId)) {
    let heard = |message: &str| message.parse().map(SaleId).into_iter().for_each(&wake);
    redis.listen(keys::WAKE_CHANNEL, subscribed, heard).await
}

/// Hears the writers announce their commits. It never returns.
pub async fn listen_for_commits(redis: &Redis, announce: impl Fn(Committed)) {
    let heard = |message: &str| Committed::parse(message).into_iter().for_each(&announce);
    redis.listen(keys::COMMITTED_CHANNEL, || (), heard).await
}

/// Entries whose orders are all in Postgres. They are named by their random links, since counters
/// and stream IDs repeat after a rollback.
pub struct Committed {
    pub pay_by: DateTime,
    pub links: Vec<Link>,
}

impl Committed {
    pub(crate) fn message(&self) -> String {
        if self.links.is_empty() {
            return String::new();
        }
        let links = self.links.iter().map(|link| format!(" {}", link.0));
        std::iter::once(self.pay_by.timestamp_micros().to_string()).chain(links).collect()
    }

    fn parse(message: &str) -> Option<Self> {
        let mut numbers = message.split(' ').filter_map(|number| number.parse().ok());
        let pay_by = DateTime::from_timestamp_micros(numbers.next()?)?;
        Some(Self { pay_by, links: numbers.map(Link).collect() })
    }
}
