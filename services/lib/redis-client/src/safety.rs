//! Whether a server can lose or evict a write that it has acknowledged.

use crate::{Error, Kind, Node};

/// Where an order must be before its buyer hears 202.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Durability {
    None,
    Disk,
    /// On disk, and on every replica.
    Replica,
}

impl Durability {
    pub fn default_for(kind: &Kind) -> Self {
        if *kind == Kind::Standalone { Self::Disk } else { Self::Replica }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// What metrics and logs call this Redis.
    pub store: &'static str,
    pub durability: Durability,
    /// The operator vouches for `appendfsync`, which a Redis without `CONFIG` does not show.
    pub assume_fsync: bool,
}

impl Policy {
    pub const CACHE: Self = Self { store: "cache", ..Self::ledger(Durability::None) };

    pub const fn ledger(durability: Durability) -> Self {
        Self { store: "redis", durability, assume_fsync: false }
    }
}

pub(crate) const UNCHECKED: &str = "its settings are not checked yet";

pub struct Risk {
    pub why: &'static str,
    /// The line for redis.conf.
    pub fix: &'static str,
}

pub async fn risks(node: &Node, assume_fsync: bool) -> Result<Vec<Risk>, Error> {
    let info = node.info(&["memory", "persistence"]).await?;
    let config = node.config(&["appendfsync", "no-appendfsync-on-rewrite"]).await?;
    let differs = |name, value| config.as_ref().is_some_and(|config| config.text(name) != value);
    let checks = [
        (
            info.text("aof_enabled") != "1",
            "it keeps no log, so a restart forgets orders",
            "appendonly yes",
        ),
        (
            differs("appendfsync", "always"),
            "it answers before its log is on disk",
            "appendfsync always",
        ),
        (
            differs("no-appendfsync-on-rewrite", "no"),
            "it stops syncing its log during a rewrite",
            "no-appendfsync-on-rewrite no",
        ),
        (
            info.text("maxmemory_policy") != "noeviction",
            "it may evict a ledger when memory is full",
            "maxmemory-policy noeviction",
        ),
        (
            config.is_none() && !assume_fsync,
            "it refuses CONFIG GET; once you have checked this line, set SECKILL_ASSUME_FSYNC=true",
            "appendfsync always",
        ),
    ];
    Ok(checks.into_iter().filter(|check| check.0).map(|(_, why, fix)| Risk { why, fix }).collect())
}

/// Stops or resumes selling on a node as its settings change.
pub(crate) async fn review(node: &Node, policy: Policy) -> Result<(), Error> {
    let risks = risks(node, policy.assume_fsync).await?;
    let lines: String =
        risks.iter().map(|risk| format!("\n  # {}\n  {}", risk.why, risk.fix)).collect();
    let risk = (!risks.is_empty()).then(|| {
        format!(
            "Redis at {} can lose an accepted order. Put this in redis.conf:{lines}",
            node.address
        )
    });
    let before = std::mem::replace(&mut *node.risk.lock(), risk.clone());
    match (before, risk) {
        (None, Some(risk)) => tracing::error!(risk, "selling has stopped"),
        (Some(before), None) if before != UNCHECKED => {
            tracing::info!(node = %node.address, "Redis keeps what it acknowledges")
        }
        _ => {}
    }
    Ok(())
}
