//! Holds what clients were told against Postgres's public view. It shares nothing with `audit`.
//! Purchases are judged by the same code as in `seckill check`.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::Instant;

use check::history::{Answer as Heard, Exchange, Order, Purchase};
use check::judge;
use domain::draw::TextHash;
use harness::{Answer, Api, Stack, eventually, until_answered};
use sqlx::PgPool;

use super::buyers::DRAWN;

pub const LIMIT: i64 = 3;
/// The stock of each variant of a scarce sale.
pub const SIZES: [i64; 4] = [4, 8, 12, 16];

/// One idempotency key, and all that its client heard.
#[derive(Debug)]
pub struct Attempt {
    pub sale: String,
    pub buyer: String,
    pub quantity: i64,
    pub variant: Option<String>,
    pub order: Option<String>,
    pub may_be_refunded: bool,
    status_told: Option<String>,
    is_refused: bool,
    /// A step on its order got a 404.
    was_not_found: bool,
    exchanges: Vec<Exchange>,
    span: Range<Instant>,
}

impl Attempt {
    pub fn new(sale: &str, buyer: String, quantity: i64) -> Self {
        let (sale, span) = (sale.into(), Instant::now()..Instant::now());
        Self {
            sale,
            buyer,
            quantity,
            variant: None,
            span,
            order: None,
            may_be_refunded: false,
            status_told: None,
            is_refused: false,
            was_not_found: false,
            exchanges: Vec::new(),
        }
    }

    pub fn is_answered(&self) -> bool {
        self.order.is_some() || self.is_refused
    }

    fn hear(&mut self, answer: &Answer) {
        let heard = match (answer.status, answer.field("code")) {
            (202, _) => {
                self.span.end = if self.order.is_none() { Instant::now() } else { self.span.end };
                self.order.get_or_insert(answer.field("id").into());
                Heard::Accepted(Order { id: answer.field("id").into(), quantity: self.quantity })
            }
            (409, "sold_out") if self.sale.starts_with("scarce") => Heard::SoldOut,
            (409, "limit_reached") => Heard::LimitReached,
            (0 | 503, _) => Heard::Unknown(answer.text.clone()),
            _ => panic!("honest answers: {self:?} heard {answer:?}"),
        };
        let key = self
            .exchanges
            .first()
            .and_then(Exchange::key)
            .map_or_else(|| fastrand::u64(..).to_string(), String::from);
        let exchange =
            exchange(&self.buyer, Some(Purchase { key, quantity: self.quantity }), heard);
        self.is_refused |= exchange.is_refused();
        self.exchanges.push(exchange);
    }

    pub fn hear_step(&mut self, answer: &Answer) {
        match answer.status {
            200 => self.status_told = Some(answer.field("status").into()),
            404 => self.was_not_found = true,
            0 | 409 | 503 => {}
            _ => panic!("{self:?} heard {answer:?}"),
        }
    }
}

fn exchange(buyer: &str, purchase: Option<Purchase>, answer: Heard) -> Exchange {
    let now = Instant::now();
    Exchange { buyer: buyer.into(), purchase, copy: 0, time: now..now, answer }
}

#[derive(Default)]
pub struct History {
    /// Each 202, noted as soon as it is heard. Its attempt follows when the buyer is done.
    told: Vec<(String, Range<Instant>)>,
    pub attempts: Vec<Attempt>,
    /// When Redis was made to lose acknowledged writes, which is the promises' stated limit.
    pub data_losses: Vec<Range<Instant>>,
}

impl History {
    pub fn hear(&mut self, attempt: &mut Attempt, answer: &Answer) {
        let is_news = attempt.order.is_none();
        attempt.hear(answer);
        self.told
            .extend(attempt.order.clone().filter(|_| is_news).map(|id| (id, attempt.span.clone())));
    }

    fn is_excused(&self, span: &Range<Instant>) -> bool {
        self.data_losses
            .iter()
            .any(|data_loss| span.end >= data_loss.start && span.start <= data_loss.end)
    }

    /// The orders that must reach Postgres.
    pub fn owed(&self) -> Vec<String> {
        self.told
            .iter()
            .filter(|(_, span)| !self.is_excused(span))
            .map(|(id, _)| id.clone())
            .collect()
    }

    pub async fn check(&self, stack: &Stack) {
        let (mut written, mut forgiven) = (0, 0);
        for sale in self.attempts.iter().map(|attempt| &attempt.sale).collect::<HashSet<_>>() {
            let rows: HashMap<_, _> =
                stack.rows(sale).await.into_iter().map(|row| (row.id.clone(), row)).collect();
            let (mut history, mut lists) = (Vec::new(), HashMap::<_, Vec<_>>::new());
            for attempt in self.attempts.iter().filter(|attempt| attempt.sale == *sale) {
                let row = attempt.order.as_ref().and_then(|id| rows.get(id));
                let status = row.map_or("missing", |row| &row.status);
                let mut exchanges = attempt.exchanges.clone();
                if self.is_excused(&attempt.span) {
                    forgiven += usize::from(
                        attempt.order.is_some() && matches!(status, "missing" | "rejected"),
                    );
                    exchanges
                        .iter_mut()
                        .filter(|one| attempt.order.is_some() || !one.is_refused())
                        .for_each(|one| one.answer = Heard::Unknown("excused".into()));
                } else {
                    assert!(!attempt.was_not_found, "never lost: {attempt:?}");
                }
                history.extend(exchanges);
                lists.entry(&attempt.buyer).or_default();
                assert!(
                    attempt
                        .status_told
                        .as_ref()
                        .is_none_or(|told| told == status
                            || attempt.may_be_refunded && status == "refunded"),
                    "{attempt:?} is {status}"
                );
                assert!(row.is_none_or(|row| row.variant == attempt.variant));
            }
            for row in rows.values().filter(|row| row.status != "rejected") {
                lists
                    .entry(&row.buyer)
                    .or_default()
                    .push(Order { id: row.id.clone(), quantity: row.quantity.into() });
            }
            history.extend(
                lists
                    .into_iter()
                    .map(|(buyer, orders)| exchange(buyer, None, Heard::Orders(orders))),
            );
            for promise in
                [judge::retries_are_safe, judge::never_lost, judge::no_order_is_unexplained]
            {
                promise(&history).expect(sale);
            }
            written += rows.len();
        }
        let count = |wanted: fn(&&Attempt) -> bool| self.attempts.iter().filter(wanted).count();
        let (accepted, refused, stepped) = (
            count(|one| one.order.is_some()),
            count(|one| one.is_refused),
            count(|one| one.status_told.is_some()),
        );
        assert!(accepted > 0 && stepped > 0, "the load was too thin to show anything");
        println!(
            "accepted {accepted}, refused {refused}, written {written}, lost or rejected with Redis's data {forgiven}"
        );
    }
}

/// Says nothing while Postgres is down.
pub async fn never_oversold(sql: &PgPool) {
    let query = "
        SELECT sale FROM seckill.order_report WHERE sale LIKE 'scarce%' AND status IN ('unpaid', 'paid')
        GROUP BY GROUPING SETS ((sale, buyer), (sale, variant))
        HAVING sum(quantity) > coalesce(($2::bigint[])[variant::int + 1], $1)";
    let oversold = sqlx::query_scalar(query).bind(LIMIT).bind(SIZES).fetch_all(sql).await;
    finds_nothing("never oversold", oversold);
}

/// No order gets units while one that wants no more waits before it. An order that never waited
/// may come later only if those that do all fit.
pub async fn nobody_is_passed_over(sql: &PgPool) {
    let query = "
        WITH orders AS MATERIALIZED (
            SELECT id, variant, quantity, status, turn, ticket, placed_at, pay_by FROM seckill.order_details WHERE sale = $1),
        held AS (SELECT variant, sum(quantity) FILTER (WHERE status IN ('unpaid', 'paid')) AS units FROM orders GROUP BY 1)
        SELECT waiting.id::text FROM orders waiting JOIN orders served USING (variant) JOIN held USING (variant)
        WHERE waiting.status = 'waiting' AND served.pay_by IS NOT NULL AND CASE
            WHEN served.turn IS NOT NULL THEN served.turn > waiting.turn AND served.quantity >= waiting.quantity
            ELSE served.placed_at > waiting.placed_at AND units + waiting.quantity > ($2::bigint[])[variant::int + 1] END";
    finds_nothing("fair", sqlx::query_scalar(query).bind(DRAWN).bind(SIZES).fetch_all(sql).await);
}

fn finds_nothing(promise: &str, found: sqlx::Result<Vec<String>>) {
    match found {
        Ok(found) => assert!(found.is_empty(), "{promise}: {found:?}"),
        Err(error) => {
            let code = error.as_database_error().and_then(|error| error.code());
            assert!(!code.is_some_and(|code| code.starts_with("42")), "{error}");
        }
    }
}

/// The published draw has every entry that was not withdrawn, and gives the stored places. No unit
/// stays free that someone in line fits. Ends by closing the sale.
pub async fn line_is_served_in_drawn_order(stack: &Stack, api: &Api) {
    let read = async || {
        Some(api.get(&format!("/api/sales/{DRAWN}/draw")).await)
            .filter(|draw| draw.json["seed"].is_string())
    };
    let draw = local_servers::until("the draw", read).await.unwrap();
    let file = until_answered(async || api.get(&format!("/api/sales/{DRAWN}/draw/entries")).await)
        .await
        .is(200)
        .text;
    let rank = |ticket: &String| {
        TextHash::of(&format!("{}:{}:{ticket}", draw.field("seed"), TextHash::of(&file)))
    };
    let mut tickets: Vec<_> = file.lines().map(|line| line[..32].to_owned()).collect();
    tickets.sort_by_cached_key(rank);
    let query = "
        SELECT replace(ticket::text, '-', '') FROM seckill.order_details
        WHERE sale = $1 AND ticket IS NOT NULL AND (place IS NOT NULL OR status NOT IN ('cancelled', 'rejected')) ORDER BY place";
    let stored: Vec<String> =
        sqlx::query_scalar(query).bind(DRAWN).fetch_all(&stack.sql).await.unwrap();
    assert_eq!(stored, tickets, "fair");

    let could_be_served = format!(
        "SELECT count(*) FROM seckill.order_report o WHERE sale = '{DRAWN}' AND status = 'waiting'
        AND quantity <= (ARRAY{SIZES:?})[variant::int + 1] - (
            SELECT coalesce(sum(quantity), 0) FROM seckill.order_report
            WHERE sale = o.sale AND variant = o.variant AND status IN ('unpaid', 'paid'))"
    );
    eventually("never stranded: everyone who fits to be served", async || {
        stack.number(&could_be_served).await == 0
    })
    .await;
    until_answered(async || {
        api.admin_post(&format!("sales/{DRAWN}/close"), serde_json::json!({})).await
    })
    .await
    .is(200);
    let waiting = "SELECT count(*) FROM seckill.order_report WHERE status = 'waiting'";
    eventually("the rest to lose", async || stack.number(waiting).await == 0).await;
    println!("drawn {}", tickets.len());
}

pub async fn never_stranded(stack: &Stack, api: &Api, slug: &str, stock: i64) {
    let paid = format!(
        "SELECT coalesce(sum(quantity), 0) FROM seckill.order_report WHERE sale = '{slug}' AND status = 'paid'"
    );
    eventually(&format!("never stranded: every unsold unit of {slug} to be on sale"), async || {
        api.get(&format!("/api/sales/{slug}/status")).await.json["available"]
            == stock - stack.number(&paid).await
    })
    .await;
}

/// Buys whatever is left of each size.
pub async fn sells_out_exactly(stack: &Stack, api: &Api, slug: &str) {
    until_answered(async || {
        api.edit(slug, serde_json::json!({ "pay_within_seconds": 3600 })).await
    })
    .await
    .is(200);
    for (size, stock) in SIZES.into_iter().enumerate() {
        for n in 0..=stock {
            let (buyer, size) = (format!("last-{size}-{n}"), size.to_string());
            until_answered(async || api.order_variant(slug, &buyer, Some(&size), 1, "k").await)
                .await;
        }
        let sold = format!(
            "SELECT coalesce(sum(quantity), 0) FROM seckill.order_report
            WHERE sale = '{slug}' AND variant = '{size}' AND status IN ('unpaid', 'paid')"
        );
        eventually("the size to be sold exactly", async || stack.number(&sold).await == stock)
            .await;
    }
}

pub async fn wait_for_rows(stack: &Stack, ids: &[String]) {
    let query = "SELECT count(*) FROM seckill.order_report JOIN unnest($1::text[]::uuid[]) AS told (id) USING (id)";
    let found =
        async || sqlx::query_scalar::<_, i64>(query).bind(ids).fetch_one(&stack.sql).await.ok();
    eventually("never lost: every accepted order to be in Postgres", async || {
        found().await == Some(ids.len() as i64)
    })
    .await;
}
