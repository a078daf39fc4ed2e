use domain::Result;
use operations::Stores;

/// So many, and a step ends. The next begins with the orders that have been due the longest.
const ORDERS_PER_STEP: u64 = 5_000;

/// Expires some overdue orders, and returns how many. A sale that is stopped, or whose shard is
/// down, holds up no other.
pub async fn expire(stores: &Stores) -> Result<u64> {
    let (mut tried, mut expired, mut failure) = (Vec::new(), 0, None);
    while expired < ORDERS_PER_STEP {
        let sales = stores.database.connection().await?.sales_with_overdue_orders(&tried).await?;
        if sales.is_empty() {
            break;
        }
        for sale in sales {
            match stores.expire(sale).await {
                Ok(orders) => expired += orders as u64,
                Err(error) => failure = Some(error),
            }
            tried.push(sale);
        }
    }
    metrics::counter!("seckill_orders_expired_total").increment(expired);
    failure.filter(|_| expired == 0).map_or(Ok(expired), Err)
}
