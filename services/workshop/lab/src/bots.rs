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

pub async fn run() -> Result<Vec<Report>> {
    let lab = LabStores::start().await?;
    let setting = format!(
        "{IN_EACH_GROUP} scripts, which try {TRIES_OF_A_SCRIPT} times at once, and {IN_EACH_GROUP} people want \
        {STOCK} units. A way holds if each group wins half, give or take {BY_CHANCE}."
    );
    let mut report = Report::new(setting, &["scripts won", "people won", "still waiting"]);
    for (way, expect, by_draw) in [("first come", Fails, false), ("a draw (ours)", Holds, true)] {
        let mut new: NewSale = draft(if by_draw { "drawn" } else { "first-come" }, STOCK)?;
        new.fields.draw_at = by_draw.then(|| Utc::now() + ENTRIES_OPEN_FOR);
        lab.stores.create(std::slice::from_ref(&new)).await?;
        let mut connection = lab.stores.database.connection().await?;
        let sale = connection.catalog_entry(new.slug.as_str()).await?;

        rush(&lab, &sale).await?;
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
        let is_fair = scripts + people == STOCK && scripts.abs_diff(STOCK / 2) <= BY_CHANCE;
        report.add(way, expect, is_fair, &[&scripts, &people, &count("", Status::Waiting)]);
    }
    Ok(vec![report])
}

async fn rush(lab: &LabStores, sale: &CatalogEntry) -> Result<()> {
    let reserver = reserver(lab.stores.redis.clone(), usize::MAX, u64::MAX);
    let buy = async |name: String, key: usize, after_milliseconds| {
        pause(after_milliseconds).await;
        let key = key.to_string();
        let purchase =
            Purchase::new(sale, Buyer::new(name)?, IdempotencyKey::parse(&key)?, 1, None)?;
        reserver.submit(sale.id, purchase).await
    };
    let scripts = (0..IN_EACH_GROUP * TRIES_OF_A_SCRIPT)
        .map(|n| buy(format!("script-{}", n % IN_EACH_GROUP), n, 0));
    let people = (0..IN_EACH_GROUP).map(|n| buy(format!("person-{n}"), 0, fastrand::u64(REACTION)));
    try_join_all(scripts.chain(people)).await?;
    Ok(())
}
