use anyhow::Result;
use clap::Subcommand;
use database::BlockedBuyer;
use reqwest::Method;
use serde_json::{Value, json};

use super::{confirm, show, table, time};
use crate::client::Client;

#[derive(Subcommand)]
pub enum Action {
    /// Refuse a buyer's purchases, and cancel their unpaid and waiting orders
    Block { buyer: String },
    /// Let a blocked buyer buy again
    Unblock { buyer: String },
    /// List the blocked buyers
    Blocked,
    /// Remove a buyer's name from Postgres and Redis; their limit and any block still hold
    Erase {
        buyer: String,
        /// Don't ask first
        #[arg(long)]
        yes: bool,
    },
}

pub async fn run(client: Client, action: Action) -> Result<()> {
    let post = async |what, buyer: &str| {
        client
            .send::<Value>(
                client.request(Method::POST, &["buyers", what]).json(&json!({ "buyer": buyer })),
            )
            .await
    };
    match action {
        Action::Block { buyer } => {
            let answer = post("block", &buyer).await?;
            let cancelled = answer["cancelled"].as_array().map_or(0, Vec::len);
            show(&client, &answer, || format!("Blocked {buyer}. Orders cancelled: {cancelled}."))
        }
        Action::Unblock { buyer } => {
            show(&client, &post("unblock", &buyer).await?, || format!("{buyer} is not blocked."))
        }
        Action::Blocked => {
            let blocked: Vec<BlockedBuyer> = client.all(&["buyers", "blocked"]).await?;
            let name = |one: &BlockedBuyer| {
                one.buyer.as_ref().map_or("(erased)", |buyer| buyer.as_str()).into()
            };
            show(&client, &blocked, || {
                table(
                    ["BUYER", "SINCE"],
                    blocked.iter().map(|one| [name(one), time(Some(one.blocked_at))]),
                )
            })
        }
        Action::Erase { buyer, yes } => {
            confirm(format!("Erase the name {buyer:?} from every order?"), yes)?;
            let answer = post("erase", &buyer).await?;
            show(&client, &answer, || {
                format!("Erased. Orders that had the name: {}.", answer["orders"])
            })
        }
    }
}
