use admin::Page;
use anyhow::Result;
use clap::Subcommand;
use reqwest::Method;
use serde_json::{Value, json};

use super::{show, table};
use crate::client::Client;

#[derive(Subcommand)]
pub enum Action {
    /// Send order events from now on to a URL, and print its signing secret
    Add {
        url: String,
        /// Such as order.created,order.lost [default: all but order.waiting and order.lost]
        #[arg(long, value_delimiter = ',', value_name = "TYPES")]
        events: Option<Vec<String>>,
        /// Send the events of rehearsals too
        #[arg(long)]
        rehearsals: bool,
    },
    /// List the webhooks
    List,
    /// Remove a webhook, and the events that wait for it
    Remove { id: String },
    /// List the events whose last attempt failed
    Failures { id: String },
    /// Send the failed events again, now, and enable a disabled webhook
    Replay { id: String },
    /// Make a new secret; the old one signs too for a day
    Rotate { id: String },
}

pub async fn run(client: Client, action: Action) -> Result<()> {
    let webhooks = |all: &[Value]| {
        table(
            ["ID", "URL", "EVENTS", "DISABLED", "SECRET"],
            all.iter().map(|one| cells(one, ["/id", "/url", "/events", "/disabled", "/secret"])),
        )
    };
    match action {
        Action::Add { url, events, rehearsals } => {
            let added: Value = client
                .send(
                    client
                        .request(Method::POST, &["webhooks"])
                        .json(&json!({ "url": url, "events": events, "rehearsals": rehearsals })),
                )
                .await?;
            show(&client, &added, || webhooks(std::slice::from_ref(&added)))
        }
        Action::Rotate { id } => {
            let rotated: Value = client.call(Method::POST, &["webhooks", &id, "rotate"]).await?;
            show(&client, &rotated, || webhooks(std::slice::from_ref(&rotated)))
        }
        Action::List => {
            let all = client.call::<Page<Value>>(Method::GET, &["webhooks"]).await?.items;
            show(&client, &all, || webhooks(&all))
        }
        Action::Remove { id } => {
            let removed: Value = client.call(Method::DELETE, &["webhooks", &id]).await?;
            show(&client, &removed, || format!("Removed {}.", removed["url"]))
        }
        Action::Failures { id } => {
            let failures: Vec<Value> = client.all(&["webhooks", &id, "failures"]).await?;
            let rows = failures.iter().map(|one| {
                cells(one, ["/event", "/data/id", "/attempts", "/next_attempt_at", "/last_error"])
            });
            show(&client, &failures, || {
                table(["EVENT", "ORDER", "ATTEMPTS", "NEXT", "ERROR"], rows)
            })
        }
        Action::Replay { id } => {
            let answer: Value = client.call(Method::POST, &["webhooks", &id, "replay"]).await?;
            show(&client, &answer, || format!("Events to be sent again: {}.", answer["replayed"]))
        }
    }
}

fn cells<const N: usize>(item: &Value, pointers: [&str; N]) -> [String; N] {
    pointers.map(|pointer| match item.pointer(pointer) {
        Some(Value::String(text)) => text.clone(),
        None | Some(Value::Null) => "-".into(),
        Some(Value::Array(texts)) => {
            texts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
        }
        Some(other) => other.to_string(),
    })
}
