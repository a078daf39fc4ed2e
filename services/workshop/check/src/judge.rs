//! The promises, each as a check of one sale's exchanges, in the order in which they ended.

use std::collections::{BTreeMap, HashSet};

use crate::Outcome;
use crate::history::{Answer, Exchange, Failure, Order};

const FIRST_TOO_MANY: &str = "The timeline ends at the first order that was too many.";

/// One buyer's exchanges.
struct Buyer<'a> {
    name: &'a str,
    exchanges: Vec<&'a Exchange>,
}

impl<'a> Buyer<'a> {
    fn all(history: &'a [Exchange]) -> Vec<Self> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        history
            .iter()
            .for_each(|exchange| by_name.entry(&*exchange.buyer).or_default().push(exchange));
        by_name.into_iter().map(|(name, exchanges)| Self { name, exchanges }).collect()
    }

    fn last_list(&self) -> Option<(&'a Exchange, &'a [Order])> {
        self.exchanges.iter().rev().find_map(|exchange| match &exchange.answer {
            Answer::Orders(orders) => Some((*exchange, &orders[..])),
            _ => None,
        })
    }

    fn told(&self) -> impl Iterator<Item = (&'a Exchange, &'a Order)> {
        self.exchanges.iter().filter_map(|exchange| Some((*exchange, exchange.accepted()?)))
    }

    /// Each order that they were told of or can read, once, with the exchange that first showed it.
    fn orders(&self) -> Vec<(&'a Exchange, &'a Order)> {
        let listed = self
            .last_list()
            .into_iter()
            .flat_map(|(list, orders)| orders.iter().map(move |order| (list, order)));
        let mut seen = HashSet::new();
        self.told().chain(listed).filter(|(_, order)| seen.insert(&order.id)).collect()
    }

    fn units(&self) -> i64 {
        self.orders().iter().map(|(_, order)| order.quantity).sum()
    }
}

fn broken<'a>(
    promise: &'static str,
    summary: String,
    proof: impl IntoIterator<Item = &'a Exchange>,
) -> Outcome {
    Err(Failure {
        promise: Some(promise),
        summary,
        proof: proof.into_iter().cloned().collect(),
        faults: Vec::new(),
    })
}

/// The first orders that are more than `most` units together.
fn first_too_many<'a>(
    mut orders: Vec<(&'a Exchange, &'a Order)>,
    most: i64,
) -> impl Iterator<Item = &'a Exchange> {
    orders.sort_by_key(|(exchange, _)| exchange.time.end);
    let mut units = 0;
    orders
        .into_iter()
        .take_while(move |(_, order)| (units <= most, units += order.quantity).0)
        .map(|(exchange, _)| exchange)
}

pub fn units_sold(history: &[Exchange]) -> i64 {
    Buyer::all(history).iter().map(Buyer::units).sum()
}

pub fn never_oversold(history: &[Exchange], stock: i64, limit: i64) -> Outcome {
    let (buyers, sold) = (Buyer::all(history), units_sold(history));
    if sold > stock {
        let orders = buyers.iter().flat_map(Buyer::orders).collect();
        return broken(
            "Never oversold",
            format!("The stock is {stock}, and buyers got {sold} units. {FIRST_TOO_MANY}"),
            first_too_many(orders, stock),
        );
    }
    let Some(buyer) = buyers.iter().find(|buyer| buyer.units() > limit) else { return Ok(()) };
    let summary = format!(
        "The limit is {limit} for each buyer, and {} got {} units. {FIRST_TOO_MANY}",
        buyer.name,
        buyer.units()
    );
    broken("Never oversold to one buyer", summary, first_too_many(buyer.orders(), limit))
}

pub fn retries_are_safe(history: &[Exchange]) -> Outcome {
    for buyer in Buyer::all(history) {
        for (first, order) in buyer.told() {
            let contradicts = |other: &&&Exchange| match other.accepted() {
                Some(another) => another.id != order.id,
                None => other.is_refused() && other.time.start >= first.time.end,
            };
            if let Some(retry) =
                buyer.exchanges.iter().filter(|other| other.key() == first.key()).find(contradicts)
            {
                let heard = if retry.is_refused() { "was refused" } else { "got a second order" };
                let summary = format!(
                    "{} sent the same key again, and {heard}. It must get the same order.",
                    buyer.name
                );
                return broken("Retries are safe", summary, [first, retry]);
            }
        }
    }
    Ok(())
}

/// Of the buyers whose orders were listed.
pub fn never_lost(history: &[Exchange]) -> Outcome {
    for buyer in Buyer::all(history) {
        let Some((list, listed)) = buyer.last_list() else { continue };
        for (told, order) in buyer.told() {
            if let Some((other, _)) =
                buyer.told().find(|(other, same)| same.id == order.id && other.key() != told.key())
            {
                let summary = format!(
                    "{} made two purchases with different keys, and both got the order {}.",
                    buyer.name, order.id
                );
                return broken("Never lost", summary, [told, other]);
            } else if !listed.contains(order) {
                let has_it_too =
                    |one: &&Exchange| one.buyer != told.buyer && one.accepted() == Some(order);
                if let Some(other) = history.iter().find(has_it_too) {
                    let summary = format!(
                        "{} and {} both got the order {}. Two buyers may choose the same key, and each needs their own order.",
                        other.buyer, buyer.name, order.id
                    );
                    return broken("Never lost", summary, [other, told, list]);
                }
                let summary = format!(
                    "{} was given the order {} for {}, and it is not in their list.",
                    buyer.name, order.id, order.quantity
                );
                return broken(
                    "Never lost",
                    summary,
                    buyer
                        .exchanges
                        .iter()
                        .copied()
                        .filter(|one| one.key() == told.key())
                        .chain([list]),
                );
            }
        }
    }
    Ok(())
}

/// A buyer may have an order that they were not told of only if they never heard how that purchase ended.
pub fn no_order_is_unexplained(history: &[Exchange]) -> Outcome {
    for buyer in Buyer::all(history) {
        let Some((_, listed)) = buyer.last_list() else { continue };
        let keys = |wanted: fn(&Exchange) -> bool| {
            buyer
                .exchanges
                .iter()
                .filter(|one| wanted(one))
                .filter_map(|one| one.key())
                .collect::<HashSet<_>>()
        };
        let (answered, accepted) = (
            keys(|one| !matches!(one.answer, Answer::Unknown(_))),
            keys(|one| one.accepted().is_some()),
        );
        if listed.len() > accepted.len() + keys(|_| true).difference(&answered).count() {
            let promise = if accepted.is_empty() { "Honest answers" } else { "Retries are safe" };
            let summary = format!(
                "{} heard yes to {} of their purchases, but their list has {}.",
                buyer.name,
                accepted.len(),
                listed.len()
            );
            return broken(promise, summary, buyer.exchanges.iter().copied());
        }
    }
    Ok(())
}

/// For a sale in which no unit comes back, once all that it has sold is known.
pub fn refusals_are_true(history: &[Exchange], stock: i64, limit: i64) -> Outcome {
    let left = stock - units_sold(history);
    for buyer in Buyer::all(history) {
        for refusal in buyer.exchanges.iter().rev() {
            let (name, quantity) =
                (buyer.name, refusal.purchase.as_ref().map_or(0, |purchase| purchase.quantity));
            let summary = match refusal.answer {
                Answer::SoldOut if quantity <= left => format!(
                    "{name} asked for {quantity} and heard sold_out, but orders hold only {} of the stock of {stock}.",
                    stock - left
                ),
                Answer::LimitReached if buyer.units() + quantity <= limit => {
                    format!(
                        "{name} asked for {quantity} and heard limit_reached, but has only {} of the {limit} allowed.",
                        buyer.units()
                    )
                }
                _ => continue,
            };
            return broken("Honest answers", summary, buyer.exchanges.iter().copied());
        }
    }
    Ok(())
}
