//! The stages that kill the service, cut its stores' replies, and wipe Redis.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::time::sleep;

use crate::history::{Answer, Failure};
use crate::sale::{CATCH_UP_WITHIN, Sale};
use crate::service::Service;
use crate::{Outcome, judge};

const STOCK: i64 = 10_000;
const AT_ONCE: usize = 12;
/// More than a purchase needs, even with a new connection to the store.
const MOST_REPLIES: u32 = 20;
const CROWDS_KILLED: usize = 5;
/// A service that moves orders to Postgres in the background gets this long before Redis is wiped.
const BEFORE_THE_WIPE: Duration = Duration::from_secs(2);

/// Interrupts one purchase at the store's first reply to it, the next at its second, and so on,
/// which finds every gap between two of the service's steps. Returns how many were interrupted.
async fn at_each_reply(sale: &Sale<'_>, kills: bool) -> Outcome<u32> {
    let (service, mut interrupted) = (sale.service, 0);
    for (store, proxy) in
        [("Redis", &service.copies[0].to_redis), ("Postgres", &service.copies[0].to_postgres)]
    {
        for reply in 1..=MOST_REPLIES {
            // This gives the service back any connection that it has lost.
            sale.buy_as_new_buyer(1, 0).await?;
            let (buyer, purchase) = (sale.new_buyer(), sale.new_purchase(1));
            let (held, mut sending) =
                (proxy.hold_reply(reply), std::pin::pin!(sale.send(&buyer, Some(&purchase), 0)));
            let held = tokio::select! {
                Ok(held) = held => held,
                answer = &mut sending => {
                    answer?;
                    sale.buy(&buyer, &purchase, 1).await?;
                    break;
                }
            };
            if kills {
                service.kill(0).await;
                sale.note_fault(format!(
                    "{store} has done step {reply} of copy 1, which is killed before it hears so"
                ));
            } else {
                sale.note_fault(format!("{store} has done step {reply} of copy 1, and the connection breaks before its reply"));
            }
            drop(held);
            let is_refused = sending.await?.is_refused();
            service.start().await?;
            // A buyer who hears no does not ask again.
            if !is_refused {
                sale.buy(&buyer, &purchase, reply as usize % 2).await?;
            }
            interrupted += 1;
        }
    }
    Ok(interrupted)
}

/// Whether all that is in no order can still be bought, and no more.
async fn judge_to_the_last_unit(sale: &Sale<'_>) -> Outcome {
    sale.judge_all(0).await?;
    let (began, left) = (Instant::now(), sale.stock - judge::units_sold(&sale.history.lock()));
    loop {
        let last = sale.buy_as_new_buyer(left, 0).await?;
        if last.accepted().is_some() {
            break;
        } else if began.elapsed() > CATCH_UP_WITHIN {
            let summary = format!(
                "{left} of the {} units are in no order, but a buyer can't get them. Some were taken from the stock for nobody.",
                sale.stock
            );
            return sale.judge(|history| {
                let unanswered = history.iter().filter(|one| {
                    matches!(one.answer, Answer::Unknown(_)) && one.purchase.is_some()
                });
                let proof = unanswered.take(3).cloned().chain([last]).collect();
                Err(Failure { promise: Some("Never stranded"), summary, proof, faults: Vec::new() })
            });
        }
        sleep(Duration::from_millis(500)).await;
    }
    sale.buy_as_new_buyer(1, 1).await?;
    sale.judge(|history| judge::never_oversold(history, sale.stock, sale.limit))
}

pub async fn crash(service: &Service) -> Outcome<String> {
    let sale = Sale::create(service, STOCK, STOCK, 2).await?.with_faults();
    let alone = at_each_reply(&sale, true).await?;
    judge_to_the_last_unit(&sale).await?;

    let sale = Sale::create(service, STOCK, STOCK, 2).await?.with_faults();
    for round in 0..CROWDS_KILLED {
        service.delay_stores(if round % 2 == 0 { 0 } else { 15 });
        kill_in_a_crowd(&sale).await?;
    }
    service.delay_stores(0);
    judge_to_the_last_unit(&sale).await?;
    Ok(format!("{} kills lost no order and no unit", alone as usize + CROWDS_KILLED))
}

/// The kill comes straight after an answer, while other purchases are under way.
async fn kill_in_a_crowd(sale: &Sale<'_>) -> Outcome {
    let answered = AtomicUsize::new(0);
    let keep_buying = async |copy: usize| {
        while answered.load(Relaxed) < AT_ONCE {
            sale.buy_as_new_buyer(1, copy).await?;
            if answered.fetch_add(1, Relaxed) + 1 == AT_ONCE {
                tokio::join!(sale.service.kill(0), sale.service.kill(1));
                sale.note_fault("both copies are killed");
                sale.service.start().await?;
            }
        }
        Ok(())
    };
    try_join_all((0..AT_ONCE).map(|at| keep_buying(at % 2))).await.map(drop)
}

pub async fn lost_reply(service: &Service) -> Outcome<String> {
    let sale = Sale::create(service, STOCK, STOCK, 2).await?.with_faults();
    let cut = at_each_reply(&sale, false).await?;
    judge_to_the_last_unit(&sale).await?;
    Ok(match cut {
        0 => "no purchase waited for Redis or Postgres, so there was no reply to cut".into(),
        _ => {
            format!("{cut} replies from its stores were cut, and no buyer was told anything untrue")
        }
    })
}

pub async fn redis_loss(service: &Service) -> Outcome<String> {
    let mut sale = Sale::create(service, 6, 1, 2).await?.with_faults();
    for at in 0..3 {
        sale.buy_as_new_buyer(1, at % 2).await?;
    }
    sleep(BEFORE_THE_WIPE).await;
    service
        .redis
        .ask::<()>(&["FLUSHALL"])
        .await
        .map_err(|error| Failure::plain(format!("The checker could not wipe Redis: {error}")))?;
    sale.note_fault("Redis loses all of its data");
    // The sale itself may be gone for a moment.
    sale.excused = |status| status == 404 || status >= 500;
    service.delay_stores(15);
    let began = Instant::now();
    loop {
        let answers = try_join_all((0..AT_ONCE).map(|at| sale.buy_as_new_buyer(1, at % 2))).await?;
        if answers.iter().any(|one| one.accepted().is_some()) {
            break;
        } else if began.elapsed() > CATCH_UP_WITHIN {
            let summary = "Three of the six units were unsold when Redis lost its data, and nobody can buy them.".into();
            return Err(sale.with_its_faults(Failure {
                promise: Some("Never stranded"),
                summary,
                proof: answers[..2].into(),
                faults: Vec::new(),
            }));
        }
        sleep(Duration::from_millis(500)).await;
    }
    try_join_all((0..AT_ONCE / 2).map(|at| sale.buy_as_new_buyer(1, at % 2))).await?;
    sale.judge(|history| judge::never_oversold(history, sale.stock, sale.limit))?;
    Ok("after Redis was wiped, selling resumed and nothing was oversold".into())
}
