use std::time::Duration;

use domain::{Code, Error, Result};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{FromRow, PgConnection, Postgres};

use crate::Database;
use crate::pool::unavailable;

/// Deadlines are kept here, because a frozen server would not keep a `statement_timeout`.
const TIMEOUT: Duration = Duration::from_secs(3);
const LONG_TIMEOUT: Duration = Duration::from_secs(300);

type Query<'q> = sqlx::query::Query<'q, Postgres, PgArguments>;
type QueryAs<'q, T> = sqlx::query::QueryAs<'q, Postgres, T, PgArguments>;

pub(crate) trait Row: for<'r> FromRow<'r, PgRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

/// One connection, perhaps in a transaction.
pub struct Connection {
    link: Option<PoolConnection<Postgres>>,
    guard: Guard,
    in_transaction: bool,
}

pub(crate) struct Guard {
    database: Database,
    timeout: Duration,
    /// A statement was sent and not answered, so the connection can't be used again.
    broken: bool,
}

impl Connection {
    pub(crate) fn new(database: Database, link: PoolConnection<Postgres>) -> Self {
        let guard = Guard { database, timeout: TIMEOUT, broken: false };
        Self { link: Some(link), guard, in_transaction: false }
    }

    /// For statements whose time grows with a sale's size.
    pub fn with_long_timeout(mut self) -> Self {
        self.guard.timeout = LONG_TIMEOUT;
        self
    }

    /// For a transaction that others are waiting on: it gives up on a row that stays locked.
    pub async fn with_short_lock_timeout(mut self) -> Result<Self> {
        self.execute(sqlx::query("SET LOCAL lock_timeout = '100ms'")).await?;
        Ok(self)
    }

    /// Each order may also become a row for every webhook.
    pub(crate) fn allow_for(&mut self, orders: usize) {
        self.guard.timeout = self.guard.timeout.max(TIMEOUT + Duration::from_millis(orders as u64));
    }

    pub(crate) async fn begin(mut self, statement: &'static str) -> Result<Self> {
        self.in_transaction = true;
        self.execute(sqlx::query(statement)).await?;
        Ok(self)
    }

    /// Afterwards each statement commits by itself.
    pub async fn commit(&mut self) -> Result<()> {
        self.execute(sqlx::query("COMMIT")).await?;
        self.in_transaction = false;
        Ok(())
    }

    pub async fn rollback(&mut self) -> Result<()> {
        self.execute(sqlx::query("ROLLBACK")).await?;
        self.in_transaction = false;
        Ok(())
    }

    pub(crate) fn parts(&mut self) -> (&mut Guard, &mut PgConnection) {
        (&mut self.guard, self.link.as_mut().expect("only drop takes the connection"))
    }

    pub(crate) async fn execute(&mut self, query: Query<'_>) -> Result<u64> {
        let (guard, link) = self.parts();
        Ok(guard.run(query.execute(link)).await?.rows_affected())
    }

    pub(crate) async fn all<T: Row>(&mut self, query: QueryAs<'_, T>) -> Result<Vec<T>> {
        let (guard, link) = self.parts();
        guard.run(query.fetch_all(link)).await
    }

    pub(crate) async fn optional<T: Row>(&mut self, query: QueryAs<'_, T>) -> Result<Option<T>> {
        Ok(self.all(query).await?.pop())
    }

    /// For a statement that has a row whenever its sale exists.
    pub(crate) async fn of_sale<T: Row>(&mut self, query: QueryAs<'_, T>) -> Result<T> {
        self.optional(query).await?.ok_or_else(Error::no_such_sale)
    }
}

impl Guard {
    pub async fn run<T>(&mut self, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        self.broken = true;
        let result = tokio::time::timeout(self.timeout, work).await;
        let breaker = &self.database.0.breaker;
        let answer = match result.unwrap_or_else(|late| Err(sqlx::Error::Io(late.into()))) {
            Ok(value) => Ok(value),
            // Class 57 is a server that is shutting down.
            Err(sqlx::Error::Database(error)) if !is_in_class(&*error, "57") => {
                Err(refusal(&*error))
            }
            Err(error) => {
                tracing::debug!(%error, "a statement got no answer");
                breaker.failed(&error);
                return Err(unavailable(error));
            }
        };
        self.broken = false;
        breaker.succeeded();
        answer
    }
}

fn is_in_class(error: &dyn sqlx::error::DatabaseError, class: &str) -> bool {
    error.code().is_some_and(|code| code.starts_with(class))
}

/// A constraint (class 23) or a trigger (P0) gives a verdict. Anything else may pass.
fn refusal(error: &dyn sqlx::error::DatabaseError) -> Error {
    if error.constraint() == Some("slug_taken") {
        Error::new(Code::SlugTaken, "Another sale has this slug.")
    } else if is_in_class(error, "23") || is_in_class(error, "P0") {
        Error::new(Code::WrongStatus, error.message().to_owned())
    } else {
        tracing::debug!(%error, "a statement failed");
        unavailable(error)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(mut link) = self.link.take() else { return };
        if self.guard.broken {
            link.close_on_drop();
        } else if self.in_transaction {
            let mut db = Self::new(self.guard.database.clone(), link);
            tokio::spawn(async move { db.rollback().await });
        }
    }
}
