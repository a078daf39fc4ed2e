use std::ops::{Deref, DerefMut};
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{AssertSqlSafe, FromRow, PgConnection, Postgres};

use crate::pool::unavailable;
use crate::{Database, Error, Result};

/// Deadlines are kept here, because a frozen server would not keep a `statement_timeout`.
const TIMEOUT: Duration = Duration::from_secs(3);
const LONG_TIMEOUT: Duration = Duration::from_secs(300);

type Query<'q> = sqlx::query::Query<'q, Postgres, PgArguments>;
type QueryAs<'q, T> = sqlx::query::QueryAs<'q, Postgres, T, PgArguments>;

pub(crate) trait Row: for<'r> FromRow<'r, PgRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

/// One connection. Outside a [`Transaction`], each statement commits by itself.
pub struct Connection {
    pooled: Option<PoolConnection<Postgres>>,
    guard: Guard,
    in_transaction: bool,
}

/// Dropping it rolls it back.
pub struct Transaction(Connection);

/// Gives each statement its deadline, and tells the circuit breaker how it went.
pub(crate) struct Guard {
    database: Database,
    timeout: Duration,
    /// A statement was sent and not answered, so the connection can't be used again.
    broken: bool,
}

impl Connection {
    pub(crate) fn new(database: Database, pooled: PoolConnection<Postgres>) -> Self {
        let guard = Guard { database, timeout: TIMEOUT, broken: false };
        Self { pooled: Some(pooled), guard, in_transaction: false }
    }

    /// For statements whose time grows with a sale's size.
    pub fn with_long_timeout(mut self) -> Self {
        self.guard.timeout = LONG_TIMEOUT;
        self
    }

    /// Adds a millisecond for each order, since each may also insert an event.
    pub(crate) fn extend_timeout_for(&mut self, orders: usize) {
        self.guard.timeout = self.guard.timeout.max(TIMEOUT + Duration::from_millis(orders as u64));
    }

    pub async fn begin(self) -> Result<Transaction> {
        Ok(self.begin_with::<()>("BEGIN".into()).await?.0)
    }

    /// `statements` begin a transaction, and may go on to read some rows.
    pub(crate) async fn begin_with<T: Row>(
        mut self,
        statements: String,
    ) -> Result<(Transaction, Vec<T>)> {
        self.in_transaction = true;
        let (guard, pooled) = self.parts();
        let read = async {
            sqlx::raw_sql(AssertSqlSafe(statements))
                .fetch_all(pooled)
                .await?
                .iter()
                .map(T::from_row)
                .collect()
        };
        let rows = guard.run(read).await?;
        Ok((Transaction(self), rows))
    }

    async fn end(&mut self, statement: &'static str) -> Result<()> {
        self.execute(sqlx::query(statement)).await?;
        self.in_transaction = false;
        Ok(())
    }

    pub(crate) fn parts(&mut self) -> (&mut Guard, &mut PgConnection) {
        (&mut self.guard, self.pooled.as_mut().expect("only drop takes the connection"))
    }

    pub(crate) async fn execute(&mut self, query: Query<'_>) -> Result<u64> {
        let (guard, pooled) = self.parts();
        Ok(guard.run(query.execute(pooled)).await?.rows_affected())
    }

    pub(crate) async fn all<T: Row>(&mut self, query: QueryAs<'_, T>) -> Result<Vec<T>> {
        let (guard, pooled) = self.parts();
        guard.run(query.fetch_all(pooled)).await
    }

    pub(crate) async fn optional<T: Row>(&mut self, query: QueryAs<'_, T>) -> Result<Option<T>> {
        Ok(self.all(query).await?.pop())
    }

    /// For a statement that has a row whenever its sale exists.
    pub(crate) async fn of_sale<T: Row>(&mut self, query: QueryAs<'_, T>) -> Result<T> {
        self.optional(query).await?.ok_or(Error::NoSuchSale)
    }

    /// For a statement with one column.
    pub(crate) async fn column<T>(&mut self, query: QueryAs<'_, (T,)>) -> Result<Vec<T>>
    where
        (T,): Row,
    {
        Ok(self.all(query).await?.into_iter().map(|(value,)| value).collect())
    }
}

impl Transaction {
    pub fn with_long_timeout(self) -> Self {
        Self(self.0.with_long_timeout())
    }

    pub async fn commit(mut self) -> Result<Connection> {
        self.0.end("COMMIT").await?;
        Ok(self.0)
    }

    pub async fn rollback(mut self) -> Result<Connection> {
        self.0.end("ROLLBACK").await?;
        Ok(self.0)
    }
}

impl Deref for Transaction {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.0
    }
}

/// One field of many rows, for a statement to `unnest`.
pub(crate) fn array<'a, Item, Field>(
    items: &'a [Item],
    field: impl Fn(&'a Item) -> Field,
) -> Vec<Field> {
    items.iter().map(field).collect()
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
        Error::SlugTaken
    } else if is_in_class(error, "23") || is_in_class(error, "P0") {
        Error::Refused(error.message().to_owned())
    } else {
        tracing::debug!(%error, "a statement failed");
        unavailable(error)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(mut pooled) = self.pooled.take() else { return };
        if self.guard.broken {
            pooled.close_on_drop();
        } else if self.in_transaction {
            let mut abandoned = Self::new(self.guard.database.clone(), pooled);
            tokio::spawn(async move { abandoned.end("ROLLBACK").await });
        }
    }
}
