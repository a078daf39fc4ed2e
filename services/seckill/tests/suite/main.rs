//! Every test here runs on a real Redis and a real Postgres of its own, and most on the real binary.

mod access;
mod admin_tokens;
mod background;
mod batches;
mod browser;
mod buyers;
mod buying;
mod chaos;
mod checker;
mod command_line;
mod draws;
mod durability;
mod faults;
mod http2;
mod input;
mod labs;
mod limits;
mod lines;
mod login;
mod model;
mod monitoring;
mod optimistic;
mod orders;
mod pages;
mod postgres;
mod recovery;
mod refunds;
mod rehearsals;
mod restore;
mod safety;
mod sales;
mod search;
mod shop;
mod topologies;
mod up;
mod upgrade;
mod variants;
mod webhooks;

use std::collections::HashMap;
use std::path::PathBuf;

use harness::{Instance, Stack};
use local_servers::{Host, Topology};
use serde_json::{Value, json};

const DEFAULTS: Value = Value::Null;
const NO_WRITER: (&str, &str) = ("ROLE", "page,orders,admin");
const WRITER: (&str, &str) = ("ROLE", "writer");

fn binary() -> PathBuf {
    env!("CARGO_BIN_EXE_seckill").into()
}

async fn stack_of(topology: Topology) -> Stack {
    Stack::start(&binary(), topology, &[Host::default()], &[]).await
}

async fn stack() -> Stack {
    stack_of(Topology::Standalone).await
}

/// One instance, and an open sale called `s`.
async fn shop(stock: i64, fields: Value, settings: &[(&str, &str)]) -> (Stack, Instance) {
    let stack = stack().await;
    let instance = stack.serve(settings).await;
    instance.create("s", stock, fields).await;
    (stack, instance)
}

/// A sale's variants, whose IDs are their positions.
fn sizes(stocks: &[i64]) -> Value {
    let variant = |(position, stock): (usize, _)| json!({ "id": position.to_string(), "label": format!("Size {position}"), "stock": stock });
    json!({ "variants": stocks.iter().enumerate().map(variant).collect::<Vec<_>>() })
}

/// An outage is logged when it begins and when it ends, and may do both a few times.
fn assert_retries_are_not_logged(api: &Instance) {
    let (log, mut times) = (api.daemon.log(), HashMap::new());
    for line in log.lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        *times.entry(format!("{} {}", line["message"], line["name"])).or_insert(0) += 1;
    }
    assert!(times.values().all(|times| *times <= 3), "{log}");
}

fn in_seconds(seconds: i64) -> domain::DateTime {
    chrono::Utc::now() + chrono::TimeDelta::seconds(seconds)
}
