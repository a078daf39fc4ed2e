use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use domain::{Buyer, CatalogEntry, IdempotencyKey, NewSale, Purchase, Status};
use futures_util::future::try_join_all;
use order_api::reserver;
use order_writer::Progress;
use uuid::Uuid;

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, draft, pause};

const STOCK: usize = 300;
const IN_EACH_GROUP: usize = 500;
/// A person needs this long, in milliseconds, to see the button and press it.
const REACTION: std::ops::Range<u64> = 1_500..3_000;
const TRIES_OF_A_SCRIPT: usize = 3;
const ENTRIES_OPEN_FOR: Duration = Duration::from_secs(6);
/// More than five standard deviations of a fair draw.
const BY_CHANCE: usize = 40;

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// Accounts that each script has
    #[arg(long, default_value_t = 1, value_parser = 1..=15)]
    accounts: i64,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let lab = LabStores::start().await?;
    let setting = format!(
        "{IN_EACH_GROUP} scripts, which try {TRIES_OF_A_SCRIPT} times at once, and {IN_EACH_GROUP} people want \
        {STOCK} units. A way holds if each group wins half, give or take {BY_CHANCE}."
    );
    let mut report = Report::new(setting, &["scripts won", "people won", "still waiting"]);
    let mut reports = Vec::new();
    for (way, expect, by_draw) in [("first come", Fails, false), ("a draw (ours)", Holds, true)] {
        let mut new: NewSale = draft(if by_draw { "drawn" } else { "first-come" }, STOCK)?;
        new.fields.draw_at = by_draw.then(|| Utc::now() + ENTRIES_OPEN_FOR);
        lab.stores.create(std::slice::from_ref(&new)).await?;
        let mut connection = lab.stores.database.connection().await?;
        let sale = connection.catalog_entry(new.slug.as_str()).await?;

        let person_arrives = rush(&lab, &sale, flags.accounts as usize).await?;
        while order_writer::write(&lab.stores, sale.id).await?.progress != Progress::Idle {}
        while by_draw && order_writer::draw_due_sales(&lab.stores).await? == 0 {
            pause(100).await;
        }

        let orders = connection.orders_after(sale.id, Uuid::nil(), 10_000).await?;
        let count = |group: &str, status| {
            orders
                .iter()
                .filter(|one| one.status == status && one.buyer.as_str().starts_with(group))
                .count()
        };
        let (scripts, people) = (count("script", Status::Unpaid), count("person", Status::Unpaid));
        let mut steps = Report::steps(if by_draw {
            "The fix: the same crowd, in a draw."
        } else {
            "The failure: first come."
        });
        let start = orders.iter().map(|one| one.placed_at).min().unwrap_or_default();
        let last_script = orders
            .iter()
            .filter(|one| one.buyer.as_str().starts_with("script"))
            .map(|one| one.placed_at)
            .max();
        let done_after = (last_script.unwrap_or(start) - start).num_milliseconds();
        steps.step(
            "scripts",
            format!("order within {done_after} ms"),
            format!(
                "{} accepted",
                count("script", Status::Unpaid) + count("script", Status::Waiting)
            ),
        );
        let first_person = orders.iter().find(|one| one.buyer.as_str() == "person-0");
        steps.step(
            "a person",
            format!("orders after {person_arrives} ms"),
            if first_person.is_some() { "accepted" } else { "sold out" },
        );
        if let Some(place) = first_person.and_then(|one| one.place) {
            steps.step(
                "the draw",
                format!("shuffles {} entries", orders.len()),
                format!("that person has place {place}"),
            );
        }
        reports.push(steps);
        let is_fair = scripts + people == STOCK && scripts.abs_diff(STOCK / 2) <= BY_CHANCE;
        report.add(way, expect, is_fair, &[&scripts, &people, &count("", Status::Waiting)]);
    }
    reports.push(report);
    Ok(reports)
}

/// Returns when `person-0` came, in milliseconds.
async fn rush(lab: &LabStores, sale: &CatalogEntry, accounts: usize) -> Result<u64> {
    let reserver = reserver(lab.stores.redis.clone(), usize::MAX, u64::MAX);
    let buy = async |name: String, key: usize, after_milliseconds| {
        pause(after_milliseconds).await;
        let key = key.to_string();
        let purchase =
            Purchase::new(sale, Buyer::new(name)?, IdempotencyKey::parse(&key)?, 1, None)?;
        reserver.submit(sale.id, purchase).await
    };
    let names = IN_EACH_GROUP * accounts;
    let scripts =
        (0..names * TRIES_OF_A_SCRIPT).map(|n| buy(format!("script-{}", n % names), n, 0));
    let arrivals: Vec<_> = (0..IN_EACH_GROUP).map(|_| fastrand::u64(REACTION)).collect();
    let people =
        arrivals.iter().enumerate().map(|(n, after)| buy(format!("person-{n}"), 0, *after));
    try_join_all(scripts.chain(people)).await?;
    Ok(arrivals[0])
}
