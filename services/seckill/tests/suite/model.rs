//! Random operations against the real Lua and SQL, and against a model small enough to trust.

use std::collections::HashMap;

use domain::{
    Buyer, CatalogEntry, IdempotencyKey, NewVariant, Order, OrderId, Purchase, Status, Transition,
};
use fastrand::Rng;
use harness::Stack;
use operations::{Orders, Stores};
use order_writer::Progress;
use serde_json::json;

const LIMIT: i64 = 4;
const MAX_LAPSES: usize = 3;

#[derive(Default)]
struct Model {
    /// By variant.
    stock: Vec<i64>,
    paused: bool,
    closed: bool,
    has_line: bool,
    takes_entries: bool,
    orders: Vec<(Purchase, Status)>,
    /// Indexes into `orders`, in the order in which they are to be served.
    line: Vec<usize>,
    /// The units that each reference has refunded, by order.
    refunds: HashMap<OrderId, HashMap<String, i64>>,
}

impl Model {
    fn units(&self, counted: impl Fn(&Purchase, Status) -> bool) -> i64 {
        self.orders
            .iter()
            .filter(|(order, status)| counted(order, *status))
            .map(|(order, _)| self.units_kept(order))
            .sum()
    }

    fn units_kept(&self, order: &Purchase) -> i64 {
        i64::from(order.quantity) - self.refunds.get(&order.id).map_or(0, |all| all.values().sum())
    }

    fn available(&self, variant: i16) -> i64 {
        self.stock[variant as usize]
            - self.units(|order, status| order.variant == variant && status.holds_units())
    }

    fn buy(&mut self, purchase: &Purchase) -> &'static str {
        let claimed =
            self.units(|order, status| order.buyer == purchase.buyer && status.claims_units());
        let is_lapse = |(order, status): &&(Purchase, Status)| {
            order.buyer == purchase.buyer && matches!(status, Status::Cancelled | Status::Expired)
        };
        let waiting = self
            .units(|order, status| order.variant == purchase.variant && status == Status::Waiting);
        let fits = i64::from(purchase.quantity) <= self.available(purchase.variant) - waiting;
        let joins = self.takes_entries || !fits && self.has_line && purchase.options.wait;
        match self.orders.iter().find(|(order, _)| order.id == purchase.id) {
            Some((order, _))
                if (order.quantity, order.variant) == (purchase.quantity, purchase.variant) =>
            {
                "replayed"
            }
            Some(_) => "key_reused",
            None if self.closed => "ended",
            None if self.paused => "paused",
            None if claimed + i64::from(purchase.quantity) > LIMIT => "limit_reached",
            None if self.orders.iter().filter(is_lapse).count() > MAX_LAPSES => "too_many_orders",
            None if joins && claimed > 0 => "already_claims",
            None if joins => {
                self.line.push(self.orders.len());
                self.orders.push((purchase.clone(), Status::Waiting));
                "accepted"
            }
            None if !fits => "sold_out",
            None => {
                self.orders.push((purchase.clone(), Status::Unpaid));
                "accepted"
            }
        }
    }

    /// Nobody who fits is passed over.
    fn serve(&mut self) {
        for at in self.line.clone() {
            let (order, status) = &self.orders[at];
            let fits = i64::from(order.quantity) <= self.available(order.variant);
            self.orders[at].1 = match status {
                Status::Waiting if self.closed => Status::Lost,
                Status::Waiting if fits && !self.paused && !self.takes_entries => Status::Unpaid,
                status => *status,
            };
        }
        self.line.retain(|at| self.orders[*at].1 == Status::Waiting);
    }

    fn step(&mut self, at: usize, step: &Transition) -> Option<Status> {
        let kept = self.units_kept(&self.orders[at].0);
        let (order, status) = &mut self.orders[at];
        *status = match (step, *status) {
            (Transition::Pay { .. }, Status::Unpaid | Status::Paid) => Status::Paid,
            (Transition::Cancel, Status::Waiting | Status::Unpaid | Status::Cancelled) => {
                Status::Cancelled
            }
            (Transition::Extend { .. }, Status::Unpaid) => Status::Unpaid,
            (
                Transition::Refund { reference, quantity, restock },
                Status::Paid | Status::Refunded,
            ) => {
                let (refunds, units) =
                    (self.refunds.entry(order.id).or_default(), quantity.unwrap_or(kept));
                if let Some(earlier) = refunds.get(reference) {
                    return quantity.is_none_or(|asked| asked == *earlier).then_some(*status);
                } else if !(1..=kept).contains(&units) {
                    return None;
                }
                refunds.insert(reference.clone(), units);
                self.stock[order.variant as usize] -= if *restock { 0 } else { units };
                if units == kept { Status::Refunded } else { Status::Paid }
            }
            _ => return None,
        };
        Some(*status)
    }
}

struct Run<'a> {
    stack: &'a Stack,
    stores: &'a Stores,
    sale: CatalogEntry,
    model: Model,
    random: Rng,
}

impl Run<'_> {
    async fn drain(&self) {
        while order_writer::write(self.stores, self.sale.id).await.unwrap().progress
            != Progress::Idle
        {}
    }

    async fn buy(&mut self) {
        let Self { random, sale, .. } = self;
        let size = random.usize(1..6);
        let purchase = |_| {
            let (buyer, key) =
                (Buyer::new(format!("b{}", random.u8(..24))).unwrap(), random.u8(..6).to_string());
            let variant = (!sale.variants.is_empty())
                .then(|| random.usize(..sale.variants.len()).to_string());
            let mut purchase = Purchase::new(
                sale,
                buyer,
                IdempotencyKey::parse(&key).unwrap(),
                random.i64(1..4),
                variant.as_deref(),
            )
            .unwrap();
            purchase.options.wait = random.u8(..4) > 0;
            purchase
        };
        let batch: Vec<_> = (0..size).map(purchase).collect();
        let ledger = self.stores.ledger(sale.id);
        let outcomes = ledger.reserve(&batch, ledger.reservation(1000).unwrap()).await.unwrap();
        let expected: Vec<_> = batch.iter().map(|purchase| self.model.buy(purchase)).collect();
        assert_eq!(outcomes.iter().map(<&str>::from).collect::<Vec<_>>(), expected);
    }

    async fn step(&mut self) {
        let orders = &self.model.orders;
        let live = (0..orders.len()).filter(|at| orders[*at].1.holds_units()).collect::<Vec<_>>();
        let any = self.random.usize(..orders.len());
        let at = self.random.choice(live).filter(|_| self.random.u8(..4) > 0).unwrap_or(any);
        let id = self.model.orders[at].0.id;
        self.drain().await;
        let step = match self.random.u8(..9) {
            0 | 1 | 5 => Transition::Pay { reference: "p".into() },
            2 => Transition::Cancel,
            3 | 6 | 7 => Transition::Refund {
                reference: self.random.u8(..3).to_string(),
                quantity: [None, Some(1), Some(1), Some(2)][self.random.usize(..4)],
                restock: self.random.bool(),
            },
            4 => Transition::Extend { pay_by: None },
            _ => return self.expire(at, id).await,
        };
        let orders = Orders::new(self.stores);
        let order = orders.written(&self.sale, id).await.unwrap();
        let taken = orders.apply(&self.sale, &order, step.clone()).await;
        assert_eq!(taken.ok().map(|order| order.status), self.model.step(at, &step), "{step:?}");
    }

    async fn expire(&mut self, at: usize, id: OrderId) {
        self.stack
            .execute(&format!(
                "UPDATE seckill.orders SET pay_by = now() WHERE id = '{id}' AND pay_by IS NOT NULL"
            ))
            .await;
        let status = &mut self.model.orders[at].1;
        assert_eq!(
            order_writer::expire(self.stores).await.unwrap(),
            u64::from(*status == Status::Unpaid)
        );
        if *status == Status::Unpaid {
            *status = Status::Expired;
        }
        self.drain().await;
    }

    async fn draw(&mut self) {
        self.stack.end_entries(self.sale.slug.as_str()).await;
        assert_eq!(order_writer::draw_due_sales(self.stores).await.unwrap(), 1);
        let (rows, Model { line, orders, takes_entries, .. }) =
            (self.rows().await, &mut self.model);
        line.sort_by_key(|at| rows[&orders[*at].0.id].place.unwrap());
        *takes_entries = false;
    }

    async fn rows(&self) -> HashMap<OrderId, Order> {
        let mut connection = self.stores.database.connection().await.unwrap();
        let rows = connection.orders_after(self.sale.id, Default::default(), 10_000).await.unwrap();
        rows.into_iter().map(|row| (row.id, row)).collect()
    }

    async fn compare_line(&mut self, context: &str) {
        self.drain().await;
        order_writer::move_lines(self.stores, self.model.closed).await.unwrap();
        self.model.serve();
        let (rows, Model { orders, line, .. }) = (self.rows().await, &self.model);
        for (order, status) in orders {
            assert_eq!(rows[&order.id].status, *status, "{context}: {order:?}");
        }
        for (place, order) in
            line.iter().map(|at| &orders[*at].0).enumerate().filter(|_| !self.model.takes_entries)
        {
            let ahead =
                line[..place].iter().filter(|at| orders[**at].0.variant == order.variant).count();
            assert!(rows[&order.id].ahead.unwrap() >= ahead as i64, "{context}: {order:?}");
        }
    }

    async fn operate(&mut self, turn: usize) {
        let (stores, sale) = (self.stores, self.sale.id);
        match self.random.u8(..20) {
            0..7 if !self.model.orders.is_empty() => self.step().await,
            7 | 8 => {
                let (units, key) = ([-3, -1, 2, 5][self.random.usize(..4)], turn.to_string());
                let variant = self.random.usize(..self.model.stock.len()) as i16;
                let possible = !self.model.closed && self.model.available(variant) + units >= 0;
                assert_eq!(
                    stores
                        .restock(sale, IdempotencyKey::parse(&key).unwrap(), variant, units)
                        .await
                        .is_ok(),
                    possible
                );
                self.model.stock[variant as usize] += if possible { units } else { 0 };
            }
            9 | 10 => {
                self.model.paused = self.random.u8(..4) == 0;
                assert_eq!(
                    stores.set_paused(sale, self.model.paused).await.is_ok(),
                    !self.model.closed
                );
            }
            11 => {
                self.drain().await;
                self.stack.ask_redis(&["FLUSHALL"]).await;
                self.drain().await;
            }
            12 if (2..5).contains(&self.model.stock.len()) && !self.model.closed => {
                let id = self.model.stock.len().to_string();
                stores.add_variant(sale, &NewVariant { id, label: None, stock: 3 }).await.unwrap();
                self.model.stock.push(3);
                self.sale = self.stack.catalog_entry(self.sale.slug.as_str()).await;
            }
            _ => self.buy().await,
        }
    }
}

#[tokio::test]
async fn the_stores_agree_with_a_model_through_the_whole_life_of_orders() {
    run(0..6, json!({})).await;
}

#[tokio::test]
async fn the_stores_agree_with_a_model_of_a_waiting_list() {
    run(6..9, json!({ "waiting_list": true })).await;
}

#[tokio::test]
async fn the_stores_agree_with_a_model_of_a_draw() {
    run(10..13, json!({ "waiting_list": true, "draw_at": crate::in_seconds(3600) })).await;
}

async fn run(seeds: std::ops::Range<u64>, terms: serde_json::Value) {
    let stack = crate::stack().await;
    let stores = stack.stores().await;
    for seed in seeds {
        let stock = if seed % 4 == 0 { vec![14] } else { vec![7, 0, 9] };
        let mut draft = if seed % 4 == 0 { json!({ "stock": 14 }) } else { crate::sizes(&stock) };
        let fields = json!({ "slug": format!("s{seed}"), "title": "t", "price_minor": 5, "currency": "EUR", "per_buyer_limit": LIMIT, "max_lapses": MAX_LAPSES });
        draft.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        draft.as_object_mut().unwrap().extend(terms.as_object().unwrap().clone());
        stores.create(&[serde_json::from_value(draft).unwrap()]).await.unwrap();
        let sale = stack.catalog_entry(&format!("s{seed}")).await;
        let (has_line, takes_entries) =
            (terms["waiting_list"] == true, terms["draw_at"].is_string());
        let model = Model { stock, has_line, takes_entries, ..Model::default() };
        let mut run =
            Run { stack: &stack, stores: &stores, sale, model, random: Rng::with_seed(seed) };
        for turn in 0..200 {
            if turn == 180 {
                run.model.closed = stores.close(run.sale.id).await.unwrap().closed;
            } else if turn == 30 && takes_entries {
                run.draw().await;
            } else {
                run.operate(turn).await;
            }
            if has_line {
                run.compare_line(&format!("seed {seed}, turn {turn}")).await;
            }
            let (audit, model) = (stores.audit(run.sale.id).await.unwrap(), &run.model);
            assert!(audit.balanced, "seed {seed}, turn {turn}: {audit:?}");
            let expected = |variant: i16| {
                let paid =
                    model.units(|order, status| order.variant == variant && status == Status::Paid);
                (model.stock[variant as usize], model.available(variant), paid)
            };
            let mut audited: Vec<_> = audit.variants.iter().map(|variant| variant.units).collect();
            audited.extend(audited.is_empty().then_some(audit.units));
            assert_eq!(
                audited
                    .iter()
                    .map(|units| (units.stock, units.available, units.paid))
                    .collect::<Vec<_>>(),
                (0..model.stock.len() as i16).map(expected).collect::<Vec<_>>(),
                "seed {seed}, turn {turn}"
            );
        }
    }
}
