//! Buyers buy, retry, pay and cancel while a seeded schedule breaks things. `scripts/chaos` sets
//! the `CHAOS_` variables for a long run.

mod buyers;
mod checker;
mod faults;

use std::collections::BTreeMap;
use std::time::Duration;

pub use buyers::Load;
use faults::{Setup, World};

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
    run(Setup::Durable, "CHAOS_FAULTS").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_on_a_redis_without_persistence() {
    run(Setup::NoPersistence, "CHAOS_FAULTS_UNTRUSTED").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_on_a_redis_that_evicts() {
    run(Setup::Evicting, "CHAOS_FAULTS_UNTRUSTED").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_when_one_address_fails_over_to_a_lagging_replica() {
    run(Setup::BehindOneAddress, "CHAOS_FAULTS_UNTRUSTED").await;
}

async fn run(setup: Setup, count_variable: &str) {
    let (seed, count) =
        (setting("CHAOS_SEED", 1), setting(count_variable, setup.faults().len() as u64));
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = World::start(setup).await;
    let load = Load::start(&world.stack, world.apis(), 1, seed).await;

    let (mut schedule, mut recoveries) = (Vec::new(), BTreeMap::<_, (Vec<_>, Vec<_>)>::new());
    for _ in 0..count {
        if schedule.is_empty() {
            schedule = setup.faults();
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

    println!("{setup:?}\n| Fault | Times | Selling again, s (median / worst) | Writing again, s |");
    for (fault, (selling, written)) in recoveries {
        println!("| {fault:?} | {} | {} | {} |", selling.len(), spread(selling), spread(written));
    }
}
