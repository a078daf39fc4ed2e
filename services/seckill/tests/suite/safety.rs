use std::process::Command;

use harness::{ADMIN_TOKEN, JWT_SECRET, Ran};
use local_servers::{Postgres, RedisServer, free_port};

use crate::DEFAULTS;

#[tokio::test]
async fn secrets_are_required_and_never_shown() {
    let stack = crate::stack().await;
    let wrong_redis = format!("redis://seckill:hunter2@{}", stack.redis.servers[0].address());
    let wrong_postgres =
        format!("postgres://seckill:hunter2@127.0.0.1:{}/postgres", stack.postgres.port);
    for (name, value, expected) in [
        ("JWT_SECRET", "", "SECKILL_JWT_SECRET"),
        ("JWT_SECRET", "hunter2", "32 bytes"),
        ("ADMIN_TOKEN", "", "SECKILL_ADMIN_TOKEN"),
        ("REDIS_URL", "redis://:hunter2@host:port", "malformed"),
        ("DATABASE_URL", "postgres://me:hunter2@host:port", "malformed"),
        ("REDIS_URL", &wrong_redis, "can't use Redis"),
        ("DATABASE_URL", &wrong_postgres, "password"),
    ] {
        let mut instance = stack.instance(&[(name, value)]);
        let said = instance.try_start().await.unwrap_err()
            + &instance.run(&["serve", "--help"]).await.ok();
        assert!(instance.daemon.log().contains(expected) && !said.contains("hunter2"), "{said}");
    }

    let api = stack.serve(&[("LOG", "debug")]).await;
    api.create("s", 1, DEFAULTS).await;
    let (token, id) = (harness::token("a"), "trace-me");
    assert_eq!(
        harness::Answer::to(api.purchase("s", &token, 1, "k").header("x-request-id", id))
            .await
            .header("x-request-id"),
        id
    );
    let (log, urls) = (api.daemon.log(), [stack.redis.url(), stack.postgres.url()]);
    assert!(log.contains(id));
    let passwords = urls.iter().map(|url| url.split([':', '@']).nth(2).unwrap());
    assert!(passwords.chain([JWT_SECRET, ADMIN_TOKEN, &token]).all(|secret| !log.contains(secret)));
}

#[tokio::test]
async fn both_stores_are_reached_over_tls_with_their_certificates_checked() {
    let mut stack = crate::stack().await;
    let folder = stack.folder.path().to_owned();
    let mut openssl = Command::new("sh");
    openssl.current_dir(&folder).arg("-ec").arg(
        "new='openssl req -x509 -newkey rsa:2048 -nodes -days 2'
        $new -subj /CN=authority -keyout ca.key -out ca.crt
        $new -subj /CN=localhost -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \
            -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
        cp server.crt server.key postgres/data
        chown $(ls -ldn postgres/data | awk '{print $3}') postgres/data/server.*",
    );
    Ran::of(openssl).await.ok();
    let (path, port) = (folder.display(), free_port());
    let tls = format!(
        "tls-port {port}\ntls-cert-file {path}/server.crt\ntls-key-file {path}/server.key\ntls-auth-clients no"
    );
    let _redis = RedisServer::start(&folder.join("tls"), "secret", &tls).await.unwrap();
    stack.postgres.crash();
    stack.postgres = Postgres::start(&folder.join("postgres"), &["ssl=on"]).await.unwrap();

    let redis = format!("rediss://seckill:secret@localhost:{port}");
    let postgres = stack.postgres.url().replace("127.0.0.1", "localhost") + "?sslmode=verify-full";
    let named_authority = format!("{postgres}&sslrootcert={path}/ca.crt");
    stack.instance(&[("DATABASE_URL", &named_authority)]).run(&["doctor"]).await.ok();
    stack.instance(&[("DATABASE_URL", &postgres)]).run(&["doctor"]).await.fails_with("certificate");
    let mut api = stack.instance(&[("REDIS_URL", &redis), ("DATABASE_URL", &postgres)]);
    api.run(&["doctor"]).await.fails_with("certificate");
    api.daemon.command.env("SSL_CERT_FILE", folder.join("ca.crt"));
    api.start().await;
    api.create("s", 1, DEFAULTS).await;
    let id = api.buy("s", "a").await.id();
    api.settle("s", &id, "pay", "p").await.is(200);
}
