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
        "fsync = on",
    );
    report.check(
        settings.full_page_writes,
        Danger,
        format!("full_page_writes: {}", on(settings.full_page_writes)),
        "a power cut can leave a page half written",
        "full_page_writes = on",
    );
    report.check(
        settings.asynchronous_standbys == 0,
        Warning,
        format!("standbys that a commit does not wait for: {}", settings.asynchronous_standbys),
        "promoting one forgets recent orders and payments, like a restore from a backup",
        "name those that may be promoted in synchronous_standby_names",
    );
    report.check(
        settings.takes_any_name(),
        Danger,
        format!("encoding: {}", settings.encoding),
        "an order whose buyer's name it can't store is never written",
        "create the database with ENCODING 'UTF8'",
    );
    report.check_clock(settings.now);
    Ok(())
}
