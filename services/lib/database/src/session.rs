//! What each connection must have: a session of its own, with our settings.

use sqlx::{PgConnection, Row, raw_sql};

/// Set after connecting, because a pooler refuses or drops start-up options.
const SETTINGS: &str = "
    SET synchronous_commit = on;
    -- A frozen or cut-off process must not keep its row locks.
    SET idle_in_transaction_session_timeout = '10s';
    -- Sooner than we give up, or each abandoned wait would leave a backend behind.
    SET lock_timeout = '2500ms';
    -- We keep our own deadlines, and our statements are written for this level.
    SET statement_timeout = 0;
    SET default_transaction_isolation = 'read committed';
    SET client_min_messages = warning;
    -- A sale outgrows its statistics within seconds, so no plan may depend on them. Each statement
    -- is written for one index, and planned once.
    SET enable_seqscan = off;
    -- A bitmap scan would read and sort every match, to return the first few.
    SET enable_bitmapscan = off;
    SET plan_cache_mode = force_generic_plan;
    SET jit = off;
    -- Types then have their full names, also for a user who is called seckill.
    SET search_path = pg_catalog";

pub async fn apply_settings(connection: &mut PgConnection) -> sqlx::Result<()> {
    raw_sql(SETTINGS).execute(connection).await.map(drop)
}

/// Behind a transaction pooler, two connections share a backend, or one moves between backends.
pub async fn check_not_shared(
    one: &mut PgConnection,
    other: &mut PgConnection,
) -> sqlx::Result<()> {
    let first = backend(one).await?;
    if backend(one).await? != first
        || backend(other).await? == first
        || backend(one).await? != first
    {
        let reason = "it is behind a transaction pooler, which would drop the settings that make \
            a commit safe. Connect directly, or through a pooler in session mode (pool_mode = session)";
        return Err(sqlx::Error::InvalidArgument(reason.into()));
    }
    Ok(())
}

/// Not prepared, since such a pooler may lose a prepared statement.
async fn backend(connection: &mut PgConnection) -> sqlx::Result<i32> {
    let sql = "SELECT pg_backend_pid()";
    raw_sql(sql).fetch_one(connection).await?.try_get(0)
}
