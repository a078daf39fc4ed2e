//! Buys over HTTP/2 as a proxy would, since wrk can't. It writes the frames itself: a client library
//! would take more of the two cores than the service that is being measured.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

use crate::wrk::{Measured, tokens};

const STREAMS_PER_CONNECTION: usize = 32;
const SECONDS: u64 = 4;
const BODY: &str = r#"{"quantity":1}"#;
const FRAME_HEAD_BYTES: usize = 9;
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const WINDOW_UPDATE: u8 = 8;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;

#[derive(Clone, Copy)]
pub struct Http2Load {
    /// The most purchases that are under way at once.
    pub under_way: usize,
    /// Purchases a second. Each is timed from when it was due, so a stall counts against all that
    /// it delayed. Without a rate, each answer starts the next purchase.
    pub rate: Option<u32>,
}

impl Http2Load {
    pub async fn send(self, url: &str, slug: &str) -> Measured {
        let connections = self.under_way / STREAMS_PER_CONNECTION;
        let gap = self.rate.map(|rate| Duration::from_secs(connections as u64) / rate);
        let shares = tokens().chunks(tokens().len() / connections).take(connections);
        let (address, head, began) =
            (url.replace("http://", ""), shared_headers(slug), Instant::now());
        let answers = try_join_all(shares.map(|tokens| buy(&address, &head, tokens, gap))).await;
        let (answers, seconds) = (answers.unwrap().concat(), began.elapsed().as_secs_f64());
        let succeeded = answers.iter().filter(|(is_order, _)| *is_order).count() as f64;
        let mut times: Vec<_> = answers.iter().map(|(_, took)| took.as_micros()).collect();
        times.sort_unstable();
        let [median, p99, worst] =
            [50, 99, 100].map(|at| times[(times.len() - 1) * at / 100] as f64 / 1e3);
        let refused = answers.len() as f64 - succeeded;
        Measured { succeeded, refused, failed: 0.0, seconds, median, p99, worst }
    }
}

/// One connection's purchases: whether each became an order, and how long it took.
async fn buy(
    address: &str,
    head: &[u8],
    tokens: &[String],
    gap: Option<Duration>,
) -> std::io::Result<Vec<(bool, Duration)>> {
    let mut socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let mut output = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
    add_frame(&mut output, SETTINGS, 0, 0, &[]);
    add_frame(&mut output, WINDOW_UPDATE, 0, 0, &(1u32 << 30).to_be_bytes());
    let (mut input, mut answers) = (Vec::with_capacity(1 << 16), Vec::new());
    let mut due_by_stream = HashMap::new();
    let (began, mut sent, mut headers) = (Instant::now(), 0, head.to_vec());
    let end = began + Duration::from_secs(SECONDS);
    loop {
        let now = Instant::now();
        let due = |sent| gap.map_or(now, |gap| began + gap * sent);
        while now < end && due(sent) <= now && due_by_stream.len() < STREAMS_PER_CONNECTION {
            let stream = 2 * sent + 1;
            headers.truncate(head.len());
            add_header(
                &mut headers,
                "authorization",
                &["Bearer ", &tokens[sent as usize]].concat(),
            );
            add_frame(&mut output, HEADERS, END_HEADERS, stream, &headers);
            add_frame(&mut output, DATA, END_STREAM, stream, BODY.as_bytes());
            due_by_stream.insert(stream, due(sent));
            sent += 1;
        }
        if now >= end && due_by_stream.is_empty() {
            return Ok(answers);
        }
        socket.write_all(&output).await?;
        output.clear();

        let may_send = now < end && due_by_stream.len() < STREAMS_PER_CONNECTION;
        let until = if may_send { due(sent) } else { end + Duration::from_secs(10) };
        match timeout_at(until, socket.read_buf(&mut input)).await {
            Ok(read) => assert!(read? > 0, "the connection was closed"),
            Err(_) => assert!(may_send, "a purchase was never answered"),
        }
        let (mut at, now) = (0, Instant::now());
        while let Some(&[a, b, c, kind, flags, d, e, f, g]) = input.get(at..at + FRAME_HEAD_BYTES) {
            let (start, length) =
                (at + FRAME_HEAD_BYTES, u32::from_be_bytes([0, a, b, c]) as usize);
            let Some(payload) = input.get(start..start + length) else { break };
            if kind == SETTINGS && flags != ACK {
                add_frame(&mut output, SETTINGS, ACK, 0, &[]);
            } else if kind == DATA
                && let Some(due) = due_by_stream.remove(&u32::from_be_bytes([d, e, f, g]))
            {
                answers.push((payload.starts_with(br#"{"id":"#), now - due));
            }
            at = start + length;
        }
        input.drain(..at);
    }
}

fn shared_headers(slug: &str) -> Vec<u8> {
    let mut headers = Vec::new();
    for (name, value) in [
        (":method", "POST"),
        (":scheme", "http"),
        (":authority", "shop"),
        (":path", &format!("/api/sales/{slug}/orders")),
        ("content-type", "application/json"),
        ("content-length", &BODY.len().to_string()),
        ("idempotency-key", "1"),
    ] {
        add_header(&mut headers, name, value);
    }
    headers
}

/// As a literal that is not indexed (RFC 7541, 6.2.2), for texts shorter than 255 bytes.
fn add_header(headers: &mut Vec<u8>, name: &str, value: &str) {
    headers.push(0);
    for text in [name, value] {
        let length = text.len() as u8;
        headers.push(length.min(127));
        headers.extend(length.checked_sub(127));
        headers.extend_from_slice(text.as_bytes());
    }
}

fn add_frame(output: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
    let ([_, a, b, c], [d, e, f, g]) = ((payload.len() as u32).to_be_bytes(), stream.to_be_bytes());
    output.extend_from_slice(&[a, b, c, kind, flags, d, e, f, g]);
    output.extend_from_slice(payload);
}
