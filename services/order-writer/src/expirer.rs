use domain::Result;
use operations::Stores;

/// Expires some overdue orders, and returns how many. Their units reach the ledger through the
/// outbox, so a Redis that is down delays no expiry.
pub async fn expire(stores: &Stores) -> Result<u64> {
    let (mut db, mut expired) = (stores.database.connection().await?, 0);
    for sale in db.sales_with_overdue_orders().await? {
        expired += db.expire(sale).await?;
    }
    metrics::counter!("seckill_orders_expired_total").increment(expired);
    Ok(expired)
}
