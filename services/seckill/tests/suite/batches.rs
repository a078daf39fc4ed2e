//! Requests and sales that share a statement still get their own outcomes. What one task submits
//! without waiting lands in one batch.

use database::Step;
use domain::{Buyer, CatalogEntry, Code, IdempotencyKey, Order, Purchase, SaleId, Status};
use futures_util::future::join_all;
use harness::{Instance, Stack, crowd};
use ledger::MAX_BATCH;
use operations::Orders;
use order_writer::Progress::{Behind, Busy, Idle};
use order_writer::{write, write_together};

use crate::{DEFAULTS, NO_WRITER, in_seconds, shop};

/// Written orders of 1, 2, 3 and 4 units, of a stock of 10.
async fn four_orders() -> (Stack, Instance, Orders, CatalogEntry, Vec<Order>) {
    let (stack, api) = shop(10, serde_json::json!({ "per_buyer_limit": 4 }), &[]).await;
    let orders = Orders::new(&stack.stores().await);
    let sale = sqlx::query_as("SELECT * FROM seckill.sales").fetch_one(&stack.sql).await.unwrap();
    let mut written = Vec::new();
    for units in 1..=4 {
        let placed = api.order("s", &format!("b{units}"), units, "k").await.is(202).json;
        let id = serde_json::from_value::<Order>(placed).unwrap().id;
        written.push(orders.written(&sale, id).await.unwrap());
    }
    (stack, api, orders, sale, written)
}

#[tokio::test]
async fn each_step_of_a_batch_has_its_own_outcome() {
    let (stack, api, orders, sale, written) = four_orders().await;
    let take = async |steps: &[(usize, Step)]| {
        let steps =
            steps.iter().map(|(n, step)| orders.take_step(&sale, &written[*n], step.clone()));
        let status = |answer: domain::Result<Order>| {
            answer.map(|order| order.status).map_err(|error| error.code)
        };
        join_all(steps).await.into_iter().map(status).collect::<Vec<_>>()
    };
    let pay = |reference: &str| Step::Pay { reference: reference.into() };
    let refund = |restock| Step::Refund { reference: "r".into(), restock };
    let (paid, refused) = (Ok(Status::Paid), Err(Code::WrongStatus));

    let leap_second = in_seconds(200_000).format("%FT23:59:60.5Z").to_string().parse().unwrap();
    let deadlines = [leap_second, in_seconds(400_000), in_seconds(300_000)];
    take(&deadlines.map(|pay_by| (3, Step::Extend { pay_by: Some(pay_by) }))).await;
    let pay_by = orders.written(&sale, written[3].id).await.unwrap().pay_by.unwrap();
    assert_eq!(pay_by.timestamp(), deadlines[1].timestamp());

    let payments = [(1, pay("x")), (0, pay("y")), (1, pay("z")), (1, pay("x"))];
    assert_eq!(take(&payments).await, [paid, paid, refused, paid]);
    assert_eq!(
        stack
            .number("SELECT count(DISTINCT xmin::text) FROM seckill.orders WHERE status = 'paid'")
            .await,
        1
    );
    assert_eq!(api.books("s").await, [0, 0, 7, 3]);

    let cancelled = Ok(Status::Cancelled);
    assert_eq!(take(&[2, 0, 2].map(|n| (n, Step::Cancel))).await, [cancelled, refused, cancelled]);
    assert_eq!(api.books("s").await, [3, 0, 4, 3]);

    let refunded = Ok(Status::Refunded);
    assert_eq!(
        take(&[(0, refund(true)), (3, refund(false)), (1, refund(false))]).await,
        [refunded, refused, refunded]
    );
    assert_eq!(api.books("s").await, [4, 0, 4, 0]);
}

#[tokio::test]
async fn each_look_up_of_a_batch_finds_its_own_orders() {
    let (_stack, _api, orders, sale, _) = four_orders().await;
    let buyers = ["b3", "nobody", "b1", "b3"].map(|name| Buyer::new(name.into()).unwrap());
    let found = join_all(buyers.iter().map(|buyer| orders.all_of(&sale, buyer))).await;
    let units =
        |orders: Vec<Order>| orders.iter().map(|order| (order.quantity, order.status)).collect();
    let found: Vec<Vec<_>> = found.into_iter().map(Result::unwrap).map(units).collect();
    let unpaid = |units| vec![(units, Status::Unpaid)];
    assert_eq!(found, [unpaid(3), vec![], unpaid(1), unpaid(3)]);
}

#[tokio::test]
async fn a_read_takes_many_small_entries_but_no_more_orders_than_it_asked_for() {
    let (stack, _api) = shop(9000, DEFAULTS, &[NO_WRITER]).await;
    let (sale, key) = (stack.sale_id("s").await, IdempotencyKey::parse("k").unwrap());
    let ledger = stack.stores().await.ledger(sale);
    let mut purchases =
        (0..).map(|n| Purchase::new(sale, Buyer::new(format!("b{n}")).unwrap(), key, 1).unwrap());
    for (size, entries_read) in [(10, 5), (MAX_BATCH, 2)] {
        for _ in 0..5 {
            ledger.reserve(&purchases.by_ref().take(size).collect::<Vec<_>>(), 9000).await.unwrap();
        }
        assert_eq!(ledger.entries_after("0-0", 2 * MAX_BATCH).await.unwrap().1.len(), entries_read);
    }
}

#[tokio::test]
async fn a_sale_in_trouble_keeps_no_other_from_being_written() {
    let (stack, api) = shop(9, DEFAULTS, &[NO_WRITER]).await;
    let (stores, slugs) = (stack.stores().await, ["s", "wiped", "locked", "t"]);
    let mut sales = Vec::new();
    for (n, slug) in slugs.into_iter().enumerate() {
        if n > 0 {
            api.create(slug, 9, DEFAULTS).await;
        }
        crowd(n + 1, 1, async |buyer| api.buy(slug, &format!("b{buyer}")).await.is(202)).await;
        sales.push(stack.sale_id(slug).await);
    }
    let rows = async || join_all(slugs.map(async |slug| stack.rows(slug).await.len())).await;

    stack.ask_redis(&["DEL", &stack.key("wiped", "buyers").await]).await;
    let mut other_writer = stores.database.begin().await.unwrap();
    other_writer.try_lock_cursor(sales[2]).await.unwrap().unwrap();
    let with_a_stranger = [&sales[..], &[SaleId(7)]].concat();
    assert_eq!(write_together(&stores, &with_a_stranger).await, [Idle, Behind, Busy, Idle, Idle]);
    assert_eq!(rows().await, [1, 0, 0, 4]);
    other_writer.rollback().await.unwrap();

    let mut operator = stores.database.begin().await.unwrap();
    operator.lock_sale(sales[2]).await.unwrap();
    assert_eq!(write_together(&stores, &sales[2..]).await, [Behind; 2]);
    operator.rollback().await.unwrap();

    // Postgres refuses one sale's order, which undoes the step for all. Each then steps alone.
    api.buy("s", "late").await.is(202);
    stack.execute("SET session_replication_role = replica; UPDATE seckill.sales SET stock = 2 WHERE slug = 'locked'").await;
    assert_eq!(write_together(&stores, &sales).await, [Behind; 4]);
    for sale in sales {
        while write(&stores, sale).await.unwrap() != Idle {}
    }
    assert_eq!(rows().await, [2, 2, 3, 4]);
    assert_eq!(api.books("locked").await, [0, 0, 2, 0]);
    assert_eq!(api.books("t").await, [5, 0, 4, 0]);
}
