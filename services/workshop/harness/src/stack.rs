use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use database::{Database, Transaction};
use domain::{Buyer, CatalogEntry, IdempotencyKey, Outcome, Purchase, SaleId};
use local_servers::{Host, Postgres, RedisServer, RedisSet, Topology};
use operations::Stores;
use redis_client::{Durability, Policy, Redis, RedisUrl};
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, PgPool};
use tempfile::TempDir;

use crate::{Instance, eventually};

/// A Redis and a Postgres of their own. The service reaches Redis as its least-privileged user.
pub struct Stack {
    pub redis: RedisSet,
    pub postgres: Postgres,
    pub sql: PgPool,
    binary: PathBuf,
    pub folder: TempDir,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Row {
    pub id: String,
    pub buyer: String,
    pub quantity: i32,
    pub status: String,
    pub variant: Option<String>,
}

impl Stack {
    pub async fn start(
        binary: &Path,
        topology: Topology,
        hosts: &[Host],
        postgres_settings: &[&str],
    ) -> Self {
        let folder = TempDir::new().unwrap();
        let redis =
            RedisSet::start_on(&folder.path().join("redis"), topology, hosts).await.unwrap();
        let postgres =
            Postgres::start(&folder.path().join("postgres"), postgres_settings).await.unwrap();
        let sql = PgPoolOptions::new()
            .acquire_timeout(Duration::from_secs(20))
            .connect_lazy(&postgres.url())
            .unwrap();
        Self { redis, postgres, sql, binary: binary.into(), folder }
    }

    /// Not started yet.
    pub fn instance_on(&self, host: &Host, settings: &[(&str, &str)]) -> Instance {
        let (redis, postgres) = (self.redis.url(), self.postgres.url());
        let settings = [&[("REDIS_URL", &*redis), ("DATABASE_URL", &*postgres)], settings].concat();
        Instance::new(&self.binary, self.folder.path(), host, "serve", &settings)
    }

    pub fn instance(&self, settings: &[(&str, &str)]) -> Instance {
        self.instance_on(&Host::default(), settings)
    }

    pub async fn serve(&self, settings: &[(&str, &str)]) -> Instance {
        let mut instance = self.instance(settings);
        instance.start().await;
        instance
    }

    /// The service's parts in this process, to be called step by step.
    pub async fn stores(&self) -> Stores {
        let url: RedisUrl = self.redis.url().parse().unwrap();
        let policy = Policy::ledger(Durability::Auto);
        let database = Database::new(&self.postgres.url().parse().unwrap(), "harness", 8);
        database.migrate().await.unwrap();
        Stores { database, redis: Redis::connect(url, policy).await }
    }

    pub fn server(&mut self) -> &mut RedisServer {
        &mut self.redis.servers[0]
    }

    pub async fn ask_redis(&self, command: &[&str]) {
        self.redis.servers[0].ask::<()>(command).await.unwrap();
    }

    pub async fn execute(&self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.sql).await.unwrap();
    }

    pub async fn number(&self, sql: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(format!("SELECT ({sql})::bigint")))
            .fetch_one(&self.sql)
            .await
            .unwrap()
    }

    pub async fn sale_id(&self, slug: &str) -> SaleId {
        SaleId(self.number(&format!("SELECT id FROM seckill.sales WHERE slug = '{slug}'")).await)
    }

    pub async fn catalog_entry(&self, slug: &str) -> CatalogEntry {
        let sql = "SELECT * FROM seckill.catalog WHERE slug = $1";
        sqlx::query_as(sql).bind(slug).fetch_one(&self.sql).await.unwrap()
    }

    /// One unit for each of the buyers `b0`, `b1` and so on, straight into the ledger, which is
    /// quicker than through HTTP.
    pub async fn fill(&self, slug: &str, buyers: Range<usize>, batch_size: usize) {
        let (sale, key) = (self.catalog_entry(slug).await, IdempotencyKey::parse("first").unwrap());
        let ledger = self.stores().await.ledger(sale.id);
        let purchase =
            |n| Purchase::new(&sale, Buyer::new(format!("b{n}")).unwrap(), key, 1, None).unwrap();
        for first in buyers.clone().step_by(batch_size) {
            let batch: Vec<_> = (first..buyers.end.min(first + batch_size)).map(purchase).collect();
            let outcomes =
                ledger.reserve(&batch, ledger.reservation(u64::MAX).unwrap()).await.unwrap();
            assert!(outcomes.iter().all(|outcome| matches!(outcome, Outcome::Accepted(_))));
        }
    }

    /// Moves a draw to this moment, which only a recovery may do otherwise.
    pub async fn end_entries(&self, slug: &str) {
        let sale = self.sale_id(slug).await;
        let recovering =
            |is| format!("UPDATE seckill.stream_cursors SET recovering = {is} WHERE sale = {sale}");
        let moved = format!(
            "UPDATE seckill.sales SET draw_at = clock_timestamp() + interval '2 ms' WHERE id = {sale}"
        );
        self.execute(&[recovering(true), moved, recovering(false)].join(";")).await;
        let stores = self.stores().await;
        let deliver = async || {
            stores.deliver(&mut stores.database.connection().await.unwrap(), sale).await.is_ok()
        };
        eventually("the ledger to follow", deliver).await;
        crate::pause(5).await;
    }

    /// As a writer in the middle of a step does.
    pub async fn lock_cursor(&self, slug: &str) -> Transaction {
        let (sale, database) = (self.sale_id(slug).await, self.stores().await.database);
        let lock =
            async || database.connection().await.unwrap().try_lock_cursor(sale).await.unwrap();
        local_servers::until("the cursor", lock).await.unwrap().0
    }

    /// `state`, `buyers` or `stream`.
    pub async fn key(&self, slug: &str, part: &str) -> String {
        format!("seckill:{{{}}}:{part}", self.sale_id(slug).await)
    }

    pub async fn rows(&self, slug: &str) -> Vec<Row> {
        let sql = "SELECT id::text, buyer, quantity, status, variant FROM seckill.order_report WHERE sale = $1 ORDER BY buyer";
        sqlx::query_as(sql).bind(slug).fetch_all(&self.sql).await.unwrap()
    }

    /// Waits for at least this many rows.
    pub async fn written(&self, slug: &str, count: usize) -> Vec<Row> {
        eventually(&format!("{count} orders in Postgres"), async || {
            self.rows(slug).await.len() >= count
        })
        .await;
        self.rows(slug).await
    }

    pub async fn dump_postgres(&self) -> String {
        let mut dump = std::process::Command::new(self.postgres.program("pg_dump").unwrap());
        dump.arg(self.postgres.url());
        crate::Ran::of(dump).await.ok()
    }

    /// Every key and its value, as text.
    pub async fn dump_redis(&self) -> String {
        let (server, mut text) = (&self.redis.servers[0], String::new());
        server.ask::<()>(&["CONFIG", "SET", "rdbcompression", "no"]).await.unwrap();
        for key in server.ask::<Vec<String>>(&["KEYS", "seckill:*"]).await.unwrap() {
            let value: Option<Vec<u8>> = server.ask(&["DUMP", &key]).await.unwrap();
            text += &format!("{key} {}\n", String::from_utf8_lossy(&value.unwrap_or_default()));
        }
        text
    }

    /// Copies Redis's log as it is now.
    pub fn back_up_redis(&self) -> TempDir {
        let backup = TempDir::new_in(self.folder.path()).unwrap();
        copy(&self.redis.servers[0].folder.join("appendonlydir"), backup.path());
        backup
    }

    /// Copies Postgres's files as a crash leaves them.
    pub async fn back_up_postgres(&mut self) {
        self.postgres.crash();
        self.postgres.daemon.wait_for_leftovers().await.unwrap();
        let mut copy = std::process::Command::new("cp");
        copy.arg("-a")
            .args([self.postgres.data.clone(), self.postgres.data.with_extension("backup")]);
        crate::Ran::of(copy).await.ok();
        self.postgres.restart().await.unwrap();
    }

    pub async fn restore_postgres(&mut self) {
        self.postgres.crash();
        self.postgres.daemon.wait_for_leftovers().await.unwrap();
        std::fs::remove_dir_all(&self.postgres.data).unwrap();
        std::fs::rename(self.postgres.data.with_extension("backup"), &self.postgres.data).unwrap();
        self.postgres.restart().await.unwrap();
    }

    /// Replaces the one Redis with an empty one that has these settings too.
    pub async fn reconfigure_redis(&mut self, settings: &str) {
        let folder = self.folder.path().join(format!("redis-{}", fastrand::u32(..)));
        self.redis.servers[0] =
            RedisServer::start(&folder, self.redis.password(), settings).await.unwrap();
    }

    /// Kills Redis, and starts it from a backup or from nothing.
    pub async fn roll_back_redis(&mut self, backup: Option<&TempDir>) {
        let server = self.server();
        server.daemon.kill();
        let log = server.folder.join("appendonlydir");
        if log.exists() {
            std::fs::remove_dir_all(&log).unwrap();
        }
        if let Some(backup) = backup {
            copy(backup.path(), &log);
        }
        server.restart().await.unwrap();
    }
}

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for file in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}
