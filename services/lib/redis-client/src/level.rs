//! The level of durability that is in force on one node, as its settings change.

use parking_lot::Mutex;

use crate::{Address, Assessment, Durability, Error, Policy};

pub struct Level {
    policy: Policy,
    address: Address,
    /// With the generation of connections that it was read through.
    last: Mutex<Option<(Assessment, u64)>>,
}

impl Level {
    pub fn new(policy: Policy, address: Address) -> Self {
        Self { policy, address, last: Mutex::default() }
    }

    /// Logs one line whenever the level or its reason changes.
    pub fn set(&self, new: Assessment, generation: u64) {
        let before = self.last.lock().replace((new.clone(), generation));
        if before.as_ref().is_some_and(|(before, _)| *before == new) {
            return;
        }
        let (node, durability, reason) = (self.address.to_string(), new.level, new.reason());
        metrics::gauge!("seckill_durability_postgres", "name" => node.clone())
            .set(u8::from(durability == Durability::Postgres));
        if !new.is_refused() {
            tracing::info!(node, %durability, reason, "the level of durability is set");
        } else if before.is_some() {
            tracing::error!(risk = self.refusal(&new), "selling has stopped");
        }
    }

    pub fn is_current(&self, generation: u64) -> bool {
        self.last.lock().as_ref().is_some_and(|(_, read_through)| *read_through == generation)
    }

    pub fn read<T>(&self, read: impl FnOnce(&Assessment) -> T) -> Option<T> {
        self.last.lock().as_ref().map(|(assessment, _)| read(assessment))
    }

    /// Whether a reply may be passed on to a buyer as a promise. New connections may lead to
    /// another server, so `auto` trusts them only once it has read that server's settings.
    pub fn trusts_redis(&self, generation: u64) -> Result<bool, Error> {
        match (self.policy.durability, &*self.last.lock()) {
            (Durability::None, _) => Ok(true),
            (Durability::Postgres, _) => Ok(false),
            (_, None) => Err(Error::NoPrimary("its settings are not read yet".into())),
            (_, Some((last, _))) if last.is_refused() => Err(Error::Unsafe(self.refusal(last))),
            (Durability::Auto, Some((last, read_through))) => {
                Ok(last.level != Durability::Postgres && *read_through == generation)
            }
            _ => Ok(true),
        }
    }

    pub fn waits_for_replicas(&self) -> bool {
        self.read(|last| last.level).unwrap_or(self.policy.durability) == Durability::Replica
    }

    fn refusal(&self, Assessment { level, risks, .. }: &Assessment) -> String {
        let lines: String =
            risks.iter().map(|risk| format!("\n  {}. Fix: {}", risk.why, risk.fix)).collect();
        format!("Redis at {} can't keep SECKILL_DURABILITY={level}:{lines}", self.address)
    }
}
