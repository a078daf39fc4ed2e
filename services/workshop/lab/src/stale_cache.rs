use anyhow::{Context, Result};
use detail_page::cache::SharedCache;
use domain::{JsonObject, Sale};
use redis::AsyncTypedCommands;

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, crowd, pause};

const RACES: usize = 60;
const SLOWEST_READER: u64 = 600;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    DeleteFirst,
    DeleteAfter,
    DeleteTwice,
    Versions,
}

#[derive(clap::Args, PartialEq)]
pub struct Flags {
    /// Milliseconds between the two deletes
    #[arg(long, default_value_t = 200, value_parser = 0..=3000)]
    delete_again_after: i64,
}

pub async fn run(flags: &Flags) -> Result<Vec<Report>> {
    let lab = LabStores::start().await?;
    let setting = format!(
        "{RACES} edits, each racing a reader that takes up to {SLOWEST_READER} ms to cache what it read."
    );
    let mut report = Report::new(setting, &["pages left stale"]);
    for (name, expect, way) in [
        ("delete, then write", Fails, Way::DeleteFirst),
        ("write, then delete", Fails, Way::DeleteAfter),
        ("and delete again later", Fails, Way::DeleteTwice),
        ("versions (ours)", Holds, Way::Versions),
    ] {
        let stale =
            crowd(RACES, RACES / 3, async |number| race(&lab, way, number, flags).await).await?;
        report.add(name, expect, stale == 0, &[&stale]);
    }
    Ok(one_slow_reader(&lab).await?.into_iter().chain([report]).collect())
}

async fn one_slow_reader(lab: &LabStores) -> Result<[Report; 2]> {
    let (mut redis, shared) =
        (lab.server.connect().await?, SharedCache::new(lab.stores.redis.clone()));
    let old = lab.sale("old", 1).await?;
    let new =
        lab.stores.edit(old.id, JsonObject::from_iter([("title".into(), "new".into())])).await?;
    let mut naive = Report::steps("The failure: a slow reader is overtaken by an edit.");
    let mut ours =
        Report::steps("The fix: the same steps, but the cache refuses an older version.");
    for steps in [&mut naive, &mut ours] {
        steps.step("Ann", "reads Postgres, and is slow", &old.fields.title);
        steps.step("the shop", "edits the sale", &new.fields.title);
    }
    for (name, sale) in [("Bob", &new), ("Ann", &old)] {
        redis.set("page", &sale.fields.title).await?;
        shared.put(sale).await;
        let does = format!("caches {:?}", sale.fields.title);
        naive.step(
            name,
            &does,
            format!("the cache has {:?}", redis.get("page").await?.unwrap_or_default()),
        );
        ours.step(
            name,
            &does,
            format!(
                "the cache has {:?}",
                shared.get("old").await.context("it is cached")?.fields.title
            ),
        );
    }
    Ok([naive, ours])
}

/// Returns whether the cache ends up with the old title.
async fn race(lab: &LabStores, way: Way, number: usize, flags: &Flags) -> Result<bool> {
    let slug = format!("sale-{}-{number}", way as u8);
    let (id, redis) = (lab.sale(&slug, 1).await?.id, lab.server.connect().await?);
    let shared = SharedCache::new(lab.stores.redis.clone());
    let read = async || lab.read_postgres(&slug).await?.context("the sale exists");
    let cache = async |sale: Sale| match way {
        Way::Versions => {
            shared.put(&sale).await;
            Ok(())
        }
        _ => redis.clone().set(&slug, sale.fields.title).await,
    };
    let delete = async |when: &[Way]| {
        if when.contains(&way) { redis.clone().del(&slug).await } else { Ok(0) }
    };

    delete(&[Way::DeleteFirst]).await?;
    let old = read().await?;
    let slow_reader = async {
        pause(SLOWEST_READER * (number % 20) as u64 / 20).await;
        anyhow::Ok(cache(old).await?)
    };
    let editor = async {
        pause(60).await;
        lab.stores.edit(id, JsonObject::from_iter([("title".into(), "new".into())])).await?;
        delete(&[Way::DeleteAfter, Way::DeleteTwice]).await?;
        // The next visitor reloads a page that is missing, or older than the edit's version.
        if way == Way::Versions || !redis.clone().exists(&slug).await? {
            cache(read().await?).await?;
        }
        pause(flags.delete_again_after as u64).await;
        Ok(delete(&[Way::DeleteTwice]).await?)
    };
    tokio::try_join!(slow_reader, editor)?;
    let cached = match way {
        Way::Versions => shared.get(&slug).await.map(|sale| sale.fields.title),
        _ => redis.clone().get(&slug).await?,
    };
    Ok(cached.is_some_and(|title| title != "new"))
}
