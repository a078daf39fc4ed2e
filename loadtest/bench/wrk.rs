use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;
use std::sync::OnceLock;

use harness::Ran;
use tempfile::NamedTempFile;

/// More than either side can serve in one run, so that no buyer comes twice.
pub const BUYERS: usize = 800_000;

pub fn tokens() -> &'static [String] {
    static TOKENS: OnceLock<Vec<String>> = OnceLock::new();
    TOKENS.get_or_init(|| (0..BUYERS).map(|n| harness::token(&format!("b{n}"))).collect())
}

pub fn request(line: &str, token: &str, headers: &str, body: &str) -> String {
    let head =
        format!("{line} HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer {token}\r\n{headers}");
    format!("{head}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

pub fn purchase(slug: &str, token: &str, key: usize, headers: &str) -> String {
    request(
        &format!("POST /api/sales/{slug}/orders"),
        token,
        &format!("Idempotency-Key: {key}\r\n{headers}"),
        r#"{"quantity":1}"#,
    )
}

pub struct Requests(NamedTempFile);

impl Requests {
    pub fn new(requests: impl Iterator<Item = String>) -> Self {
        let file = NamedTempFile::new().unwrap();
        let mut writer = BufWriter::new(file.as_file());
        requests.for_each(|request| write!(writer, "{}\n{request}", request.len()).unwrap());
        writer.into_inner().map(File::sync_all).unwrap().unwrap();
        Self(file)
    }

    pub fn purchases(slug: &str, headers: &str) -> Self {
        Self::new(tokens().iter().map(|token| purchase(slug, token, 1, headers)))
    }

    pub fn reads(path: &str) -> Self {
        Self::new(std::iter::repeat_n(
            format!("GET {path} HTTP/1.1\r\nHost: shop\r\n\r\n"),
            1_500_000,
        ))
    }
}

#[derive(Clone, Copy)]
pub struct Load {
    pub connections: u32,
    pub seconds: u32,
    pub pause_milliseconds: Option<u32>,
}

pub const LOAD: Load = Load { connections: 256, seconds: 4, pause_milliseconds: None };

pub struct Measured {
    pub succeeded: f64,
    pub refused: f64,
    pub failed: f64,
    pub seconds: f64,
    pub median: f64,
    pub p99: f64,
    pub worst: f64,
}

impl Load {
    pub fn connections(self, connections: u32) -> Self {
        Self { connections, ..self }
    }

    pub async fn send(self, url: &str, Requests(file): &Requests) -> Measured {
        let mut wrk = Command::new("wrk");
        wrk.args([
            "-t1",
            "--timeout=10s",
            &format!("-c{}", self.connections),
            &format!("-d{}s", self.seconds),
            url,
        ]);
        wrk.args([
            "-s",
            concat!(env!("CARGO_MANIFEST_DIR"), "/../../../loadtest/bench/requests.lua"),
            "--",
        ])
        .arg(file.path());
        wrk.args(self.pause_milliseconds.map(|pause| pause.to_string()));
        let output = Ran::of(wrk).await.ok();
        let figures: Vec<f64> = output
            .lines()
            .last()
            .unwrap()
            .split('\t')
            .map(|figure| figure.parse().unwrap())
            .collect();
        let [answers, refused, failed, micros, median, p99, worst] = figures.try_into().unwrap();
        let [median, p99, worst] = [median, p99, worst].map(|micros| micros / 1e3);
        Measured {
            succeeded: answers - refused,
            refused,
            failed,
            seconds: micros / 1e6,
            median,
            p99,
            worst,
        }
    }
}

impl Measured {
    pub fn rate(&self) -> f64 {
        self.succeeded / self.seconds
    }

    pub fn print(&self, name: &str) {
        let Self { refused, failed, seconds, median, p99, worst, .. } = self;
        let (rate, refused) = (self.rate(), refused / seconds);
        println!(
            "{name}: {rate:.0}/s succeeded, {refused:.0}/s refused, {failed} unanswered; median {median:.2} ms, p99 {p99:.1}, worst {worst:.0}"
        );
    }
}
