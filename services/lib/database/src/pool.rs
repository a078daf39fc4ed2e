use std::sync::{Arc, Weak};
use std::time::Duration;

use breaker::Breaker;
use sqlx::migrate::MigrateError;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection as _, PgConnection, PgPool};

use crate::{Connection, Error, Result, Transaction, session};

pub type DatabaseUrl = PgConnectOptions;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(2);
const PROBE_EVERY: Duration = Duration::from_millis(200);
/// A connection that worked this recently is handed out without a ping.
const PING_AFTER_IDLE: Duration = Duration::from_millis(500);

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
        // PgBouncer refuses the start-up parameter for floats, and we read none.
        let options =
            url.clone().application_name(&format!("seckill {role}")).extra_float_digits(None);
        let pool = PgPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .after_connect(|connection, _| Box::pin(session::apply_settings(connection)))
            .test_before_acquire(false)
            .before_acquire(|connection, age| {
                Box::pin(async move {
                    Ok(age.idle_for < PING_AFTER_IDLE || connection.ping().await.is_ok())
                })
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
            Ok(connection) => Ok(Connection::new(self.clone(), connection)),
            Err(error) => {
                self.0.breaker.failed(&error);
                Err(unavailable(error))
            }
        }
    }

    pub async fn begin(&self) -> Result<Transaction> {
        self.connection().await?.begin().await
    }

    /// A transaction that sees one instant, however long it takes. It may read a whole sale, which
    /// a bitmap scan does in the order of the disk.
    pub async fn snapshot(&self) -> Result<Transaction> {
        let connection = self.connection().await?.with_long_timeout();
        let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL enable_bitmapscan = on";
        Ok(connection.begin_with::<()>(begin.into()).await?.0)
    }

    /// Safe to run from many instances at once.
    pub async fn migrate(&self) -> sqlx::Result<()> {
        let mut connection = self.connect().await?;
        sqlx::raw_sql("SET lock_timeout = 0; SET enable_seqscan = on")
            .execute(&mut connection)
            .await?;
        let mut migrator = sqlx::migrate!();
        migrator.create_schema("seckill");
        migrator.dangerous_set_table_name("seckill.migrations");
        // During a rolling upgrade, an older instance may restart on the newer schema.
        migrator.set_ignore_missing(true);
        migrator.run_direct(None, &mut connection, false).await?;
        connection.close().await
    }

    /// Unlike the pool, a plain connection says why it failed. It refuses a transaction pooler.
    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        let options = self.0.pool.connect_options();
        let connected = tokio::time::timeout(ACQUIRE_TIMEOUT * 3, async {
            let (mut connection, mut other) = (options.connect().await?, options.connect().await?);
            session::check_not_shared(&mut connection, &mut other).await?;
            other.close().await?;
            session::apply_settings(&mut connection).await.map(|()| connection)
        });
        connected.await.map_err(std::io::Error::from)?
    }

    /// Whether waiting may help, as it does not with a wrong password. 57P03 is a server that
    /// is still starting, and 40P01 a migration that deadlocked with an older instance.
    pub fn may_pass(error: &sqlx::Error) -> bool {
        if let sqlx::Error::Migrate(error) = error
            && let MigrateError::ExecuteMigration(error, _) = &**error
        {
            return Self::may_pass(error);
        }
        let code = error.as_database_error().and_then(|error| error.code());
        matches!(error, sqlx::Error::Io(_)) || matches!(code.as_deref(), Some("57P03" | "40P01"))
    }
}

pub(crate) fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::Unavailable(cause.to_string())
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
