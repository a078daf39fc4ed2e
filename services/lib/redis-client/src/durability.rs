//! Where an order must be before its buyer hears 202. A server is trusted with orders only when
//! it is shown to keep its writes.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Durability {
    /// `Disk` or `Replica` where the server is shown to keep them, and else `Postgres`.
    Auto,
    /// In Redis's log, on its disk.
    Disk,
    /// On disk, and on every replica.
    Replica,
    /// Committed in Postgres. Redis is trusted with nothing.
    Postgres,
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// What metrics and logs call this Redis.
    pub store: &'static str,
    pub durability: Durability,
    /// The operator vouches for the settings of a Redis that refuses `CONFIG GET`.
    pub assume_fsync: bool,
}

impl Policy {
    pub const CACHE: Self = Self { store: "cache", ..Self::ledger(Durability::None) };

    pub const fn ledger(durability: Durability) -> Self {
        Self { store: "redis", durability, assume_fsync: false }
    }

    pub(crate) fn holds_ledgers(&self) -> bool {
        self.store == "redis"
    }
}

/// What replaces a primary that fails.
#[derive(Clone, Copy)]
pub(crate) enum Failover {
    Unknown,
    Sentinels { listed: usize, running: usize },
    Cluster,
}

/// One way in which a server can lose a write that it has acknowledged.
#[derive(Clone, Debug, PartialEq)]
pub struct Risk {
    pub why: &'static str,
    /// Safe to follow on a server that holds other data.
    pub fix: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    /// The level in force; never `Auto`.
    pub level: Durability,
    /// What stands in the way of `Disk` or `Replica`.
    pub risks: Vec<Risk>,
    /// How long a primary that is cut off may go on taking writes, by its own settings.
    pub(crate) time_to_notice_cut: Duration,
    pub(crate) has_whole_log: bool,
}

impl Assessment {
    /// The level was named outright, and can't be kept.
    pub fn is_refused(&self) -> bool {
        matches!(self.level, Durability::Disk | Durability::Replica) && !self.risks.is_empty()
    }

    pub fn reason(&self) -> String {
        let risks = self.risks.iter().map(|risk| risk.why).collect::<Vec<_>>().join("; ");
        match self.level {
            Durability::None => "SECKILL_DURABILITY=none gives up \"never lost\"".into(),
            _ if !risks.is_empty() => risks,
            Durability::Disk => "it syncs its log before each reply, and evicts no ledger".into(),
            Durability::Replica => "it syncs its log, evicts no ledger, and has replicas".into(),
            _ => "SECKILL_DURABILITY asks for it".into(),
        }
    }
}
