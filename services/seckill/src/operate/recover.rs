use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use database::Recovery;
use domain::Sale;
use reqwest::Method;
use serde_json::json;

use super::{progress, show};
use crate::client::Client;

const GIVE_UP_AFTER: Duration = Duration::from_secs(600);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Returns when a writer has done it.
pub async fn run(client: &Client, slug: &str, reject_conflicts: bool) -> Result<()> {
    let request = client.request(Method::POST, &["sales", slug, "recover"]);
    client.send::<Sale>(request.json(&json!({ "reject_conflicts": reject_conflicts }))).await?;
    let (progress, began) =
        (progress("Waiting for a writer to recover the sale, {elapsed}")?, Instant::now());
    let recovery = loop {
        let recovery: Recovery = client.call(Method::GET, &["sales", slug, "recovery"]).await?;
        if !recovery.running {
            break recovery;
        }
        ensure!(
            began.elapsed() < GIVE_UP_AFTER,
            "no writer has finished the recovery; check that one runs"
        );
        tokio::time::sleep(LOOK_EVERY).await;
    };
    drop(progress);

    // The sale's own fields come first, as for the other actions.
    let mut answer = json!(client.call::<Sale>(Method::GET, &["sales", slug]).await?);
    answer["recovery"] = json!(recovery);
    let heading = match (&recovery.stopped, recovery.notes.is_empty()) {
        (Some(_), _) => "Nothing was changed. A person must decide:",
        (None, false) => "The sale is recovered. This is left to you:",
        (None, true) => "The sale is recovered. Nothing is left to you.",
    };
    let notes: String = recovery.notes.iter().map(|note| format!("\n  {note}.")).collect();
    show(client, &answer, || format!("{heading}{notes}"))?;
    match recovery.stopped {
        Some(reason) => bail!("the sale stays stopped, because {reason}"),
        None => Ok(()),
    }
}
