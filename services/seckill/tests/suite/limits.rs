use std::time::Duration;

use harness::{Answer, Api, crowd, eventually, pause, token};
use local_servers::{Flow, Proxy, Signal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{DEFAULTS, NO_WRITER, WRITER, shop};

fn count(answers: &[Answer], status: u16) -> usize {
    answers.iter().filter(|answer| answer.status == status).count()
}

async fn send(api: &Api, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(api.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

async fn until_closed(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    let _ = tokio::time::timeout(Duration::from_secs(30), stream.read_to_string(&mut answer))
        .await
        .expect("it stays open");
    answer
}

#[tokio::test]
async fn each_buyer_and_each_address_has_its_own_limit() {
    let (stack, by_buyer) = shop(1000, DEFAULTS, &[("LIMIT_PER_BUYER", "")]).await;
    let answers = crowd(100, 100, async |_| by_buyer.buy("s", "eager").await).await;
    assert!(count(&answers, 202) >= 20);
    answers.into_iter().find(|answer| answer.status != 202).unwrap().refused(429, "rate_limited");
    by_buyer.buy("s", "calm").await.is(202);

    let from = async |api: &Api, n: usize, forwarded: String| {
        Answer::to(
            api.purchase("s", &token(&format!("b{n}")), 1, "k")
                .header("x-forwarded-for", forwarded),
        )
        .await
    };
    let direct = stack.serve(&[("LIMIT_PER_ADDRESS", "2")]).await;
    assert!(
        count(&crowd(50, 50, async |n| from(&direct, n, format!("192.0.2.{n}")).await).await, 429)
            > 25
    );
    let proxied =
        stack.serve(&[("LIMIT_PER_ADDRESS", "2"), ("TRUSTED_PROXIES", "127.0.0.1")]).await;
    assert_eq!(
        count(&crowd(50, 50, async |n| from(&proxied, n, format!("192.0.2.{n}")).await).await, 202),
        50
    );
    assert!(
        count(
            &crowd(50, 50, async |n| from(&proxied, n, format!("192.0.2.{n}, 198.51.100.1")).await)
                .await,
            429
        ) > 25
    );
}

#[tokio::test]
async fn a_full_backlog_turns_new_buyers_away_and_drops_nobody() {
    let (stack, api) = shop(100, DEFAULTS, &[NO_WRITER, ("MAX_BACKLOG", "10")]).await;
    let answers = crowd(40, 40, async |n| api.buy("s", &format!("b{n}")).await).await;
    assert_eq!((count(&answers, 202), count(&answers, 503)), (10, 30));
    api.buy("s", "late").await.refused(503, "overloaded");
    api.buy("s", answers.iter().find(|answer| answer.status == 202).unwrap().field("buyer"))
        .await
        .is(202);
    let _writer = stack.serve(&[WRITER]).await;
    api.buy_until_answered("s", "late").await.is(202);
    assert_eq!(stack.written("s", 11).await.len(), 11);
}

#[tokio::test]
async fn a_hot_sale_is_shed_while_another_sale_and_the_operator_are_served() {
    let stack = crate::stack().await;
    let proxy = Proxy::to(stack.redis.servers[0].port).await.unwrap();
    let api = stack
        .serve(&[("REDIS_URL", &stack.redis.url_at(proxy.port)), ("MAX_IN_FLIGHT", "20")])
        .await;
    api.create("hot", 1000, DEFAULTS).await;
    api.create("calm", 1000, DEFAULTS).await;
    proxy.set(Flow::Slow(Duration::from_millis(300)));
    let others = async {
        eventually("shedding", async || api.metric(r#"status="503""#).await > 0.0).await;
        for n in 0..3 {
            api.buy("calm", &format!("b{n}")).await.is(202);
            api.get("/healthz").await.is(200);
            api.admin_get("sales/hot").await.is(200);
        }
    };
    let hot = crowd(4000, 60, async |n| api.buy("hot", &format!("b{n}")).await);
    let (answers, ()) = tokio::join!(hot, others);
    assert!(
        answers.iter().all(|answer| answer.status == 202 || answer.field("code") == "overloaded")
    );
}

#[tokio::test]
async fn slow_clients_lose_their_connections_to_those_who_wait() {
    let (_stack, api) = shop(1, DEFAULTS, &[("IDLE_SECONDS", "1"), ("MAX_CONNECTIONS", "2")]).await;
    let head = format!(
        "POST /api/sales/s/orders HTTP/1.1\r\nauthorization: Bearer {}\r\nidempotency-key: k\r\n",
        token("a")
    );
    let alone = send(&api, &head).await;
    assert_eq!(until_closed(alone).await, "");
    let slow_head = send(&api, &head).await;
    let slow_body = send(&api, &format!("{head}content-length: 14\r\n\r\n{{")).await;
    api.get("/healthz").await.is(200);
    assert_eq!(
        slow_head.try_read(&mut [0]).ok(),
        Some(0),
        "the third connection was served before a place was free"
    );
    assert!(until_closed(slow_body).await.starts_with("HTTP/1.1 503"));
    assert!(
        until_closed(send(&api, &format!("{head}{}\r\n", "x: y\r\n".repeat(200))).await)
            .await
            .starts_with("HTTP/1.1 431")
    );
}

#[tokio::test]
async fn sigterm_answers_the_requests_under_way() {
    let (stack, mut api) = shop(100, DEFAULTS, &[]).await;
    let unfinished = |n| {
        let credentials =
            format!("authorization: Bearer {}\r\nidempotency-key: k", token(&format!("b{n}")));
        format!(
            "POST /api/sales/s/orders HTTP/1.1\r\n{credentials}\r\ncontent-type: application/json\r\ncontent-length: 14\r\n\r\n{{"
        )
    };
    let streams = crowd(20, 20, async |n| send(&api, &unfinished(n)).await).await;
    pause(300).await;
    api.daemon.signal(Signal::TERM);
    eventually("new connections to be refused", async || api.get("/healthz").await.status == 0)
        .await;
    for mut stream in streams {
        stream.write_all(br#""quantity":1}"#).await.unwrap();
        assert!(until_closed(stream).await.starts_with("HTTP/1.1 202"));
    }
    assert!(api.daemon.stop(Signal::CONT).unwrap().success());
    api.start().await;
    assert_eq!(stack.written("s", 20).await.len(), 20);
}

#[tokio::test]
async fn at_the_limit_the_longest_idle_connections_make_room_for_a_buyer() {
    let (_stack, api) = shop(1, DEFAULTS, &[("MAX_CONNECTIONS", "100")]).await;
    let poll = "GET /api/sales/s/status HTTP/1.1\r\n\r\n";
    let mut visitors = Vec::new();
    for n in 0..100 {
        visitors.push(send(&api, poll).await);
        assert!(visitors[n].read(&mut [0; 4096]).await.unwrap() > 0);
        pause(if n == 0 { 300 } else { 0 }).await;
    }
    api.buy("s", "a").await.is(202);
    let mut newest = visitors.pop().unwrap();
    newest.write_all(poll.as_bytes()).await.unwrap();
    assert!(newest.read(&mut [0; 4096]).await.unwrap() > 0);
    until_closed(visitors.remove(0)).await;
    assert!(api.metric("connections_evicted_total").await >= 1.0);
    assert!(api.daemon.log().contains("at their limit"));
}

#[tokio::test]
async fn idle_connections_to_both_listeners_leave_descriptors_for_the_stores() {
    let (mut stack, api) = shop(5, DEFAULTS, &[]).await;
    drop(api);
    let few_files = ["sh", "-c", "ulimit -n 300; exec \"$@\"", "sh"].map(String::from).into();
    let mut api =
        stack.instance_on(&local_servers::Host { through: few_files, ..Default::default() }, &[]);
    api.start().await;
    let connect = async |n: usize| {
        TcpStream::connect([&api.url, &api.admin_url][n % 2].trim_start_matches("http://"))
            .await
            .unwrap()
    };
    let _idle = crowd(500, 50, connect).await;
    stack.server().daemon.kill();
    stack.server().restart().await.unwrap();
    api.buy_until_answered("s", "a").await.is(202);
    stack.written("s", 1).await;
    assert!(!api.daemon.log().contains("Too many open files"));
}

#[tokio::test]
async fn after_sigterm_readiness_fails_while_requests_are_still_served() {
    let (_stack, mut api) = shop(5, DEFAULTS, &[("DRAIN_SECONDS", "")]).await;
    api.daemon.signal(Signal::TERM);
    eventually("readiness to fail", async || api.get("/readyz").await.status == 503).await;
    api.buy("s", "a").await.is(202);
    assert!(api.daemon.stop(Signal::CONT).unwrap().success());
}
