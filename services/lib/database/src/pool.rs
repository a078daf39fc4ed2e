use std::sync::{Arc, Weak};
use std::time::Duration;

use breaker::Breaker;
use domain::{Error, Result};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection as _, PgConnection, PgPool};

use crate::Connection;

pub type DatabaseUrl = PgConnectOptions;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(2);
const PROBE_EVERY: Duration = Duration::from_millis(200);
/// A connection that worked this recently is handed out without a ping.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

/// One role's connections. Each role has its own, so that a crowd polling its orders can't keep
/// the writer or the operator waiting.
#[derive(Clone)]
pub struct Database(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub pool: PgPool,
    pub breaker: Breaker,
}

impl Database {
    /// Connects on first use.
    pub fn new(url: &DatabaseUrl, role: &str, connections: u32) -> Self {
        let options = url.clone().application_name(&format!("seckill {role}")).options([
            // A frozen or cut-off process must not keep its row locks.
            ("idle_in_transaction_session_timeout", "10s"),
            // Sooner than we give up, or each abandoned wait would leave a backend behind.
            ("lock_timeout", "2500ms"),
            ("synchronous_commit", "on"),
            ("client_min_messages", "warning"),
            // A sale outgrows its statistics within seconds, so no plan may depend on them. Each
            // statement is written for one index, and planned once.
            ("enable_seqscan", "off"),
            ("plan_cache_mode", "force_generic_plan"),
            ("jit", "off"),
            // Types then have their full names, also for a user who is called seckill.
            ("search_path", "pg_catalog"),
        ]);
        let pool = PgPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .test_before_acquire(false)
            .before_acquire(|link, age| {
                Box::pin(async move { Ok(age.idle_for < TRUSTED_FOR || link.ping().await.is_ok()) })
            })
            .connect_lazy_with(options.disable_statement_logging());
        let shared = Arc::new(Shared { pool, breaker: Breaker::new("postgres", role) });
        tokio::spawn(keep_probing(Arc::downgrade(&shared)));
        Self(shared)
    }

    /// A connection on which each statement commits by itself.
    pub async fn connection(&self) -> Result<Connection> {
        if self.0.breaker.is_open() {
            return Err(unavailable("the circuit breaker is open"));
        }
        match self.0.pool.acquire().await {
            Ok(link) => Ok(Connection::new(self.clone(), link)),
            Err(error) => {
                self.0.breaker.failed(&error);
                Err(unavailable(error))
            }
        }
    }

    /// Dropping the transaction rolls it back.
    pub async fn begin(&self) -> Result<Connection> {
        self.connection().await?.begin("BEGIN").await
    }

    /// A transaction that sees one instant, however long it takes.
    pub async fn snapshot(&self) -> Result<Connection> {
        self.connection()
            .await?
            .with_long_timeout()
            .begin("BEGIN ISOLATION LEVEL REPEATABLE READ")
            .await
    }

    /// Safe to run from many instances at once.
    pub async fn migrate(&self) -> sqlx::Result<()> {
        let mut link = self.connect().await?;
        sqlx::query("SET lock_timeout = 0").execute(&mut link).await?;
        let mut migrator = sqlx::migrate!();
        migrator.create_schema("seckill");
        migrator.dangerous_set_table_name("seckill.migrations");
        // During a rolling upgrade, an older instance may restart on the newer schema.
        migrator.set_ignore_missing(true);
        migrator.run_direct(None, &mut link, false).await?;
        link.close().await
    }

    /// Unlike the pool, a plain connection says why it failed.
    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        let options = self.0.pool.connect_options();
        tokio::time::timeout(ACQUIRE_TIMEOUT * 2, options.connect())
            .await
            .map_err(std::io::Error::from)?
    }

    /// Whether waiting may help, as it does not with a wrong password. 57P03 is a server that
    /// is still starting.
    pub fn may_pass(error: &sqlx::Error) -> bool {
        let code = error.as_database_error().and_then(|error| error.code());
        matches!(error, sqlx::Error::Io(_)) || code.as_deref() == Some("57P03")
    }
}

pub(crate) fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::unavailable("Postgres is unavailable. Send the same request again.").because(cause)
}

async fn keep_probing(shared: Weak<Shared>) {
    while let Some(database) = shared.upgrade() {
        let probe = || async { database.pool.acquire().await?.ping().await };
        if database.breaker.is_open()
            && let Ok(Ok(())) = tokio::time::timeout(ACQUIRE_TIMEOUT, probe()).await
        {
            database.breaker.succeeded();
        }
        drop(database);
        tokio::time::sleep(PROBE_EVERY).await;
    }
}
