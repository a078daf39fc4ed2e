//! How many requests one receiver gets at once. The number rises while the receiver answers about
//! as quickly as it did with few, and falls when it slows down or fails.

use std::time::Duration;

const AT_FIRST: usize = 32;
const AT_MOST: usize = 1024;
/// Below this, a longer answer says more about the network or about us than about the receiver.
const NEVER_SLOW: Duration = Duration::from_millis(25);

pub struct Concurrency {
    limit: usize,
    /// How long an answer takes when the receiver has few requests.
    usual: Duration,
    /// How long each successful answer took, since the limit was last decided.
    answers: Vec<Duration>,
}

impl Concurrency {
    pub fn new() -> Self {
        Self { limit: AT_FIRST, usual: Duration::ZERO, answers: Vec::new() }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Decides anew after as many answers as the limit. Their median ignores a few slow ones.
    pub fn succeeded(&mut self, took: Duration) {
        self.answers.push(took);
        if self.answers.len() < self.limit {
            return;
        }
        self.answers.sort_unstable();
        let median = self.answers[self.answers.len() / 2];
        self.answers.clear();
        if self.limit == AT_FIRST {
            self.usual = median;
        }
        let is_slow = median > NEVER_SLOW.max(self.usual * 2);
        self.limit =
            (if is_slow { self.limit / 2 } else { self.limit * 3 / 2 }).clamp(AT_FIRST, AT_MOST);
    }

    pub fn failed(&mut self) {
        self.limit = (self.limit * 7 / 8).max(AT_FIRST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The highest limit in many answers from a receiver whose workers take 50 ms for each.
    fn highest_limit(concurrency: &mut Concurrency, workers: usize) -> usize {
        let answer = |_| {
            let turns = concurrency.limit().div_ceil(workers) as u32;
            concurrency.succeeded(Duration::from_millis(50) * turns);
            concurrency.limit()
        };
        (0..20_000).map(answer).skip(10_000).max().unwrap()
    }

    #[test]
    fn the_limit_follows_what_the_receiver_can_take() {
        let mut concurrency = Concurrency::new();
        assert_eq!(highest_limit(&mut concurrency, 2000), AT_MOST);
        assert!((40..=120).contains(&highest_limit(&mut concurrency, 40)));
        assert_eq!(highest_limit(&mut concurrency, 2000), AT_MOST);
        (0..30).for_each(|_| concurrency.failed());
        assert_eq!(concurrency.limit(), AT_FIRST);
    }
}
