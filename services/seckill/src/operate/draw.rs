//! Recomputes a draw from what its sale publishes. It trusts nothing else, and needs no token.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use domain::Draw;
use domain::draw::{TextHash, places};
use serde_json::{Value, json};
use url::Url;

use super::{progress, say, table};
use crate::settings::web_url;

const PLACES_SHOWN: usize = 10;

#[derive(Subcommand)]
pub enum Action {
    /// Recompute a draw from its sale's public address; exits 1 if it doesn't hold
    Verify {
        /// Such as https://drops.example.com/sales/boots
        #[arg(value_parser = web_url)]
        url: Url,
        /// Show this ticket's place; exits 1 if it is not among the entries
        #[arg(long)]
        ticket: Option<String>,
        /// The seed's hash as you noted it before the draw
        #[arg(long, value_name = "HASH")]
        seed_hash: Option<String>,
        /// Print JSON, with every ticket in the order of places
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(Action::Verify { url, ticket, seed_hash, json }: Action) -> Result<()> {
    let (url, progress) = (draw_url(url)?, progress("Recomputing the draw, {elapsed}")?);
    let draw: Draw =
        serde_json::from_str(&download(url.as_str()).await?).context("the answer is not a draw")?;
    let (Some(seed), Some(entries_hash)) = (&draw.seed, &draw.entries_hash) else {
        bail!(
            "the draw has not been held; it is due at {}. Note its seed's hash: {}",
            draw.draw_at,
            draw.seed_hash
        );
    };
    ensure!(
        seed_hash.is_none_or(|noted| noted.eq_ignore_ascii_case(&draw.seed_hash)),
        "the draw does not hold: the seed's hash is not the one that you noted"
    );
    ensure!(
        TextHash::of(seed) == draw.seed_hash,
        "the draw does not hold: the seed does not have the published hash"
    );
    let file = download(&format!("{url}/entries")).await?;
    let lines = check_entries(&file, &draw).context("the draw does not hold")?;
    let mut drawn: Vec<_> = places(seed, entries_hash, lines.iter().map(|line| ticket_of(line)))
        .into_iter()
        .zip(lines)
        .collect();
    drawn.sort_unstable_by_key(|(place, _)| *place);
    drop(progress);

    let count = drawn.len();
    if let Some(ticket) = &ticket {
        drawn.retain(|(_, line)| ticket_of(line).eq_ignore_ascii_case(ticket));
        ensure!(!drawn.is_empty(), "the ticket {ticket} is not among the {count} entries");
    }
    if json {
        let places: Vec<_> = drawn
            .iter()
            .map(|(place, line)| json!({ "place": place, "ticket": ticket_of(line) }))
            .collect();
        return say(json!({ "draw": draw, "places": places }));
    }
    let row = |(place, line): &(i32, &str)| {
        let mut cells = line.splitn(3, ',').map(|cell| cell.replace(char::is_control, " "));
        let mut cell = || cells.next().unwrap_or_default();
        [place.to_string(), cell(), cell(), cell()]
    };
    say(format!(
        "The draw holds. Its seed and its {count} entries have the published hashes.\n{}",
        table(["PLACE", "TICKET", "QUANTITY", "VARIANT"], drawn.iter().take(PLACES_SHOWN).map(row))
    ))
}

/// Takes the address of the sale's page, or that of any of its routes.
fn draw_url(mut url: Url) -> Result<Url> {
    let (start, rest) =
        url.path().split_once("/sales/").context("the address must have /sales/SLUG in it")?;
    let slug = rest.split('/').next().unwrap_or_default();
    url.set_path(&format!("{}/api/sales/{slug}/draw", start.trim_end_matches("/api")));
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

async fn download(url: &str) -> Result<String> {
    let client = reqwest::Client::builder().read_timeout(Duration::from_secs(30)).build()?;
    let answer = client.get(url).send().await?;
    let (status, text) = (answer.status(), answer.text().await?);
    if !status.is_success() {
        let problem: Value = serde_json::from_str(&text).unwrap_or_default();
        bail!("{url} answered {status}. {}", problem["detail"].as_str().unwrap_or_default());
    }
    Ok(text)
}

fn ticket_of(line: &str) -> &str {
    line.split(',').next().unwrap_or_default()
}

fn check_entries<'a>(file: &'a str, draw: &Draw) -> Result<Vec<&'a str>> {
    ensure!(
        Some(TextHash::of(file)) == draw.entries_hash,
        "the file of entries does not have the published hash"
    );
    let lines: Vec<_> = file.lines().collect();
    ensure!(
        Some(lines.len() as i64) == draw.entries,
        "the file has {} entries, which is not the published number",
        lines.len()
    );
    ensure!(
        lines.is_sorted_by(|one, next| ticket_of(one) < ticket_of(next)),
        "a ticket is out of order, or is there twice"
    );
    Ok(lines)
}
