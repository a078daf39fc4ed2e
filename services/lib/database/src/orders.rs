use std::ops::RangeInclusive;

use domain::{Buyer, BuyerHash, BuyerKey, Order, OrderId, RecordedOrder, SaleId};
use sqlx::{query, query_as};
use uuid::Uuid;

use crate::{Connection, Result};

/// What a ledger needs to know of a row.
#[derive(sqlx::FromRow)]
pub struct OrderRow {
    #[sqlx(flatten)]
    pub order: RecordedOrder,
    pub buyer: Buyer,
    /// Only for a buyer whose name was lost or erased.
    pub buyer_hash: Option<BuyerHash>,
}

impl OrderRow {
    pub fn buyer_hash(&self, key: BuyerKey) -> BuyerHash {
        self.buyer_hash.unwrap_or_else(|| key.hash(&self.buyer))
    }
}

/// One order's ID, or the IDs that one buyer's orders can have.
pub type OrderRange = (SaleId, RangeInclusive<OrderId>);

#[derive(sqlx::FromRow)]
struct InRange {
    range_number: i64,
    #[sqlx(flatten)]
    order: Order,
}

impl Connection {
    /// The orders in each range. `OFFSET 0` keeps every range on the primary key.
    pub async fn orders_in(&mut self, ranges: &[OrderRange]) -> Result<Vec<Vec<Order>>> {
        let sql = "
            SELECT range_number, found.*
            FROM unnest($1::bigint[], $2::uuid[], $3::uuid[]) WITH ORDINALITY AS range (sale, first, last, range_number),
            LATERAL (SELECT * FROM seckill.order_details
                     WHERE sale_id = range.sale AND id BETWEEN first AND last OFFSET 0) found";
        let (sales, (firsts, lasts)): (Vec<_>, (Vec<_>, Vec<_>)) =
            ranges.iter().map(|(sale, ids)| (*sale, (*ids.start(), *ids.end()))).unzip();
        let mut orders = vec![Vec::new(); ranges.len()];
        for InRange { range_number, order } in
            self.all(query_as(sql).bind(sales).bind(firsts).bind(lasts)).await?
        {
            orders[range_number as usize - 1].push(order.with_derived_fields());
        }
        Ok(orders)
    }

    /// Those of the orders that exist.
    pub async fn orders_by_id(
        &mut self,
        sale: SaleId,
        ids: impl Iterator<Item = OrderId>,
    ) -> Result<Vec<Order>> {
        let ranges: Vec<_> = ids.map(|id| (sale, id..=id)).collect();
        Ok(self.orders_in(&ranges).await?.into_iter().flatten().collect())
    }

    pub async fn orders_after(
        &mut self,
        sale: SaleId,
        after: Uuid,
        limit: i64,
    ) -> Result<Vec<Order>> {
        let sql = "
            SELECT * FROM seckill.order_details WHERE sale_id = $1 AND id > $2 ORDER BY id LIMIT $3";
        let orders = self.all(query_as(sql).bind(sale).bind(after).bind(limit)).await?;
        Ok(orders.into_iter().map(Order::with_derived_fields).collect())
    }

    /// In the order of their IDs, which keeps each buyer's orders together.
    pub async fn order_rows_after(
        &mut self,
        sale: SaleId,
        after: Uuid,
        limit: i64,
    ) -> Result<Vec<OrderRow>> {
        let sql = "
            SELECT id, buyer, buyer_hash, quantity, variant, placed_at, status, refunded_quantity FROM seckill.orders
            WHERE sale = $1 AND id > $2 ORDER BY id LIMIT $3";
        self.all(query_as(sql).bind(sale).bind(after).bind(limit)).await
    }

    pub async fn order_rows_in(
        &mut self,
        sale: SaleId,
        ranges: impl Iterator<Item = RangeInclusive<OrderId>>,
    ) -> Result<Vec<OrderRow>> {
        let rows = self.order_rows_of_sales(ranges.map(|ids| (sale, ids)).collect()).await?;
        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }

    /// The rows in some ranges, each once. In index order, each range finds its page still hot.
    pub async fn order_rows_of_sales(
        &mut self,
        mut ranges: Vec<OrderRange>,
    ) -> Result<Vec<(SaleId, OrderRow)>> {
        #[derive(sqlx::FromRow)]
        struct OfSale {
            sale: SaleId,
            #[sqlx(flatten)]
            row: OrderRow,
        }
        let sql = "
            SELECT found.* FROM (
                SELECT unnest($1::bigint[]) AS sale, unnest($2::uuid[]) AS first, unnest($3::uuid[]) AS last) range,
            LATERAL (SELECT sale, id, buyer, buyer_hash, quantity, variant, placed_at, status, refunded_quantity FROM seckill.orders
                     WHERE sale = range.sale AND id BETWEEN first AND last OFFSET 0) found";
        if ranges.is_empty() {
            return Ok(Vec::new());
        }
        ranges.sort_unstable_by_key(|(sale, ids)| (sale.0, *ids.start()));
        ranges.dedup();
        let (sales, (firsts, lasts)): (Vec<_>, (Vec<_>, Vec<_>)) =
            ranges.into_iter().map(|(sale, ids)| (sale, ids.into_inner())).unzip();
        let rows = self.all(query_as(sql).bind(sales).bind(firsts).bind(lasts)).await?;
        Ok(rows.into_iter().map(|OfSale { sale, row }| (sale, row)).collect())
    }

    /// Gives a buyer's orders back the name that a restore lost.
    pub async fn name_buyer(&mut self, sale: SaleId, buyer: &Buyer, hash: BuyerHash) -> Result<()> {
        let sql = "
            UPDATE seckill.orders SET buyer = $4, buyer_hash = NULL
            WHERE sale = (SELECT id FROM seckill.sales WHERE id = $1 FOR NO KEY UPDATE)
                AND id BETWEEN $2 AND $3 AND buyer_hash = $5 AND NOT buyer_erased";
        let (first, last) = OrderId::range_of(sale, buyer).into_inner();
        self.execute(query(sql).bind(sale).bind(first).bind(last).bind(buyer).bind(hash))
            .await
            .map(drop)
    }
}
