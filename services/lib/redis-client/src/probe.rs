//! Keeps up with one node: whether it answers, its role, its replicas and its settings. Each node
//! is probed on its own, so that a frozen shard delays news of no other.

use std::sync::Weak;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::Node;
use crate::slot_map::{ROUND, SlotMap};

/// How long a replica stays required after it vanished, at least. If it was promoted, the
/// Sentinels say so within this time.
const REPLICA_GRACE: Duration = Duration::from_secs(2);
const ASSESS_EVERY: Duration = Duration::from_secs(1);

pub async fn keep_probing(map: Weak<SlotMap>, node: Weak<Node>) {
    let (mut all_seen, mut assessed) = (Instant::now(), Instant::now());
    while let (Some(map), Some(node)) = (map.upgrade(), node.upgrade()) {
        if let Ok(replication) = map.probe(&node).await {
            let (online, required) = (replication.online_replicas(), node.replicas_required());
            let notice = node.level.read(|last| last.time_to_notice_cut).unwrap_or_default();
            if online >= required || map.confirmed_at() > all_seen + REPLICA_GRACE.max(notice) {
                node.replicas.store(online, Relaxed);
                all_seen = Instant::now();
            }
            let due = assessed.elapsed() > ASSESS_EVERY
                || node.replicas_required() != required
                || !node.level.is_current(node.generation());
            if due && map.update_level(&node).await.is_ok() {
                assessed = Instant::now();
            }
        }
        drop((map, node));
        tokio::time::sleep(ROUND).await;
    }
}
