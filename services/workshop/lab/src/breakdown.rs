use std::sync::Arc;

use anyhow::Result;
use detail_page::cache::{Flights, Locks, SharedCache};

use crate::report::Expect::{Fails, Holds};
use crate::report::Report;
use crate::setup::{LabStores, crowd, pause};

const VISITORS: usize = 1_000;
const INSTANCES: usize = 8;
/// Long enough for every visitor to arrive meanwhile, also on a busy machine.
const MAKING_MILLISECONDS: u64 = 200;

pub async fn run() -> Result<Vec<Report>> {
    let lab = Arc::new(LabStores::start().await?);
    let setting = format!(
        "{VISITORS} visitors at once, over {INSTANCES} instances, on a cold page that takes {MAKING_MILLISECONDS} ms to make. A way holds with one read."
    );
    let mut report = Report::new(setting, &["Postgres reads"]);
    let ways = [
        ("read through", Fails, false, false),
        ("one load in each process", Fails, true, false),
        ("and a Redis lock (ours)", Holds, true, true),
    ];
    for (number, (way, expect, shares_loads, locks)) in ways.into_iter().enumerate() {
        let slug = lab.sale(&format!("sale-{number}"), 1).await?.slug.to_string();
        let instances: [Flights<(), ()>; INSTANCES] = Default::default();
        crowd(VISITORS, VISITORS, async |visitor| {
            let load = || load(lab.clone(), slug.clone(), locks);
            if shares_loads {
                instances[visitor % INSTANCES].join((), load).await?
            } else {
                load().await?
            }
            Ok(true)
        })
        .await?;
        let reads = lab.reads();
        report.add(way, expect, reads == 1, &[&reads]);
    }
    Ok(vec![report])
}

async fn load(lab: Arc<LabStores>, slug: String, with_lock: bool) -> domain::Result<()> {
    let shared = SharedCache::new(lab.stores.redis.clone());
    let turn = match with_lock {
        true => {
            Locks::new(vec![lab.stores.redis.clone()])
                .acquire_unless(&slug, || shared.get(&slug))
                .await
        }
        false => shared.get(&slug).await.map_or(Ok(None), Err),
    };
    if let Ok(_lock) = turn
        && let Some(sale) = lab.read_postgres(&slug).await?
    {
        pause(MAKING_MILLISECONDS).await;
        shared.put(&sale).await;
    }
    Ok(())
}
