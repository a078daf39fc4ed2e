//! Work on thousands of sales at once leaves room for the one that has buyers.

use harness::{Answer, Instance, eventually};
use reqwest::Method;

use crate::{DEFAULTS, NO_WRITER, WRITER, shop};

async fn import_scheduled_sales(api: &Instance, count: usize) {
    let rows: String =
        (0..count).map(|n| format!("later-{n},Sale,1.00,USD,1,2099-01-01T00:00Z\n")).collect();
    let request = api.as_admin(Method::POST, "/admin/sale-imports");
    Answer::to(request.body(format!("slug,title,price,currency,stock,opens_at\n{rows}")))
        .await
        .is(200);
}

#[tokio::test]
async fn a_live_sales_order_does_not_wait_for_thousands_of_closings() {
    let (stack, api) = shop(5, DEFAULTS, &[]).await;
    import_scheduled_sales(&api, 3000).await;
    stack.execute("UPDATE seckill.sales SET closed = true WHERE slug <> 's'").await;
    let undelivered = async || {
        stack.number("SELECT count(*) FROM seckill.sales WHERE delivered < last_change").await
    };
    harness::pause(400).await;
    api.buy("s", "a").await.is(202);
    stack.written("s", 1).await;
    assert!(undelivered().await > 2000);
}

#[tokio::test]
async fn two_writers_rebuild_each_ledger_once_and_the_open_sale_first() {
    let (stack, api) = shop(5, DEFAULTS, &[NO_WRITER]).await;
    import_scheduled_sales(&api, 600).await;
    stack.ask_redis(&["FLUSHALL"]).await;
    let writers = <[_; 2]>::from(tokio::join!(stack.serve(&[WRITER]), stack.serve(&[WRITER])));
    let rebuilds = async || {
        writers[0].metric("rebuilds_total").await + writers[1].metric("rebuilds_total").await
    };
    eventually("every rebuild", async || rebuilds().await >= 601.0).await;
    assert_eq!(
        stack.number("SELECT count(*) FROM seckill.stream_cursors WHERE epoch = 2").await,
        601
    );
    let first_rebuilt = |writer: &Instance| {
        writer.daemon.log().lines().find(|line| line.contains("was rebuilt")).map(String::from)
    };
    assert!(writers.iter().filter_map(first_rebuilt).any(|line| line.contains(r#""sale":"s""#)));
}

#[tokio::test]
async fn a_step_of_expiry_reads_only_the_orders_that_it_expires() {
    let (stack, _api) = shop(20_000, DEFAULTS, &[NO_WRITER]).await;
    let (stores, sale) = (stack.stores().await, stack.sale_id("s").await);
    stack.execute("ALTER TABLE seckill.orders SET (autovacuum_enabled = off)").await;
    stack.fill("s", 0..20_000, 500).await;
    order_writer::write(&stores, sale).await.unwrap();
    stack.execute("UPDATE seckill.orders SET pay_by = now() - interval '1 second'").await;
    assert_eq!(stores.expire(sale).await.unwrap(), 1000);

    // A backend reports its counts at the latest when it ends.
    let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'seckill harness'";
    stack.execute(end).await;
    let read =
        "SELECT idx_tup_read FROM pg_stat_user_indexes WHERE indexrelname = 'orders_expiring'";
    eventually("the counts", async || stack.number(read).await > 0).await;
    assert!(stack.number(read).await < 2000);
}
