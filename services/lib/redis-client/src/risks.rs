//! Reads a server's settings for the ways in which it can lose a write that it has acknowledged.
//! A setting that can't be read counts as a bad one.

use std::time::Duration;

use crate::durability::Failover;
use crate::{Assessment, Durability, Error, Info, Node, Policy, Risk};

const SETTINGS: [&str; 5] = [
    "appendfsync",
    "no-appendfsync-on-rewrite",
    "cluster-node-timeout",
    "repl-timeout",
    "min-replicas-to-write",
];
/// One of each command that the scripts write with.
const WRITES: [&str; 6] = [
    "HSET seckill:{0}:state a 1",
    "HINCRBY seckill:{0}:buyers a 1",
    "XADD seckill:{0}:stream * a 1",
    "XTRIM seckill:{0}:stream MINID 1",
    "XDEL seckill:{0}:stream 1",
    "UNLINK seckill:{0}:state",
];

pub(crate) async fn assess(
    node: &Node,
    policy: Policy,
    failover: Failover,
) -> Result<Assessment, Error> {
    let info = node.info(&["memory", "persistence", "replication"]).await?;
    let config = node.config(&SETTINGS).await?;
    let level = match (policy.durability, failover) {
        (named @ (Durability::Disk | Durability::Replica), _) => named,
        (_, Failover::Unknown) => Durability::Disk,
        _ => Durability::Replica,
    };
    let has_whole_log = has_whole_log(node, &info);
    let mut risks = log_risks(&info, config.as_ref(), policy, has_whole_log);
    if config.is_some() || !policy.assume_fsync {
        risks.extend(replay_risk(node).await?);
    }
    let mut time_to_notice_cut = Duration::ZERO;
    if let (Failover::Cluster, Some(config)) = (failover, &config) {
        // A node is pinged within half of the timeout, and counts as failed a timeout later.
        let milliseconds = config.number("cluster-node-timeout") * 1.5 + 1000.0;
        time_to_notice_cut = Duration::from_millis(milliseconds as u64);
    }
    if level == Durability::Replica {
        risks.extend(failover_risk(failover, config.as_ref(), time_to_notice_cut));
    }
    if level != policy.durability {
        risks.extend(replica_risk(node, &info, config.as_ref(), level));
    }
    let level = match policy.durability {
        Durability::Auto if risks.is_empty() => level,
        Durability::Auto => Durability::Postgres,
        named => named,
    };
    Ok(Assessment { level, risks, time_to_notice_cut, has_whole_log })
}

fn risk(applies: bool, why: &'static str, fix: impl Into<String>) -> Option<Risk> {
    applies.then(|| Risk { why, fix: fix.into() })
}

fn change(setting: &str) -> String {
    format!("CONFIG SET {setting}, then put the same in redis.conf")
}

/// Redis reports a log as soon as it is turned on, but has none until its first rewrite has ended.
fn has_whole_log(node: &Node, info: &Info) -> bool {
    let is_rewriting = info.number("aof_rewrite_in_progress") > 0.0
        || info.number("aof_rewrite_scheduled") > 0.0
        || info.text("aof_last_bgrewrite_status") == "err";
    let had_one = node.level.read(|last| last.has_whole_log).unwrap_or(false);
    info.text("aof_enabled") == "1" && (had_one || !is_rewriting)
}

fn log_risks(info: &Info, config: Option<&Info>, policy: Policy, has_whole_log: bool) -> Vec<Risk> {
    let differs = |name, value| config.is_some_and(|config| config.text(name) != value);
    let has_log = info.text("aof_enabled") == "1";
    let eviction = info.text("maxmemory_policy");
    let risks = [
        risk(
            !has_log,
            "it keeps no log, so a restart forgets orders",
            "CONFIG SET appendonly yes; wait until INFO persistence shows aof_rewrite_in_progress:0 \
            and aof_last_bgrewrite_status:ok; only then put the same in redis.conf. Changing the \
            file first makes Redis start empty",
        ),
        risk(
            has_log && !has_whole_log,
            "it is rewriting its log, which may be its first",
            "wait until INFO persistence shows aof_rewrite_in_progress:0 and aof_last_bgrewrite_status:ok",
        ),
        risk(
            differs("appendfsync", "always"),
            "it answers before its log is on disk",
            change("appendfsync always") + ". Other programs' writes then wait for the disk too",
        ),
        risk(
            differs("no-appendfsync-on-rewrite", "no"),
            "it stops syncing its log during a rewrite",
            change("no-appendfsync-on-rewrite no"),
        ),
        // The volatile policies drop only keys that expire, and a ledger's don't.
        risk(
            eviction != "noeviction" && !eviction.starts_with("volatile-"),
            "it may evict a ledger when memory is full",
            "if other programs use it as a cache, give seckill a Redis of its own. Otherwise "
                .to_owned()
                + &change("maxmemory-policy noeviction"),
        ),
        risk(
            config.is_none() && !policy.assume_fsync,
            "it does not show its settings",
            "allow this user +config|get, or check for appendfsync always yourself and set SECKILL_ASSUME_FSYNC=true",
        ),
    ];
    risks.into_iter().flatten().collect()
}

/// At its start, Redis replays a script's writes with the rights of the user `default`, and drops
/// in silence those that this user may not make.
async fn replay_risk(node: &Node) -> Result<Option<Risk>, Error> {
    if node.logs_in_as_default() {
        return Ok(None);
    }
    for write in WRITES {
        let mut dry_run = redis::cmd("ACL");
        dry_run.arg(("DRYRUN", "default")).arg(write.split(' ').collect::<Vec<_>>());
        let found = match node.ask_if_allowed::<String>(&dry_run).await? {
            Some(answer) => risk(
                answer != "OK",
                "it replays its log as the user default, who may not write a ledger",
                "ACL SETUSER default off ~* &* +@all if nobody logs in as default, and else \
                ACL SETUSER default ~seckill:* +hset +hincrby +xadd +xtrim +xdel +unlink; then \
                ACL SAVE, or CONFIG REWRITE where there is no ACL file",
            ),
            None => risk(
                true,
                "it does not show whether it can replay its log",
                "allow this user +acl|dryrun",
            ),
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

/// A primary that is cut off together with one replica must stop before it forgets the others,
/// since one of those is being promoted.
fn failover_risk(failover: Failover, config: Option<&Info>, notice: Duration) -> Option<Risk> {
    match failover {
        Failover::Unknown => None,
        Failover::Sentinels { listed, running } => risk(
            listed < running,
            "the URL lists only some of the Sentinels, which may be cut off together with it",
            format!("list all {running} Sentinels in SECKILL_REDIS_URL"),
        ),
        Failover::Cluster => risk(
            config.is_some_and(|config| config.number("repl-timeout") < notice.as_secs_f64()),
            "when it is cut off, it forgets a replica before it notices the cut",
            format!("on every node, {}", change(&format!("repl-timeout {}", notice.as_secs() + 1))),
        ),
    }
}

fn replica_risk(
    node: &Node,
    info: &Info,
    config: Option<&Info>,
    level: Durability,
) -> Option<Risk> {
    let has_replicas = info.online_replicas() > 0 || node.replicas_required() > 0;
    match level {
        Durability::Replica if !has_replicas => {
            risk(true, "it has no replica", "run two replicas of it")
        }
        // It would go on alone at the level `postgres`, and a replica that missed those orders
        // could then take over and be trusted.
        Durability::Replica => risk(
            config.is_some_and(|config| config.number("min-replicas-to-write") < 1.0),
            "it takes writes even when it has lost its replicas",
            format!(
                "on every node, {}. Other programs' writes then stop too while no replica is up",
                change("min-replicas-to-write 1")
            ),
        ),
        // The backlog outlives a replica that is away.
        _ => risk(
            has_replicas || info.text("repl_backlog_active") == "1",
            "it has or had a replica, which may take over without the latest orders",
            "connect with redis+sentinel://. If no replica is ever promoted, set SECKILL_DURABILITY=disk",
        ),
    }
}
