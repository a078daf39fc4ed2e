//! Every test here runs on a real Redis and a real Postgres of its own, and most on the real binary.

mod batches;
mod browser;
mod buying;
mod chaos;
mod command_line;
mod faults;
mod limits;
mod login;
mod model;
mod orders;
mod pages;
mod recovery;
mod safety;
mod sales;
mod shop;
mod topologies;
mod up;

use std::path::PathBuf;

use harness::{Instance, Stack};
use local_servers::{Host, Topology};
use serde_json::Value;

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

fn in_seconds(seconds: i64) -> domain::DateTime {
    chrono::Utc::now() + chrono::TimeDelta::seconds(seconds)
}
