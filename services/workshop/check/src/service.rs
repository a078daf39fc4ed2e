//! A private Redis and Postgres, and two copies of the command. Each copy reaches each store through
//! a proxy of its own, so that the checker can delay or cut what the store answers.

use std::time::Duration;

use anyhow::Result;
use local_servers::{Daemon, Flow, Postgres, Proxy, RedisServer, free_port, secret};
use tempfile::TempDir;
use tokio::sync::Mutex;

use crate::Outcome;
use crate::history::Failure;

const START_WITHIN: Duration = Duration::from_secs(30);
const LINES_SHOWN: usize = 12;

pub struct Service {
    pub copies: [RunningCopy; 2],
    pub redis: RedisServer,
    postgres: Postgres,
    pub jwt_secret: String,
    pub admin_token: String,
    /// It uses each connection once, so a service may close them as it likes.
    pub http: reqwest::Client,
    _folder: TempDir,
}

pub struct RunningCopy {
    pub listen: String,
    pub admin_listen: String,
    pub to_redis: Proxy,
    pub to_postgres: Proxy,
    daemon: Mutex<Daemon>,
}

pub fn http_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .timeout(Duration::from_secs(10))
}

impl Service {
    /// Starts the stores, and not yet the command.
    pub async fn prepare(command: &[impl AsRef<std::ffi::OsStr>]) -> Result<Self> {
        let folder = TempDir::new()?;
        let path = |name: &str| folder.path().join(name);
        let redis = RedisServer::start(&path("redis"), &secret(&path("password"))?, "").await?;
        let postgres = Postgres::start(&path("postgres"), &[]).await?;
        let (jwt_secret, admin_token) = (secret(&path("jwt"))?, secret(&path("admin"))?);
        let copy = async |number: usize| {
            let [listen, admin_listen] =
                [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
            let mut daemon = Daemon::with_descendants(command, path(&format!("copy-{number}.log")));
            for (name, _) in std::env::vars_os()
                .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SECKILL_"))
            {
                daemon.command.env_remove(name);
            }
            daemon.command.envs([
                ("SECKILL_LISTEN", &*listen),
                ("SECKILL_ADMIN_LISTEN", &admin_listen),
                ("SECKILL_JWT_SECRET", &jwt_secret),
                ("SECKILL_ADMIN_TOKEN", &admin_token),
                // All of the buyers come from one address.
                ("SECKILL_LIMIT_PER_ADDRESS", "1000000"),
                ("PYTHONUNBUFFERED", "1"),
            ]);
            let (to_redis, to_postgres) =
                (Proxy::to(redis.port).await?, Proxy::to(postgres.port).await?);
            anyhow::Ok(RunningCopy {
                listen,
                admin_listen,
                to_redis,
                to_postgres,
                daemon: daemon.into(),
            })
        };
        let (copies, http) =
            ([copy(1).await?, copy(2).await?], http_client().pool_max_idle_per_host(0).build()?);
        let service =
            Self { copies, redis, postgres, jwt_secret, admin_token, http, _folder: folder };
        for copy in &service.copies {
            service.point(copy, copy.to_redis.port, copy.to_postgres.port).await;
        }
        Ok(service)
    }

    async fn point(&self, copy: &RunningCopy, redis: u16, postgres: u16) {
        let urls = [
            ("SECKILL_REDIS_URL", self.redis.admin_url_at(redis)),
            ("SECKILL_DATABASE_URL", self.postgres.url_at(postgres)),
        ];
        copy.daemon.lock().await.command.envs(urls);
    }

    /// Those copies that are not running. One at a time, since each may create the same tables.
    pub async fn start(&self) -> Outcome<&Self> {
        for (number, copy) in (1..).zip(&self.copies) {
            let (mut daemon, url) =
                (copy.daemon.lock().await, format!("http://{}/readyz", copy.listen));
            if daemon.is_running() {
                continue;
            }
            let mut last = "nothing listens there".into();
            let is_ready =
                async || match self.http.get(&url).timeout(Duration::from_secs(3)).send().await {
                    Ok(answer) if answer.status() == 200 => true,
                    Ok(answer) => (false, last = format!("it answers {}", answer.status())).0,
                    Err(error) if error.is_connect() => false,
                    Err(_) => {
                        (false, last = "it takes the connection, and gives no HTTP answer".into()).0
                    }
                };
            match tokio::time::timeout(START_WITHIN, daemon.start(is_ready)).await {
                Ok(Ok(())) => {}
                Ok(Err(_)) => {
                    return Err(Failure::plain(format!(
                        "Copy {number} of the command exited before GET /readyz answered 200."
                    )));
                }
                Err(_) => {
                    let what = format!(
                        "GET /readyz must answer 200 at SECKILL_LISTEN, which is {} for copy {number}",
                        copy.listen
                    );
                    return Err(Failure::plain(format!("{what}. After {START_WITHIN:?}, {last}.")));
                }
            }
        }
        Ok(self)
    }

    /// As `kill -9` does, to the command and all that it has started.
    pub async fn kill(&self, copy: usize) {
        self.copies[copy].daemon.lock().await.kill();
    }

    /// The proxies would slow a fast service down.
    pub async fn restart_without_proxies(&self) -> Outcome<&Self> {
        for (number, copy) in self.copies.iter().enumerate() {
            self.kill(number).await;
            self.point(copy, self.redis.port, self.postgres.port).await;
        }
        self.start().await
    }

    /// A slow store holds open the moment between a service's reading and its writing.
    pub fn delay_stores(&self, milliseconds: u64) {
        let flow = if milliseconds == 0 {
            Flow::Open
        } else {
            Flow::Slow(Duration::from_millis(milliseconds))
        };
        self.copies
            .iter()
            .flat_map(|copy| [&copy.to_redis, &copy.to_postgres])
            .for_each(|proxy| proxy.set(flow));
    }

    /// A copy that has exited is the likeliest cause of requests that went unanswered.
    pub async fn explain(&self, mut failure: Failure) -> Failure {
        for (number, copy) in (1..).zip(&self.copies) {
            if failure.promise.is_none()
                && !failure.proof.is_empty()
                && !copy.daemon.lock().await.is_running()
            {
                failure.summary += &format!(" Copy {number} has exited.");
            }
        }
        failure
    }

    pub async fn last_output(&self) -> Vec<Vec<String>> {
        let mut outputs = Vec::new();
        for copy in &self.copies {
            let log = copy.daemon.lock().await.log();
            let mut lines: Vec<_> =
                log.lines().rev().take(LINES_SHOWN).map(crate::report::printable).collect();
            lines.reverse();
            outputs.push(lines);
        }
        outputs
    }
}
