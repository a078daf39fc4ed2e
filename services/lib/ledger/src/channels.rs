//! Messages can be lost, so these only make things prompt. The writers' sweep finds a ledger whose
//! wake message was missed, and a buyer who hears nothing looks for the row.

use domain::{DateTime, SaleId};
use redis_client::{Redis, Subscription};

use crate::{Link, Result, keys};

/// Hears ledgers ask for a writer, so that idle sales need no polling.
pub struct WakeChannel(Subscription);

impl WakeChannel {
    pub async fn listen(redis: &Redis) -> Result<Self> {
        Ok(Self(redis.subscribe(keys::WAKE_CHANNEL).await?))
    }

    /// `None` once the server is gone or replaced, and messages may have been missed.
    pub async fn next(&mut self) -> Option<SaleId> {
        loop {
            if let Ok(sale) = self.0.next().await?.parse() {
                return Some(SaleId(sale));
            }
        }
    }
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

pub struct CommittedChannel(Subscription);

impl CommittedChannel {
    pub async fn listen(redis: &Redis) -> Result<Self> {
        Ok(Self(redis.subscribe(keys::COMMITTED_CHANNEL).await?))
    }

    /// `None` once the server is gone or replaced.
    pub async fn next(&mut self) -> Option<Committed> {
        loop {
            if let Some(committed) = Committed::parse(&self.0.next().await?) {
                return Some(committed);
            }
        }
    }
}
