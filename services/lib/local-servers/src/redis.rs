use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use redis::aio::MultiplexedConnection;
use redis::{FromRedisValue, RedisResult};

use crate::Daemon;
use crate::files::{private_folder, write_private};
use crate::ports::port_of;

const SETTINGS: &str = include_str!("../config/redis.conf");
const SERVICE_USER: &str = include_str!("../config/seckill.acl");

/// Where a server runs.
#[derive(Clone)]
pub struct Host {
    pub address: String,
    /// A command that runs the rest of its arguments there.
    pub through: Vec<String>,
}

impl Default for Host {
    fn default() -> Self {
        Self { address: "127.0.0.1".into(), through: Vec::new() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Alone,
    /// Its peers know its port, and it rewrites its own settings.
    InSet,
    Sentinel,
}

/// One Redis process. The user `default` may do anything; `seckill` only what the service needs.
pub struct RedisServer {
    pub daemon: Daemon,
    pub host: String,
    pub port: u16,
    pub folder: PathBuf,
    password: String,
}

impl RedisServer {
    /// With the shipped redis.conf, then `settings`.
    pub async fn start(folder: &Path, password: &str, settings: &str) -> Result<Self> {
        Self::start_as(Part::Alone, folder, &Host::default(), password, settings).await
    }

    pub(crate) async fn start_as(
        part: Part,
        folder: &Path,
        host: &Host,
        password: &str,
        settings: &str,
    ) -> Result<Self> {
        private_folder(folder)?;
        let program = which::which("redis-server").or_else(|_| which::which("valkey-server"));
        let program = program.ok().context("Redis 7 or newer is not installed; scripts/run installs it, or put redis-server on the PATH")?;
        let file = folder.join("redis.conf");
        let arguments = host.through.iter().map(PathBuf::from).chain([program, file.clone()]);
        let mut daemon = Daemon::new(arguments, folder.with_extension("log"));
        daemon.command.current_dir(folder).args((part == Part::Sentinel).then_some("--sentinel"));
        daemon.wait_for_leftovers().await?;

        let port = port_of(folder, part == Part::Alone)?;
        let users = format!(
            "user default on >{password} ~* &* +@all\n{}",
            SERVICE_USER.replace("PASSWORD", password)
        );
        write_private(&folder.join("users.acl"), &users)?;
        if part == Part::Alone || !file.exists() {
            let base = match part {
                Part::Sentinel => format!("requirepass {password}"),
                _ => format!("{SETTINGS}\naclfile users.acl\nmasterauth {password}"),
            };
            write_private(
                &file,
                &format!("bind {}\nport {port}\n{base}\n{settings}\n", host.address),
            )?;
        }
        let mut server = Self {
            daemon,
            host: host.address.clone(),
            port,
            folder: folder.into(),
            password: password.into(),
        };
        server.restart().await?;
        Ok(server)
    }

    /// After a stop or a crash.
    pub async fn restart(&mut self) -> Result<()> {
        let url = self.admin_url();
        self.daemon.start(async || ask::<()>(&url, &["PING"]).await.is_ok()).await
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub fn admin_url(&self) -> String {
        self.admin_url_at(self.port)
    }

    /// For a proxy.
    pub fn admin_url_at(&self, port: u16) -> String {
        format!("redis://:{}@{}:{port}", self.password, self.host)
    }

    pub async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        connect(&self.admin_url()).await
    }

    pub async fn ask<T: FromRedisValue>(&self, command: &[&str]) -> RedisResult<T> {
        ask(&self.admin_url(), command).await
    }

    /// Empty when the server does not answer.
    pub async fn says(&self, command: &[&str]) -> String {
        self.ask(command).await.unwrap_or_default()
    }
}

async fn connect(url: &str) -> RedisResult<MultiplexedConnection> {
    let patient = redis::AsyncConnectionConfig::new()
        .set_response_timeout(Some(std::time::Duration::from_secs(10)));
    redis::Client::open(url)?.get_multiplexed_async_connection_with_config(&patient).await
}

async fn ask<T: FromRedisValue>(url: &str, command: &[&str]) -> RedisResult<T> {
    redis::Cmd::new().arg(command).query_async(&mut connect(url).await?).await
}
