use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use local_servers::{Postgres, RedisSet, Topology};

use crate::settings;

/// Long enough to watch an outage, and for Sentinels or a Cluster to fail over.
const RESTART_AFTER: Duration = Duration::from_secs(6);
const WATCH_EVERY: Duration = Duration::from_millis(250);

/// The stores that the settings don't name.
pub struct LocalStores {
    redis: Option<RedisSet>,
    postgres: Option<Postgres>,
}

impl LocalStores {
    pub async fn start(
        folder: &Path,
        topology: Option<Topology>,
        settings: &mut settings::StoreSettings,
    ) -> Result<Self> {
        let mut stores = Self { redis: None, postgres: None };
        if settings.redis_url.is_none() {
            let redis =
                RedisSet::start(&folder.join("redis"), remembered(folder, topology)?).await?;
            settings.redis_url = Some(stores.redis.insert(redis).url());
        }
        if settings.database_url.is_none() {
            let postgres =
                Postgres::start(&folder.join("postgres"), &["shared_buffers=256MB"]).await?;
            settings.database_url = Some(stores.postgres.insert(postgres).url());
        }
        Ok(stores)
    }

    /// Starts again whatever dies. Returns only when that fails.
    pub async fn keep_running(&mut self) -> Result<()> {
        loop {
            tokio::time::sleep(WATCH_EVERY).await;
            if let Some(postgres) = &mut self.postgres
                && !postgres.daemon.is_running()
            {
                pause_after_death("Postgres").await;
                postgres.restart().await?;
            }
            for server in self
                .redis
                .iter_mut()
                .flat_map(|set| set.servers.iter_mut().chain(&mut set.sentinels))
            {
                if !server.daemon.is_running() {
                    pause_after_death("Redis").await;
                    server.restart().await?;
                }
            }
        }
    }
}

async fn pause_after_death(store: &str) {
    tracing::warn!("{store} died; starting it again in {RESTART_AFTER:?}");
    tokio::time::sleep(RESTART_AFTER).await;
}

/// Another topology would start empty, and leave queued orders behind in the old one.
fn remembered(folder: &Path, asked: Option<Topology>) -> Result<Topology> {
    let file = folder.join("topology");
    let before = fs::read_to_string(&file).ok().and_then(|text| text.parse().ok());
    let topology = before.or(asked).unwrap_or(Topology::Standalone);
    ensure!(
        asked.is_none_or(|asked| asked == topology),
        "{} holds a {topology} Redis; choose another --data-dir",
        folder.display()
    );
    local_servers::write_private(&file, &topology.to_string())?;
    Ok(topology)
}
