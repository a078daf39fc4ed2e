//! Requests and sales that share a statement still get their own outcomes. What one task submits
//! without waiting lands in one batch.

use domain::{Buyer, CatalogEntry, Code, Order, SaleId, Status, Transition};
use futures_util::future::join_all;
use harness::{Instance, Stack, crowd};
use ledger::MAX_BATCH;
use operations::{Orders, Stores};
use order_writer::Progress::{self, Behind, Idle, Locked};
use order_writer::{write, write_together};

use crate::{DEFAULTS, NO_WRITER, in_seconds, shop};

async fn step_together(stores: &Stores, sales: &[SaleId]) -> Vec<Progress> {
    write_together(stores, sales).await.iter().map(|step| step.progress).collect()
}

/// Written orders of 1, 2, 3 and 4 units, of a stock of 10.
async fn four_orders() -> (Stack, Instance, Orders, CatalogEntry, Vec<Order>) {
    let (stack, api) = shop(10, serde_json::json!({ "per_buyer_limit": 4 }), &[]).await;
    let orders = Orders::new(&stack.stores().await);
    let sale = stack.catalog_entry("s").await;
    let mut written = Vec::new();
    for units in 1..=4 {
        let placed = api.order("s", &format!("b{units}"), units, "k").await.is(202).json;
        let id = serde_json::from_value::<Order>(placed).unwrap().id;
        written.push(orders.written(&sale, id).await.unwrap());
    }
    (stack, api, orders, sale, written)
}

#[tokio::test]
async fn each_transition_of_a_batch_has_its_own_outcome() {
    let (stack, api, orders, sale, written) = four_orders().await;
    let take = async |steps: &[(usize, Transition)]| {
        let steps = steps.iter().map(|(n, step)| orders.apply(&sale, &written[*n], step.clone()));
        let status = |answer: domain::Result<Order>| {
            answer.map(|order| order.status).map_err(|error| error.code)
        };
        join_all(steps).await.into_iter().map(status).collect::<Vec<_>>()
    };
    let pay = |reference: &str| Transition::Pay { reference: reference.into() };
    let refund = |restock| Transition::Refund { reference: "r".into(), quantity: None, restock };
    let (paid, refused) = (Ok(Status::Paid), Err(Code::WrongStatus));

    let leap_second = in_seconds(200_000).format("%FT23:59:60.5Z").to_string().parse().unwrap();
    let deadlines = [leap_second, in_seconds(400_000), in_seconds(300_000)];
    take(&deadlines.map(|pay_by| (3, Transition::Extend { pay_by: Some(pay_by) }))).await;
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
    assert_eq!(
        take(&[2, 0, 2].map(|n| (n, Transition::Cancel))).await,
        [cancelled, refused, cancelled]
    );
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
    let ledger = stack.stores().await.ledger(stack.sale_id("s").await);
    for (first, size, entries_read) in [(0, 10, 5), (50, MAX_BATCH, 2)] {
        stack.fill("s", first..first + 5 * size, size).await;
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
    let other_writer = stack.lock_cursor("locked").await;
    let with_a_stranger = [&sales[..], &[SaleId(7)]].concat();
    assert_eq!(step_together(&stores, &with_a_stranger).await, [Idle, Behind, Locked, Idle, Idle]);
    assert_eq!(rows().await, [1, 0, 0, 4]);
    other_writer.rollback().await.unwrap();

    let mut operator = stores.database.begin().await.unwrap();
    operator.lock_totals(sales[2], None).await.unwrap();
    assert_eq!(step_together(&stores, &sales[2..]).await, [Behind; 2]);
    operator.rollback().await.unwrap();

    // One sale's ledger disagrees with Postgres, and only that sale is left behind.
    api.buy("s", "late").await.is(202);
    stack.execute("UPDATE seckill.variants SET stock = 2 WHERE sale = (SELECT id FROM seckill.sales WHERE slug = 'locked')").await;
    assert_eq!(step_together(&stores, &sales).await, [Idle, Behind, Behind, Idle]);
    for sale in sales {
        while write(&stores, sale).await.unwrap().progress != Idle {}
    }
    assert_eq!(rows().await, [2, 2, 3, 4]);
    assert_eq!(api.books("locked").await, [0, 0, 2, 0]);
    assert_eq!(api.books("t").await, [5, 0, 4, 0]);
}
