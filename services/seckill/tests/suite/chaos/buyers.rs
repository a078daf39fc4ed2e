use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fastrand::Rng;
use harness::{Answer, Api, Stack, eventually, pause};
use parking_lot::Mutex;
use serde_json::json;
use tokio::task::JoinSet;

use super::checker::{self, Attempt, History, LIMIT, SIZES};

const BUYERS_AT_ONCE: u64 = 16;
pub const PLENTY: &str = "plenty-0";

/// Its draw falls among the first faults, and its line is served from then on.
pub const DRAWN: &str = "scarce-drawn";

/// Pairs of sales: one that never runs out, and one with sizes that always does. And one draw.
pub struct Load {
    shared: Arc<Shared>,
    tasks: JoinSet<()>,
}

struct Shared {
    apis: Vec<Api>,
    sales: Vec<(String, i64)>,
    history: Mutex<History>,
    stopping: AtomicBool,
}

impl Load {
    pub async fn start(stack: &Stack, apis: Vec<Api>, pairs: usize, seed: u64) -> Self {
        let pair =
            |n| [(format!("plenty-{n}"), 10_000_000), (format!("scarce-{n}"), SIZES.iter().sum())];
        let sales: Vec<_> =
            (0..pairs).flat_map(pair).chain([(DRAWN.into(), SIZES.iter().sum())]).collect();
        for (slug, stock) in &sales {
            let mut fields =
                if slug.starts_with("scarce") { crate::sizes(&SIZES) } else { json!({}) };
            (fields["per_buyer_limit"], fields["pay_within_seconds"]) = (LIMIT.into(), 2.into());
            fields["max_lapses"] = 1000.into();
            fields["draw_at"] = json!((slug == DRAWN).then(|| crate::in_seconds(6)));
            apis[0].create(slug, *stock, fields).await;
            for api in &apis {
                api.knows(slug).await;
            }
        }
        let shared =
            Arc::new(Shared { apis, sales, history: Mutex::default(), stopping: false.into() });
        let mut tasks = JoinSet::new();
        for number in 0..BUYERS_AT_ONCE {
            let (shared, mut random) = (shared.clone(), Rng::with_seed(seed * 1000 + number));
            tasks.spawn(async move {
                while !shared.stopping.load(Relaxed) {
                    shared.visit(&mut random).await;
                    pause(20).await;
                }
            });
        }
        let (watcher, sql) = (shared.clone(), stack.sql.clone());
        tasks.spawn(async move {
            while !watcher.stopping.load(Relaxed) {
                checker::never_oversold(&sql).await;
                checker::nobody_is_passed_over(&sql).await;
                pause(100).await;
            }
        });
        Self { shared, tasks }
    }

    /// Buys through every instance. Returns how long it took since `since` until each had sold,
    /// and until Postgres had those orders.
    pub async fn recovery(&self, stack: &Stack, since: Instant) -> (Duration, Duration) {
        let mut ids = Vec::new();
        for api in &self.shared.apis {
            let mut attempt = Attempt::new(PLENTY, format!("probe-{}", fastrand::u64(..)), 1);
            let answer = api.buy_until_answered(PLENTY, &attempt.buyer).await;
            self.shared.history.lock().hear(&mut attempt, &answer);
            ids.extend(attempt.order.clone());
            self.shared.history.lock().attempts.push(attempt);
        }
        let selling = since.elapsed();
        checker::wait_for_rows(stack, &ids).await;
        (selling, since.elapsed())
    }

    /// To be called before Redis loses data. Every order so far must be in Postgres; only those
    /// accepted from here until `end_amnesty` may be lost or rejected.
    pub async fn begin_data_loss(&self, stack: &Stack) -> Instant {
        let (began, owed) = (Instant::now(), self.shared.history.lock().owed());
        checker::wait_for_rows(stack, &owed).await;
        began
    }

    pub fn end_data_loss(&self, began: Instant) {
        self.shared.history.lock().data_losses.push(began..Instant::now());
    }

    pub fn accepted(&self) -> usize {
        self.shared.history.lock().owed().len()
    }

    pub async fn finish(self, stack: &Stack) {
        self.shared.stopping.store(true, Relaxed);
        self.tasks.join_all().await;
        let history = std::mem::take(&mut *self.shared.history.lock());
        checker::wait_for_rows(stack, &history.owed()).await;
        checker::line_is_served_in_drawn_order(stack, &self.shared.apis[0]).await;
        let unpaid = "SELECT count(*) FROM seckill.order_report WHERE status = 'unpaid'";
        eventually("the last orders to expire", async || stack.number(unpaid).await == 0).await;
        let open_sales = || self.shared.sales.iter().filter(|(slug, _)| slug != DRAWN);
        for (slug, stock) in open_sales() {
            checker::never_stranded(stack, &self.shared.apis[0], slug, *stock).await;
        }
        history.check(stack).await;
        for (slug, _) in open_sales().filter(|(slug, _)| slug.starts_with("scarce")) {
            checker::sells_out_exactly(stack, &self.shared.apis[0], slug).await;
        }
    }
}

impl Shared {
    async fn visit(&self, random: &mut Rng) {
        let slug = &self.sales[random.usize(..self.sales.len())].0;
        let buyers = if slug.starts_with("scarce") { 300 } else { 1_000_000 };
        let mut attempt =
            Attempt::new(slug, format!("b{}", random.u32(..buyers)), random.i64(1..=2));
        let (buyer, key, quantity) =
            (attempt.buyer.clone(), random.u64(..).to_string(), attempt.quantity);
        attempt.variant =
            slug.starts_with("scarce").then(|| random.usize(..SIZES.len()).to_string());
        let waits = random.bool();
        // A few give up after a failure, and a few retry after a success.
        for _ in 0..random.usize(1..8) {
            let (api, variant) = (self.any(random), attempt.variant.as_deref());
            let answer = match waits {
                true => api.wait(slug, &buyer, variant, quantity, &key).await,
                false => api.order_variant(slug, &buyer, variant, quantity, &key).await,
            };
            self.history.lock().hear(&mut attempt, &answer);
            if attempt.is_answered() && (attempt.order.is_none() || random.u8(..4) > 0) {
                break;
            }
            pause(if attempt.is_answered() { 0 } else { 100 }).await;
        }
        if let Some(id) = attempt.order.clone() {
            match random.u8(..4) {
                0 => attempt.hear_step(&self.any(random).cancel(slug, &buyer, &id).await),
                1 => self.pay(random, &mut attempt, &id).await,
                _ => {}
            }
        }
        self.history.lock().attempts.push(attempt);
    }

    /// Scarce units are refunded, or the sale would soon be over.
    async fn pay(&self, random: &mut Rng, attempt: &mut Attempt, id: &str) {
        attempt.hear_step(&self.any(random).settle(&attempt.sale, id, "pay", "p").await);
        attempt.may_be_refunded = attempt.sale.starts_with("scarce");
        while attempt.may_be_refunded && !self.stopping.load(Relaxed) {
            let answer: Answer = self.any(random).settle(&attempt.sale, id, "refund", "r").await;
            attempt.hear_step(&answer);
            if !matches!(answer.status, 0 | 503) {
                break;
            }
            pause(100).await;
        }
    }

    fn any(&self, random: &mut Rng) -> &Api {
        &self.apis[random.usize(..self.apis.len())]
    }
}
