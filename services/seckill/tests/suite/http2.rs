//! Every limit of a connection also holds for the streams of HTTP/2.

use std::time::Duration;

use axum::http::Request;
use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::{Reason, SendStream};
use harness::{Api, Edge, crowd, eventually, pause, token};
use local_servers::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::{DEFAULTS, shop};

const PATIENCE: Duration = Duration::from_secs(30);

async fn socket(api: &Api) -> TcpStream {
    TcpStream::connect(api.url.trim_start_matches("http://")).await.unwrap()
}

struct Client {
    requests: SendRequest<Bytes>,
    ended: JoinHandle<Result<(), h2::Error>>,
}

/// A purchase whose body has not been sent.
struct Begun(ResponseFuture, SendStream<Bytes>);

impl Client {
    async fn connect(api: &Api) -> Self {
        let (requests, connection) = h2::client::handshake(socket(api).await).await.unwrap();
        Self { requests, ended: tokio::spawn(connection) }
    }

    async fn begin(&self, buyer: &str, (name, value): (&str, &str)) -> Result<Begun, h2::Error> {
        let request = Request::post("http://shop/api/sales/s/orders")
            .header("authorization", format!("Bearer {}", token(buyer)))
            .header("idempotency-key", "k")
            .header("content-type", "application/json")
            .header(name, value);
        let mut requests = self.requests.clone().ready().await?;
        let (answer, body) = requests.send_request(request.body(()).unwrap(), false)?;
        Ok(Begun(answer, body))
    }

    async fn buy(&self, buyer: &str, header: (&str, &str)) -> u16 {
        self.begin(buyer, header).await.unwrap().finish().await
    }
}

impl Begun {
    async fn finish(mut self) -> u16 {
        // A refusal may have closed the stream already.
        let _ = self.1.send_data(Bytes::from(r#"{"quantity":1}"#), true);
        self.0.await.unwrap().status().as_u16()
    }
}

const PLAIN: (&str, &str) = ("accept", "*/*");

#[tokio::test]
async fn both_protocols_sell_one_stock_on_one_port() {
    let (stack, api) = shop(200, DEFAULTS, &[]).await;
    let client = Client::connect(&api).await;
    let statuses = crowd(400, 64, async |n| match format!("b{n}") {
        buyer if n % 2 == 0 => client.buy(&buyer, PLAIN).await,
        buyer => api.buy("s", &buyer).await.status,
    })
    .await;
    assert_eq!(statuses.iter().filter(|status| **status == 202).count(), 200);
    assert!(statuses.iter().all(|status| [202, 409].contains(status)));
    assert_eq!(stack.written("s", 200).await.len(), 200);
    assert_eq!(client.buy("a", ("x-long", &"x".repeat(140_000))).await, 431);
    assert_eq!(client.buy("a", ("x-long", &"x".repeat(100_000))).await, 409);
}

#[tokio::test]
async fn buyers_on_one_connection_of_a_proxy_have_their_own_address_limits() {
    let settings = [("LIMIT_PER_ADDRESS", "1"), ("TRUSTED_PROXIES", "127.0.0.1")];
    let (_stack, api) = shop(100, DEFAULTS, &settings).await;
    let client = Client::connect(&api).await;
    let from = async |n, address| client.buy(&format!("b{n}"), ("x-forwarded-for", address)).await;
    assert!(crowd(40, 40, async |n| from(n, "192.0.2.1").await).await.contains(&429));
    assert_eq!(from(40, "192.0.2.2").await, 202);
}

#[tokio::test]
async fn a_connection_is_idle_only_once_its_last_stream_has_ended_or_was_given_up() {
    let (_stack, api) = shop(5, DEFAULTS, &[("IDLE_SECONDS", "1")]).await;
    let client = Client::connect(&api).await;
    let slow = client.begin("a", PLAIN).await.unwrap();
    let mut given_up = client.begin("b", PLAIN).await.unwrap();
    assert_eq!(client.buy("c", PLAIN).await, 202);
    given_up.1.send_reset(Reason::CANCEL);
    pause(2500).await;
    assert_eq!(client.buy("d", PLAIN).await, 202);
    assert_eq!(slow.finish().await, 202);
    let _ = timeout(PATIENCE, client.ended).await.expect("it stays open");
    assert!(client.requests.ready().await.unwrap_err().is_go_away());
}

#[tokio::test]
async fn sigterm_sends_goaway_and_answers_the_streams_under_way() {
    let (stack, mut api) = shop(100, DEFAULTS, &[]).await;
    let client = Client::connect(&api).await;
    let begun = crowd(20, 20, async |n| client.begin(&format!("b{n}"), PLAIN).await.unwrap()).await;
    pause(300).await;
    api.daemon.signal(Signal::TERM);
    let is_told = async || client.requests.clone().ready().await.is_err_and(|why| why.is_go_away());
    eventually("GOAWAY", is_told).await;
    for purchase in begun {
        assert_eq!(purchase.finish().await, 202);
    }
    assert!(api.daemon.stop(Signal::CONT).unwrap().success());
    api.start().await;
    assert_eq!(stack.written("s", 20).await.len(), 20);
}

const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const END_HEADERS: u8 = 4;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// Sends what no client library would. Returns the stream and the reason of the first frame of
/// the given kind that comes back.
async fn first_answer(api: &Api, frames: Vec<u8>, kind: u8) -> (u32, Reason) {
    let mut socket = socket(api).await;
    let preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
    socket.write_all(&[preface, frame(SETTINGS, 0, 0, &[]), frames].concat()).await.unwrap();
    loop {
        let head = timeout(PATIENCE, socket.read_u32()).await.unwrap().unwrap();
        let (_flags, stream) = (socket.read_u8().await.unwrap(), socket.read_u32().await.unwrap());
        let mut payload = vec![0; (head >> 8) as usize];
        socket.read_exact(&mut payload).await.unwrap();
        if head as u8 == kind {
            let code = &payload[if kind == GOAWAY { 4..8 } else { 0..4 }];
            return (stream, u32::from_be_bytes(code.try_into().unwrap()).into());
        }
    }
}

#[tokio::test]
async fn too_many_streams_are_refused_and_a_flood_of_resets_ends_the_connection() {
    let (_stack, api) = shop(1, DEFAULTS, &[]).await;
    // POST, http and the path /, from HPACK's static table.
    let open = |n: u32| frame(HEADERS, END_HEADERS, 2 * n + 1, &[0x83, 0x86, 0x84]);
    let refused = first_answer(&api, (0..101).flat_map(open).collect(), RESET).await;
    assert_eq!(refused, (201, Reason::REFUSED_STREAM));

    let cancel = |n| frame(RESET, 0, 2 * n + 1, &u32::from(Reason::CANCEL).to_be_bytes());
    let flood = (0..200).flat_map(|n| [open(n), cancel(n)].concat()).collect();
    assert_eq!(first_answer(&api, flood, GOAWAY).await, (0, Reason::ENHANCE_YOUR_CALM));
    api.buy("s", "a").await.is(202);
}

#[tokio::test]
async fn the_edge_puts_many_buyers_on_few_connections() {
    let (stack, api) = shop(300, DEFAULTS, &[]).await;
    let edge = Edge::start(&api).await;
    let answers = crowd(300, 100, async |n| edge.api.buy("s", &format!("b{n}")).await).await;
    assert!(answers.iter().all(|answer| answer.status == 202));
    let open = api.metric("seckill_connections_open{listener=\"public\"}").await;
    assert!((1.0..20.0).contains(&open), "{open}");
    assert_eq!(stack.written("s", 300).await.len(), 300);
}
