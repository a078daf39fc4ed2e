use std::ops::RangeInclusive;

use domain::{Order, OrderId, Placed, Result, SaleId, Status};
use sqlx::query_as;
use uuid::Uuid;

use crate::Connection;

/// An order, with what a ledger needs to know of it.
#[derive(sqlx::FromRow)]
pub struct StoredOrder {
    #[sqlx(flatten)]
    pub order: Placed,
    pub status: Status,
}

impl StoredOrder {
    pub fn units(&self) -> i64 {
        if self.status.holds_units() { self.order.quantity.into() } else { 0 }
    }
}

/// One order's ID, or the IDs that one buyer's orders can have.
pub type OrderRange = (SaleId, RangeInclusive<OrderId>);

#[derive(sqlx::FromRow)]
struct InRange {
    place: i64,
    #[sqlx(flatten)]
    order: Order,
}

impl Connection {
    /// The orders in each range. `OFFSET 0` keeps every range on the primary key.
    pub async fn orders_in(&mut self, ranges: &[OrderRange]) -> Result<Vec<Vec<Order>>> {
        let sql = "
            SELECT place, found.*
            FROM unnest($1::bigint[], $2::uuid[], $3::uuid[]) WITH ORDINALITY AS range (sale, first, last, place),
            LATERAL (SELECT * FROM seckill.order_details
                     WHERE sale_id = range.sale AND id BETWEEN first AND last OFFSET 0) found";
        let (sales, (firsts, lasts)): (Vec<_>, (Vec<_>, Vec<_>)) =
            ranges.iter().map(|(sale, ids)| (*sale, (*ids.start(), *ids.end()))).unzip();
        let mut orders = vec![Vec::new(); ranges.len()];
        for InRange { place, order } in
            self.all(query_as(sql).bind(sales).bind(firsts).bind(lasts)).await?
        {
            orders[place as usize - 1].push(order);
        }
        Ok(orders)
    }

    pub async fn orders_after(
        &mut self,
        sale: SaleId,
        after: Uuid,
        limit: i64,
    ) -> Result<Vec<Order>> {
        let sql = "
            SELECT * FROM seckill.order_details WHERE sale_id = $1 AND id > $2 ORDER BY id LIMIT $3";
        self.all(query_as(sql).bind(sale).bind(after).bind(limit)).await
    }

    /// In the order of their IDs, which keeps each buyer's orders together.
    pub async fn holdings_after(
        &mut self,
        sale: SaleId,
        after: Uuid,
        limit: i64,
    ) -> Result<Vec<StoredOrder>> {
        let sql = "
            SELECT id, buyer, quantity, placed_at, status FROM seckill.orders
            WHERE sale = $1 AND id > $2 ORDER BY id LIMIT $3";
        self.all(query_as(sql).bind(sale).bind(after).bind(limit)).await
    }

    /// What Postgres has of these orders, and of their buyers' other ones.
    pub async fn holdings_near(
        &mut self,
        sale: SaleId,
        orders: &[Placed],
    ) -> Result<Vec<StoredOrder>> {
        let sql = "
            SELECT DISTINCT ON (id) near.* FROM unnest($2::uuid[], $3::uuid[]) AS range (first, last),
            LATERAL (SELECT id, buyer, quantity, placed_at, status FROM seckill.orders
                     WHERE sale = $1 AND id BETWEEN first AND last OFFSET 0) near";
        let ranges = |order: &Placed| {
            let own = OrderId::range_of(sale, &order.buyer);
            let stray = (!own.contains(&order.id)).then_some((order.id.0, order.id.0));
            [(own.start().0, own.end().0)].into_iter().chain(stray)
        };
        let (firsts, lasts): (Vec<_>, Vec<_>) = orders.iter().flat_map(ranges).unzip();
        self.all(query_as(sql).bind(sale).bind(firsts).bind(lasts)).await
    }
}
