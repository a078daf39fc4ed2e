//! Buyers buy, retry, pay and cancel while a seeded schedule breaks things. `scripts/chaos` sets
//! the `CHAOS_` variables for a long run.

mod buyers;
mod checker;
mod faults;

use std::collections::BTreeMap;
use std::time::Duration;

pub use buyers::Load;
use faults::{Fault, World};
use strum::VariantArray;

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// The median and the worst, in seconds.
pub fn spread(mut times: Vec<Duration>) -> String {
    times.sort();
    format!(
        "{:.2} / {:.2}",
        times[times.len() / 2].as_secs_f64(),
        times[times.len() - 1].as_secs_f64()
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_through_faults() {
    let (seed, count) =
        (setting("CHAOS_SEED", 1), setting("CHAOS_FAULTS", Fault::VARIANTS.len() as u64));
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = World::start().await;
    let load = Load::start(&world.stack, world.apis(), 1, seed).await;

    let (mut schedule, mut recoveries) = (Vec::new(), BTreeMap::<_, (Vec<_>, Vec<_>)>::new());
    for _ in 0..count {
        if schedule.is_empty() {
            schedule = Fault::VARIANTS.to_vec();
            random.shuffle(&mut schedule);
        }
        let fault = schedule.remove(0);
        eprintln!("{fault:?}");
        let (selling, written) = world.inject(fault, &mut random, &load).await;
        let times = recoveries.entry(fault).or_default();
        times.0.push(selling);
        times.1.push(written);
    }
    load.finish(&world.stack).await;

    println!("| Fault | Times | Selling again, s (median / worst) | Writing again, s |");
    for (fault, (selling, written)) in recoveries {
        println!("| {fault:?} | {} | {} | {} |", selling.len(), spread(selling), spread(written));
    }
}
