use serde_json::Value;

use crate::baseline::Baseline;
use crate::http2::Http2Load;
use crate::shop::{PLENTY, Shop};
use crate::wrk::{LOAD, Requests};

const ROUNDS: usize = 5;

/// The two sides take turns, so that a noisy moment can't favour one.
pub async fn beside_baseline() {
    let shop = Shop::start(&[]).await;
    let (baseline, url) = (Baseline::start(&shop.stack).await, &shop.api.url);
    shop.api.create("gone", 0, Value::Null).await;
    std::fs::write(
        baseline.nginx.folder.path().join("page.html"),
        shop.api.get("/sales/gone").await.text,
    )
    .unwrap();
    let (latecomers, readers) = (Requests::purchases("gone", ""), Requests::reads("/sales/gone"));

    let mut rates: [Vec<(f64, f64)>; 3] = Default::default();
    for round in 0..ROUNDS {
        let slug = format!("round-{round}");
        shop.api.create(&slug, PLENTY, Value::Null).await;
        let buyers = Requests::purchases(&slug, "");
        let ours = shop.sell("accept", LOAD, &buyers).await;
        rates[0].push((ours.rate(), baseline.sell(PLENTY, LOAD, &buyers).await.rate()));

        let ours = LOAD.send(url, &latecomers).await;
        ours.print("sold-out");
        let theirs = baseline.sell(0, LOAD, &latecomers).await;
        rates[1].push((ours.refused / ours.seconds, theirs.refused / theirs.seconds));

        rates[2].push((
            LOAD.send(url, &readers).await.rate(),
            LOAD.send(&baseline.nginx.api.url, &readers).await.rate(),
        ));
    }
    for (name, rounds) in ["accept", "sold-out", "page"].into_iter().zip(rates) {
        print_median(name, rounds);
    }
}

/// Each round is our rate and the baseline's.
fn print_median(name: &str, mut rounds: Vec<(f64, f64)>) {
    rounds.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    let [lowest, median, highest] =
        [0, ROUNDS / 2, ROUNDS - 1].map(|at| rounds[at].0 / rounds[at].1);
    let (ours, theirs) = rounds[ROUNDS / 2];
    println!(
        "{name}: {ours:.0}/s against {theirs:.0}/s, {median:.2}x (rounds {lowest:.2} to {highest:.2})"
    );
}

pub async fn over_http2() {
    let shop = Shop::start(&[]).await;
    let (baseline, mut sales) = (Baseline::start(&shop.stack).await, 0..);
    let mut take_turns = async |name: &str, load: Http2Load| {
        let slug = format!("sale-{}", sales.next().unwrap());
        shop.api.create(&slug, PLENTY, Value::Null).await;
        let ours = shop.measure(name, load.send(&shop.api.url, &slug)).await;
        (ours.rate(), baseline.measure(PLENTY, load.send(&baseline.http2_url, &slug)).await.rate())
    };
    for under_way in [256, 1536] {
        let (name, mut rounds) = (format!("HTTP/2, {under_way} under way"), Vec::new());
        for _ in 0..ROUNDS {
            rounds.push(take_turns(&name, Http2Load { under_way, rate: None }).await);
        }
        print_median(&name, rounds);
    }
    for rate in [1000, 10_000, 40_000] {
        let load = Http2Load { under_way: 1536, rate: Some(rate) };
        take_turns(&format!("{rate} arrivals a second"), load).await;
    }
}

pub async fn by_connections() {
    let shop = Shop::start(&[]).await;
    let (baseline, mut points) = (Baseline::start(&shop.stack).await, Vec::new());
    let buyers = Requests::purchases("any", "");
    for connections in [1, 4, 16, 64, 256, 1000, 5000] {
        let load = LOAD.connections(connections);
        let ours = shop.rush(&format!("{connections} connections"), load, "").await;
        points
            .push((connections, [ours.rate(), baseline.sell(PLENTY, load, &buyers).await.rate()]));
    }
    let closing = "Connection: close\r\n";
    shop.rush("a connection per request", LOAD, closing).await;
    baseline.sell(PLENTY, LOAD, &Requests::purchases("any", closing)).await;
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/connections.svg");
    std::fs::write(path, crate::plot::bars(&points)).unwrap();
    println!("The plot is in {path}");
}
