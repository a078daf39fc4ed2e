use anyhow::Result;
use redis::{Value, cmd, from_redis_value_ref};
use redis_client::{Durability, Info, Node, Policy, Redis};

use super::Report;
use super::Severity::{Danger, Slower, Warning};

const MEGABYTE: f64 = 1024.0 * 1024.0;
const BIG_KEY_MEGABYTES: f64 = 256.0;
const KEYS_SAMPLED: usize = 5_000;
const SLOW_MICROSECONDS: i64 = 50_000;

pub async fn examine(
    report: &mut Report,
    redis: &Redis,
    node: &Node,
    policy: Policy,
    replicated: bool,
) -> Result<()> {
    let level = durability(report, redis, node, policy).await?;
    let (seconds, micros): (i64, u32) = node.ask(&cmd("TIME")).await?;
    report
        .check_clock(domain::DateTime::from_timestamp(seconds, micros * 1000).unwrap_or_default());

    let info = node.info(&["memory", "clients", "replication"]).await?;
    let config = node.config(&["activedefrag", "client-output-buffer-limit"]).await?;
    memory(report, &info, config.as_ref());
    big_keys(report, node).await?;
    slow_scripts(report, node).await;
    if level == Durability::Replica {
        let config = node.config(&["min-replicas-to-write", "min-replicas-max-lag"]).await?;
        replication(report, &info, config.as_ref());
    } else if level != Durability::Postgres && (replicated || info.online_replicas() > 0) {
        report.check(
            false,
            if replicated { Danger } else { Warning },
            format!("it has replicas, and durability {level} does not wait for them"),
            "promoting one loses the orders that it did not have yet",
            "leave SECKILL_DURABILITY unset",
        );
    }
    Ok(())
}

/// Returns the level in force.
async fn durability(
    report: &mut Report,
    redis: &Redis,
    node: &Node,
    policy: Policy,
) -> Result<Durability> {
    let assessment = redis.assess(node, policy).await?;
    let (level, reason) = (assessment.level, assessment.reason());
    if level == Durability::Postgres {
        report.check(
            true,
            Danger,
            "durability: postgres. A 202 waits for the commit, so Redis can lose no order",
            "",
            "",
        );
        let fix = "leave SECKILL_DURABILITY unset";
        if assessment.risks.is_empty() {
            report.check(false, Slower, "purchases wait for Postgres", &reason, fix);
        }
        for risk in &assessment.risks {
            report.check(
                false,
                Slower,
                "purchases wait for Postgres, and stop while it is down",
                risk.why,
                &risk.fix,
            );
        }
    } else if assessment.risks.is_empty() {
        report.check(true, Danger, format!("durability: {level}, because {reason}"), "", "");
    } else {
        for risk in &assessment.risks {
            let fix = format!("leave SECKILL_DURABILITY unset, or {}", risk.fix);
            report.check(
                false,
                Danger,
                format!("durability: {level}, which can lose an accepted order"),
                risk.why,
                &fix,
            );
        }
    }
    Ok(level)
}

fn memory(report: &mut Report, info: &Info, config: Option<&Info>) {
    let megabytes = |name| info.number(name) / MEGABYTE;
    let (used, limit) = (megabytes("used_memory"), megabytes("maxmemory"));
    // A managed Redis may show neither.
    let room = if limit > 0.0 { limit } else { megabytes("total_system_memory") / 2.0 };
    report.check(
        room == 0.0 || used < room * 0.75,
        Warning,
        format!("memory: {used:.0} of {room:.0} MB"),
        "a full Redis refuses new purchases; each order takes 100 to 200 bytes",
        "raise maxmemory, keeping half of the machine free for a rewrite's fork",
    );
    let (ratio, defragmenting) = (
        info.number("mem_fragmentation_ratio"),
        config.map_or("unknown", |config| config.text("activedefrag")),
    );
    report.check(
        ratio < 1.5 || megabytes("mem_fragmentation_bytes") < 100.0 || defragmenting == "yes",
        Warning,
        format!(
            "fragmentation: ratio {ratio}, {:.0} MB; activedefrag: {defragmenting}",
            megabytes("mem_fragmentation_bytes")
        ),
        "memory that finished sales have freed is not returned to the machine",
        "CONFIG SET activedefrag yes, where the build has it. A restart helps too, but loses all data that is not on disk",
    );
    let unbounded = config
        .is_some_and(|config| config.text("client-output-buffer-limit").contains("pubsub 0 0"));
    report.check(
        megabytes("client_recent_max_output_buffer") < 32.0 && !unbounded,
        Warning,
        format!(
            "output buffers: the largest is {:.0} MB",
            megabytes("client_recent_max_output_buffer")
        ),
        "a client that stops reading can fill the memory",
        "CONFIG SET client-output-buffer-limit 'pubsub 32mb 8mb 60', and look for a large omem in CLIENT LIST",
    );
}

async fn big_keys(report: &mut Report, node: &Node) -> Result<()> {
    let sample = node.ask_if_allowed(cmd("SCAN").arg((0, "COUNT", KEYS_SAMPLED))).await?;
    let (_, keys): (u64, Vec<Vec<u8>>) = sample.unwrap_or_default();
    let mut biggest = (0, &b"none"[..]);
    for key in &keys {
        // Other programs' keys are closed to a least-privileged user.
        biggest = biggest
            .max((node.ask::<u64>(cmd("MEMORY").arg(("USAGE", key))).await.unwrap_or(0), key));
    }
    let megabytes = biggest.0 as f64 / MEGABYTE;
    report.check(
        megabytes < BIG_KEY_MEGABYTES,
        Warning,
        format!("biggest of {} keys: {}, {megabytes:.1} MB", keys.len(), biggest.1.escape_ascii()),
        "DEL or a slot's move blocks the server for as long as the key is big",
        "close finished sales, whose ledgers then leave by themselves, and don't reshard during this sale",
    );
    Ok(())
}

async fn slow_scripts(report: &mut Report, node: &Node) {
    let Ok(entries) = node.ask::<Vec<Vec<Value>>>(cmd("SLOWLOG").arg(("GET", 128))).await else {
        return report.check(
            false,
            Warning,
            "slow log: not readable",
            "slow scripts would go unseen",
            "allow +slowlog|get",
        );
    };
    let an_hour_ago = chrono::Utc::now().timestamp() - 3600;
    let number = |entry: &[Value], at: usize| {
        entry.get(at).and_then(|value| from_redis_value_ref::<i64>(value).ok()).unwrap_or(0)
    };
    let slow = entries
        .iter()
        .filter(|entry| number(entry, 1) > an_hour_ago && number(entry, 2) > SLOW_MICROSECONDS)
        .count();
    report.check(
        slow == 0,
        Warning,
        format!(
            "scripts and commands over {} ms in the last hour: {slow}",
            SLOW_MICROSECONDS / 1000
        ),
        "every sale on this server waits while one runs",
        "read SLOWLOG GET, and move other work to another Redis",
    );
}

fn replication(report: &mut Report, info: &Info, config: Option<&Info>) {
    report.check(
        info.online_replicas() >= 2,
        Warning,
        format!("replicas online: {}", info.online_replicas()),
        "a primary without a replica sells nothing, so with fewer than two a failover stops the sale",
        "run two replicas of each primary",
    );
    let Some(config) = config else { return };
    let (replicas, lag) =
        (config.number("min-replicas-to-write"), config.number("min-replicas-max-lag"));
    report.check(
        replicas >= 1.0 && (1.0..=10.0).contains(&lag),
        Warning,
        format!("min-replicas-to-write {replicas}, min-replicas-max-lag {lag}"),
        "a primary that is cut off goes on taking writes that no buyer hears of, and holds their requests up",
        "min-replicas-to-write 1 and min-replicas-max-lag 3, if other programs' writes may also stop when no replica is up",
    );
}
