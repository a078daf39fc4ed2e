//! Postgres as shops have it: behind a pooler, with standbys, and edited by hand.

use std::os::unix::fs::PermissionsExt;

use harness::{Stack, eventually, pause};
use local_servers::{Daemon, free_port};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, SqlSafeStr};
use tempfile::TempDir;

use crate::{DEFAULTS, NO_WRITER, WRITER, shop};

#[tokio::test]
async fn every_statement_fits_the_migrated_schema() {
    let stack = crate::stack().await;
    let mut connection = stack.stores().await.database.connect().await.unwrap();
    let mut prepared = 0;
    for file in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../lib/database/src")).unwrap()
    {
        let source = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let is_statement = |text: &&str| {
            ["SELECT ", "INSERT ", "UPDATE ", "DELETE ", "WITH ", "COPY "]
                .iter()
                .any(|verb| text.trim_start().starts_with(verb))
        };
        let before = prepared;
        for sql in source.split('"').filter(is_statement) {
            let statement = AssertSqlSafe(sql.to_owned()).into_sql_str();
            connection.prepare(statement).await.unwrap_or_else(|error| panic!("{error}: {sql}"));
            prepared += 1;
        }
        assert_eq!(
            prepared - before,
            source.matches("let sql =").count(),
            "a statement was not found in:\n{source}"
        );
    }
    assert!(prepared > 60);
}

async fn pgbouncer(stack: &Stack, mode: &str) -> (Daemon, String, TempDir) {
    let (folder, port) = (TempDir::new().unwrap(), free_port());
    std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o755)).unwrap();
    let (url, file) = (stack.postgres.url_at(port), folder.path().join("pgbouncer.ini"));
    let password = url.split([':', '@']).nth(2).unwrap();
    // It refuses to run as root.
    let user = if rustix::process::geteuid().is_root() { "user = nobody" } else { "" };
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={} user=seckill password={password}\n\
        [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
        auth_type = any\npool_mode = {mode}\ndefault_pool_size = 30\n{user}\n",
        stack.postgres.port
    );
    std::fs::write(&file, settings).unwrap();
    let mut daemon = Daemon::new(["pgbouncer", file.to_str().unwrap()], folder.path().join("log"));
    daemon
        .start(async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok())
        .await
        .unwrap();
    (daemon, url, folder)
}

#[tokio::test]
async fn behind_a_session_pooler_commits_are_synchronous_and_a_transaction_pooler_is_refused() {
    let mut stack = crate::stack().await;
    stack.execute("ALTER SYSTEM SET synchronous_commit = off").await;
    stack.execute("ALTER SYSTEM SET wal_writer_delay = '10s'").await;
    stack.execute("SELECT pg_reload_conf()").await;
    let (mut sharing, url, _folder) = pgbouncer(&stack, "transaction").await;
    let mut refused = stack.instance(&[("DATABASE_URL", &url)]);
    assert!(refused.try_start().await.unwrap_err().contains("transaction pooler"));
    refused.run(&["doctor"]).await.fails_with("pool_mode = session");
    sharing.kill();

    let (mut pooler, url, _folder) = pgbouncer(&stack, "session").await;
    let mut api = stack.serve(&[("DATABASE_URL", &url)]).await;
    api.create("s", 30, DEFAULTS).await;
    for n in 0..30 {
        api.settle("s", &api.buy("s", &format!("b{n}")).await.id(), "pay", "p").await.is(200);
    }
    stack.postgres.crash();
    api.daemon.kill();
    pooler.kill();
    stack.postgres.restart().await.unwrap();
    assert_eq!(stack.rows("s").await.iter().filter(|row| row.status == "paid").count(), 30);
}

#[tokio::test]
async fn no_answer_is_given_while_an_earlier_commit_may_still_contradict_it() {
    let (stack, api) = shop(5, DEFAULTS, &[]).await;
    let id = api.buy("s", "a").await.id();
    stack.written("s", 1).await;
    let wait_for_standby = async |names: &str| {
        stack.execute(&format!("ALTER SYSTEM SET synchronous_standby_names = '{names}'")).await;
        stack.execute("SELECT pg_reload_conf()").await;
        pause(300).await;
    };
    stack.execute("UPDATE seckill.orders SET pay_by = now() + interval '3 s'").await;
    wait_for_standby("silent").await;
    api.settle("s", &id, "pay", "p").await.refused(503, "unavailable");
    assert!(
        stack.number("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'").await
            > 0
    );
    assert_eq!(
        stack
            .number(
                "SELECT count(*) FROM seckill.orders WHERE status = 'unpaid' AND pay_by < now()"
            )
            .await,
        1
    );

    let extend = format!("sales/s/orders/{id}/extend");
    let answers = tokio::join!(
        api.settle("s", &id, "pay", "p"),
        api.settle("s", &id, "refund", "r"),
        api.admin_post(&extend, json!({})),
        api.cancel("s", "a", &id),
        api.restock("s", -5, "k"),
    );
    assert_eq!(<[_; 5]>::from(answers).map(|answer| answer.status), [503; 5]);
    wait_for_standby("").await;
    let paid = harness::until_answered(async || api.settle("s", &id, "pay", "p").await).await;
    assert_eq!(paid.is(200).field("status"), "paid");
}

#[tokio::test]
async fn stock_may_be_raised_by_hand_but_never_lowered_under_queued_orders() {
    let (stack, api) = shop(3, DEFAULTS, &[NO_WRITER]).await;
    api.create("sized", 0, crate::sizes(&[1, 1])).await;
    stack.fill("s", 0..3, 3).await;
    for edit in ["stock = 1 WHERE slug = 's'", "stock = 9 WHERE slug = 'sized'"] {
        let edited = sqlx::raw_sql(AssertSqlSafe(format!("UPDATE seckill.sales SET {edit}")))
            .execute(&stack.sql)
            .await;
        assert!(edited.unwrap_err().to_string().contains("seckill sale restock"));
    }
    stack.execute("UPDATE seckill.sales SET stock = 5 WHERE slug = 's'").await;
    let writer = stack.serve(&[WRITER]).await;
    assert!(stack.written("s", 3).await.iter().all(|row| row.status == "unpaid"));
    api.reaches("s", "open", 2).await;
    assert_eq!(writer.metric("rebuilds_total").await, 0.0);
}

#[tokio::test]
async fn the_doctor_sees_a_standby_or_says_that_it_cannot() {
    let stack = crate::stack().await;
    let (folder, url) = (stack.folder.path(), stack.postgres.url());
    let arguments = ["pg_receivewal", "-D", folder.to_str().unwrap(), "-d", &url];
    let mut standby =
        Daemon::stopped_by(local_servers::Signal::KILL, arguments, folder.join("standby.log"));
    let streams = "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'";
    standby.start(async || stack.number(streams).await == 1).await.unwrap();
    let doctor =
        async |url: &str| stack.instance(&[("DATABASE_URL", url)]).run(&["doctor"]).await.ok();
    assert!(
        doctor(&url).await.contains("warning standbys that a commit is seen not to wait for: 1")
    );

    stack.execute("CREATE ROLE ordinary LOGIN PASSWORD 'p'").await;
    let ordinary = format!("postgres://ordinary:p@127.0.0.1:{}/postgres", stack.postgres.port);
    PgConnection::connect(&ordinary).await.unwrap();
    assert!(doctor(&ordinary).await.contains("warning standbys that this role can't see"));

    stack.execute("ALTER SYSTEM SET fsync = off").await;
    stack.execute("SELECT pg_reload_conf()").await;
    let api = stack.instance(&[]);
    eventually("the doctor to see it", async || !api.run(&["doctor"]).await.succeeded).await;
    api.run(&["doctor"]).await.fails_with("Fix: fsync = on");
}
