//! The stages in which nothing is broken on purpose.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;

use crate::Outcome;
use crate::sale::Sale;
use crate::service::Service;

const AT_ONCE: usize = 12;
const STORE_DELAY_MILLISECONDS: u64 = 15;
/// A store that is out of the checker's reach can't be slowed, so its race may need many rounds to show.
const ROUNDS: std::ops::Range<usize> = 3..60;
const ROUNDS_FOR: Duration = Duration::from_secs(4);

/// Returns how many there were. Every other round has slow stores.
async fn in_rounds(service: &Service, round: impl AsyncFn(usize) -> Outcome) -> Outcome<usize> {
    let (began, mut done) = (Instant::now(), 0);
    while done < ROUNDS.start || done < ROUNDS.end && began.elapsed() < ROUNDS_FOR {
        service.delay_stores(if done % 2 == 0 { STORE_DELAY_MILLISECONDS } else { 0 });
        round(done).await?;
        done += 1;
    }
    Ok(done)
}

pub async fn sells(service: &Service) -> Outcome<String> {
    let sale = Sale::create(service, 5, 2, 1).await?;
    for quantity in [2, 2, 2, 1, 1] {
        sale.buy_as_new_buyer(quantity, 0).await?;
    }
    sale.judge_all(0).await?;
    Ok("five buyers in turn got exactly the five units".into())
}

pub async fn oversell(service: &Service) -> Outcome<String> {
    let round = async |number: usize| {
        let sale = Sale::create(service, 1 + number as i64 % 3, 1, 2).await?;
        try_join_all((0..AT_ONCE).map(|buyer| sale.buy_as_new_buyer(1, buyer % 2))).await?;
        sale.judge_all(number % 2).await
    };
    Ok(format!("{} crowds of {AT_ONCE} got exactly the stock", in_rounds(service, round).await?))
}

pub async fn limit(service: &Service) -> Outcome<String> {
    let sale = Sale::create(service, 1000, 3, 2).await?;
    let buyer = sale.new_buyer();
    for (at, quantity) in [4, 2, 2, 1, 1].into_iter().enumerate() {
        sale.buy(&buyer, &sale.new_purchase(quantity), at % 2).await?;
    }
    sale.judge_all(0).await?;
    let round = async |number: usize| {
        let sale = Sale::create(service, 1000, 1 + number as i64 % 2, 2).await?;
        let (buyers, sale) = ([sale.new_buyer(), sale.new_buyer()], &sale);
        let purchase = async |at: usize| {
            sale.buy(&buyers[at * 2 / AT_ONCE], &sale.new_purchase(1), at % 2).await
        };
        try_join_all((0..AT_ONCE).map(purchase)).await?;
        sale.judge_all(number % 2).await
    };
    Ok(format!(
        "{} buyers who bought from many tabs at once got exactly their limit",
        2 * in_rounds(service, round).await?
    ))
}

pub async fn retries(service: &Service) -> Outcome<String> {
    // With room for a second order; then with the buyer at their limit; then with no unit left.
    for (stock, limit) in [(1000, 5), (1000, 1), (1, 5)] {
        let sale = Sale::create(service, stock, limit, 2).await?;
        let (purchase, buyers) = (sale.new_purchase(1), [sale.new_buyer(), sale.new_buyer()]);
        // A key belongs to its buyer, so the second buyer's purchase is another one.
        for (buyer, copy) in [(0, 0), (0, 0), (0, 1), (1, 1)] {
            sale.buy(&buyers[buyer], &purchase, copy).await?;
        }
        sale.judge_all(0).await?;
    }
    let round = async |number: usize| {
        let sale = Sale::create(service, 1000, 100, 2).await?;
        let purchases = [(); 2].map(|()| (sale.new_buyer(), sale.new_purchase(1)));
        let send = |at: usize| {
            sale.buy(&purchases[at * 2 / AT_ONCE].0, &purchases[at * 2 / AT_ONCE].1, at % 2)
        };
        try_join_all((0..AT_ONCE).map(send)).await?;
        sale.judge_all(number % 2).await
    };
    Ok(format!(
        "{} purchases, each sent several times, made one order each",
        3 + 2 * in_rounds(service, round).await?
    ))
}
