mod crowds;
mod faults;
mod speed;

use clap::ValueEnum;

use crate::Outcome;
use crate::service::Service;

/// Each stage does only what a service with a later stage's bug gets right.
#[derive(Clone, Copy, PartialEq, ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    Sells,
    Oversell,
    Limit,
    Retries,
    Crash,
    LostReply,
    RedisLoss,
    Speed,
}

impl Stage {
    /// Says what it did.
    pub async fn run(self, service: &Service) -> Outcome<String> {
        let outcome = match self {
            Self::Sells => crowds::sells(service).await,
            Self::Oversell => crowds::oversell(service).await,
            Self::Limit => crowds::limit(service).await,
            Self::Retries => crowds::retries(service).await,
            Self::Crash => faults::crash(service).await,
            Self::LostReply => faults::lost_reply(service).await,
            Self::RedisLoss => faults::redis_loss(service).await,
            Self::Speed => speed::run(service).await,
        };
        service.delay_stores(0);
        outcome
    }

    /// The lab that explains this stage's failures.
    pub fn lab(self) -> Option<&'static str> {
        match self {
            Self::Sells => None,
            Self::Oversell | Self::Limit | Self::Retries => Some("oversell"),
            Self::Crash | Self::LostReply => Some("lost-order"),
            Self::RedisLoss => Some("eviction"),
            Self::Speed => Some("overload"),
        }
    }
}
