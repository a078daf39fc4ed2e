use admin::Page;
use anyhow::Result;
use clap::Subcommand;
use domain::AdminToken;
use reqwest::Method;
use serde_json::{Value, json};

use super::{show, table, time};
use crate::client::Client;

#[derive(Subcommand)]
pub enum Action {
    /// Make a token and print it; it is never shown again
    Add {
        /// For the log, such as checkout or ann
        name: String,
        #[arg(long, value_parser = ["metrics", "read", "checkout", "support", "admin"])]
        scope: String,
    },
    /// List the named tokens
    List,
    /// Make every instance refuse a token within a second
    Revoke { name: String },
}

pub async fn run(client: Client, action: Action) -> Result<()> {
    match action {
        Action::Add { name, scope } => {
            let request = client
                .request(Method::POST, &["tokens"])
                .json(&json!({ "name": name, "scope": scope }));
            let added: Value = client.send(request).await?;
            show(&client, &added, || added["token"].as_str().unwrap_or_default().into())
        }
        Action::List => {
            let tokens = client.call::<Page<AdminToken>>(Method::GET, &["tokens"]).await?.items;
            let rows = tokens.iter().map(|token| {
                [token.name.clone(), token.scope.to_string(), time(Some(token.created_at))]
            });
            show(&client, &tokens, || table(["NAME", "SCOPE", "MADE"], rows))
        }
        Action::Revoke { name } => {
            client.call::<()>(Method::DELETE, &["tokens", &name]).await?;
            show(&client, &json!({ "revoked": name }), || format!("Revoked {name}."))
        }
    }
}
