//! Random operations against the real Lua and SQL, and against a model small enough to trust.

use domain::{
    Buyer, CatalogEntry, IdempotencyKey, NewVariant, OrderId, Purchase, Status, Transition,
};
use fastrand::Rng;
use harness::Stack;
use operations::{Orders, Stores};
use order_writer::Progress;
use serde_json::json;

const LIMIT: i64 = 4;

#[derive(Default)]
struct Model {
    /// By variant.
    stock: Vec<i64>,
    paused: bool,
    closed: bool,
    orders: Vec<(Purchase, Status)>,
}

impl Model {
    fn units(&self, counted: impl Fn(&Purchase, Status) -> bool) -> i64 {
        self.orders
            .iter()
            .filter(|(order, status)| counted(order, *status))
            .map(|(order, _)| i64::from(order.quantity))
            .sum()
    }

    fn available(&self, variant: i16) -> i64 {
        self.stock[variant as usize]
            - self.units(|order, status| order.variant == variant && status.holds_units())
    }

    fn buy(&mut self, purchase: &Purchase) -> &'static str {
        let holding =
            self.units(|order, status| order.buyer == purchase.buyer && status.holds_units());
        match self.orders.iter().find(|(order, _)| order.id == purchase.id) {
            Some((order, _))
                if (order.quantity, order.variant) == (purchase.quantity, purchase.variant) =>
            {
                "replayed"
            }
            Some(_) => "key_reused",
            None if self.closed => "ended",
            None if self.paused => "paused",
            None if holding + i64::from(purchase.quantity) > LIMIT => "limit_reached",
            None if i64::from(purchase.quantity) > self.available(purchase.variant) => "sold_out",
            None => {
                self.orders.push((purchase.clone(), Status::Unpaid));
                "accepted"
            }
        }
    }

    fn step(&mut self, at: usize, step: &Transition) -> Option<Status> {
        let (order, status) = &mut self.orders[at];
        *status = match (step, *status) {
            (Transition::Pay { .. }, Status::Unpaid | Status::Paid) => Status::Paid,
            (Transition::Cancel, Status::Unpaid | Status::Cancelled) => Status::Cancelled,
            (Transition::Extend { .. }, Status::Unpaid) => Status::Unpaid,
            (Transition::Refund { .. }, Status::Refunded) => Status::Refunded,
            (Transition::Refund { restock, .. }, Status::Paid) => {
                self.stock[order.variant as usize] -=
                    if *restock { 0 } else { order.quantity.into() };
                Status::Refunded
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
                (Buyer::new(format!("b{}", random.u8(..8))).unwrap(), random.u8(..12).to_string());
            let variant = (!sale.variants.is_empty())
                .then(|| random.usize(..sale.variants.len()).to_string());
            Purchase::new(
                sale,
                buyer,
                IdempotencyKey::parse(&key).unwrap(),
                random.i64(1..4),
                variant.as_deref(),
            )
            .unwrap()
        };
        let batch: Vec<_> = (0..size).map(purchase).collect();
        let ledger = self.stores.ledger(sale.id);
        let outcomes = ledger.reserve(&batch, ledger.reservation(1000).unwrap()).await.unwrap();
        let expected: Vec<_> = batch.iter().map(|purchase| self.model.buy(purchase)).collect();
        assert_eq!(outcomes.iter().map(<&str>::from).collect::<Vec<_>>(), expected);
    }

    async fn step(&mut self) {
        let at =
            self.random.usize(self.model.orders.len().saturating_sub(8)..self.model.orders.len());
        let id = self.model.orders[at].0.id;
        self.drain().await;
        let step = match self.random.u8(..6) {
            0 | 1 => Transition::Pay { reference: "p".into() },
            2 => Transition::Cancel,
            3 => Transition::Refund { reference: "r".into(), restock: self.random.bool() },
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
            .execute(&format!("UPDATE seckill.orders SET pay_by = now() WHERE id = '{id}'"))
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
    let stack = crate::stack().await;
    let stores = stack.stores().await;
    for seed in 0..8 {
        let stock = if seed % 4 == 0 { vec![14] } else { vec![7, 0, 9] };
        let mut draft = if seed % 4 == 0 { json!({ "stock": 14 }) } else { crate::sizes(&stock) };
        let fields = json!({ "slug": format!("s{seed}"), "title": "t", "price_minor": 5, "currency": "EUR", "per_buyer_limit": LIMIT });
        draft.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        stores.create(&[serde_json::from_value(draft).unwrap()]).await.unwrap();
        let sale = stack.catalog_entry(&format!("s{seed}")).await;
        let model = Model { stock, ..Model::default() };
        let mut run =
            Run { stack: &stack, stores: &stores, sale, model, random: Rng::with_seed(seed) };
        for turn in 0..200 {
            if turn == 180 {
                run.model.closed = stores.close(run.sale.id).await.unwrap().closed;
            }
            run.operate(turn).await;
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
