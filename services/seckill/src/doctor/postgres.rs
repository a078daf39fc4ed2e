use anyhow::Result;
use database::Database;

use super::Report;
use super::Severity::{Danger, Warning};

pub async fn examine(report: &mut Report, database: &Database) -> Result<()> {
    database.connect().await?;
    let settings = database.connection().await?.server_settings().await?;
    let on = |is_on| if is_on { "on" } else { "off" };
    report.check(
        settings.fsync,
        Danger,
        format!(
            "fsync: {}; seckill's own sessions always commit synchronously",
            on(settings.fsync)
        ),
        "a power cut loses committed orders, after Redis has forgotten them",
        "fsync = on; reload the settings, then run sync on its machine",
    );
    report.check(
        settings.full_page_writes,
        Danger,
        format!("full_page_writes: {}", on(settings.full_page_writes)),
        "a power cut can leave a page half written",
        "full_page_writes = on; reload the settings, then run CHECKPOINT",
    );
    report.check(
        settings.hidden_standbys == 0,
        Warning,
        format!(
            "standbys that this role can't see well enough to judge: {}",
            settings.hidden_standbys
        ),
        "promoting one that a commit does not wait for forgets recent orders and payments",
        "GRANT pg_read_all_stats to this role, or run the doctor as one that has it",
    );
    report.check(
        settings.asynchronous_standbys == 0,
        Warning,
        format!("standbys that a commit is seen not to wait for: {}", settings.asynchronous_standbys),
        "promoting one forgets recent orders and payments, like a restore from a backup",
        "promote only a synchronous one. Naming it in synchronous_standby_names makes every commit on this server wait for it, so name two, as in ANY 1 (a, b)",
    );
    report.check(
        settings.takes_any_name(),
        Danger,
        format!("encoding: {}", settings.encoding),
        "an order whose buyer's name it can't store is never written",
        "give seckill a new database of its own, with ENCODING 'UTF8' TEMPLATE template0",
    );
    report.check_clock(settings.now);
    Ok(())
}
