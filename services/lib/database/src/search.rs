//! Finding orders across sales. A new order is only in the primary key and the index of deadlines,
//! so each kind of search has its own way through what there is.

use domain::{Buyer, DateTime, Order, OrderId, SaleId, Status, VariantPosition};
use serde::{Deserialize, Serialize};
use sqlx::query_as;
use uuid::Uuid;

use crate::{Connection, Result};

/// In the order in which a search by variant lists them.
const STORED_STATUSES: [Status; 8] = {
    use Status::*;
    [Unpaid, Paid, Refunded, Cancelled, Expired, Rejected, Waiting, Lost]
};

/// An order must match all that is given.
#[derive(Default)]
pub struct OrderFilter {
    pub sale: Option<SaleId>,
    pub buyer: Option<Buyer>,
    pub id: Option<OrderId>,
    /// Of its payment, or of its latest refund.
    pub reference: Option<String>,
    pub status: Option<Status>,
    pub variant: Option<String>,
}

/// The order that a page ended with.
#[derive(Clone, Copy, Serialize, Deserialize, sqlx::FromRow)]
pub struct SearchPosition {
    status: Status,
    sale_id: SaleId,
    variant_position: VariantPosition,
    pay_by: Option<DateTime>,
    id: OrderId,
}

impl SearchPosition {
    pub const START: Self = Self::before(STORED_STATUSES[0]);

    const fn before(status: Status) -> Self {
        Self {
            status,
            sale_id: SaleId(i64::MIN),
            variant_position: 0,
            pay_by: None,
            id: OrderId(Uuid::nil()),
        }
    }
}

#[derive(sqlx::FromRow)]
struct Found {
    #[sqlx(flatten)]
    position: SearchPosition,
    #[sqlx(flatten)]
    order: Order,
}

impl OrderFilter {
    fn sales(&self) -> (SaleId, SaleId) {
        (self.sale.unwrap_or(SaleId(i64::MIN)), self.sale.unwrap_or(SaleId(i64::MAX)))
    }
}

impl Connection {
    pub async fn find_orders(
        &mut self,
        filter: &OrderFilter,
        after: SearchPosition,
        limit: i64,
    ) -> Result<Vec<(SearchPosition, Order)>> {
        let mut found = Vec::new();
        if filter.buyer.is_some() || filter.id.is_some() || filter.reference.is_some() {
            found = self.find_by_name(filter, after, limit).await?;
        } else if filter.status.is_none() && filter.variant.is_none() {
            let sql = "
                SELECT * FROM seckill.order_details WHERE (sale_id, id) > ($1, $2) AND sale_id <= $3
                ORDER BY sale_id, id LIMIT $4";
            let (first, last) = filter.sales();
            found = self
                .all(
                    query_as(sql)
                        .bind(first.0.max(after.sale_id.0))
                        .bind(after.id)
                        .bind(last)
                        .bind(limit),
                )
                .await?;
        } else {
            let statuses = STORED_STATUSES.into_iter().skip_while(|status| *status != after.status);
            for status in
                statuses.filter(|status| filter.status.is_none_or(|wanted| wanted == *status))
            {
                let after =
                    if status == after.status { after } else { SearchPosition::before(status) };
                found.extend(self.find_by_status(filter, after, limit - found.len() as i64).await?);
            }
        }
        Ok(found
            .into_iter()
            .map(|Found { position, order }| (position, order.with_derived_fields()))
            .collect())
    }

    /// A reference has an index. An ID takes one look into each sale, and so does a buyer, whose
    /// IDs all begin with a hash of their name.
    async fn find_by_name(
        &mut self,
        filter: &OrderFilter,
        after: SearchPosition,
        limit: i64,
    ) -> Result<Vec<Found>> {
        let sql = "
            SELECT found.* FROM (
                SELECT sale, id FROM seckill.orders WHERE payment_reference = $5 AND sale + 0 BETWEEN $1 AND $2
                UNION SELECT sale, id FROM seckill.orders WHERE refund_reference = $5 AND sale + 0 BETWEEN $1 AND $2
                UNION SELECT sale, id FROM (
                    SELECT sale AS selling, coalesce(uuid_send($4), sha256(int8send(sale) || convert_to($3, 'UTF8'))) AS prefix
                    FROM seckill.stream_cursors
                    WHERE $5 IS NULL AND sale BETWEEN $1 AND $2 OFFSET 0) sales,
                LATERAL (SELECT sale, id FROM seckill.orders WHERE sale = selling
                         AND id BETWEEN seckill.padded_id(prefix, '0') AND seckill.padded_id(prefix, 'f') OFFSET 0) ranges
            ) named, LATERAL (SELECT * FROM seckill.order_details WHERE sale_id = named.sale AND id = named.id OFFSET 0) found
            WHERE (found.buyer = $3) IS NOT FALSE AND (found.id = $4) IS NOT FALSE AND (status::text = $6) IS NOT FALSE
                AND ($7::text IS NULL OR variant = $7) AND (sale_id, found.id) > ($8, $9)
            ORDER BY sale_id, found.id LIMIT $10";
        let (OrderFilter { buyer, id, reference, status, variant, .. }, (first, last)) =
            (filter, filter.sales());
        let search = query_as(sql).bind(first).bind(last).bind(buyer).bind(id).bind(reference);
        let search = search.bind(status.map(<&str>::from)).bind(variant);
        self.all(search.bind(after.sale_id).bind(after.id).bind(limit)).await
    }

    /// Goes through the variants in turn. Unpaid orders come from the index of deadlines, waiting
    /// ones from the primary key, and the rest from the index of settled orders.
    async fn find_by_status(
        &mut self,
        filter: &OrderFilter,
        after: SearchPosition,
        limit: i64,
    ) -> Result<Vec<Found>> {
        let sql = "
            SELECT found.* FROM (
                SELECT v.sale, position, matching.* FROM (
                    SELECT sale, position, unpaid, waiting,
                        CASE WHEN (sale, position) = ($5, $6) THEN $7::timestamptz END AS after_pay_by,
                        CASE WHEN (sale, position) = ($5, $6) THEN $8 ELSE seckill.padded_id('', '0') END AS after_id
                    FROM seckill.variants
                    WHERE sale BETWEEN $1 AND $2 AND (sale, position) >= ($5, $6) AND ($3::text IS NULL OR id = $3)
                    ORDER BY sale, position OFFSET 0) v,
                LATERAL (
                    (SELECT pay_by, id FROM seckill.orders
                     WHERE $4 = 'unpaid' AND unpaid > 0 AND status = 'unpaid' AND sale = v.sale AND variant = position
                         AND pay_by >= coalesce(after_pay_by, '-infinity') AND (pay_by, id) > (coalesce(after_pay_by, '-infinity'), after_id)
                     ORDER BY pay_by, id LIMIT $9)
                    UNION ALL
                    (SELECT NULL, id FROM seckill.orders
                     WHERE $4 = 'waiting' AND waiting > 0 AND status = 'waiting' AND sale = v.sale AND variant = position AND id > after_id
                     ORDER BY id LIMIT $9)
                    UNION ALL
                    (SELECT NULL, id FROM seckill.orders
                     WHERE $4 NOT IN ('unpaid', 'waiting') AND status NOT IN ('unpaid', 'waiting')
                         AND sale = v.sale AND variant = position AND status = $4::seckill.status AND id > after_id
                     ORDER BY id LIMIT $9)) matching
                LIMIT $9) page,
            LATERAL (SELECT * FROM seckill.order_details WHERE sale_id = page.sale AND id = page.id OFFSET 0) found
            ORDER BY page.sale, position, page.pay_by, page.id";
        let (first, last) = filter.sales();
        let search = query_as(sql)
            .bind(first)
            .bind(last)
            .bind(&filter.variant)
            .bind(<&str>::from(after.status));
        let search = search
            .bind(after.sale_id)
            .bind(after.variant_position)
            .bind(after.pay_by)
            .bind(after.id);
        self.all(search.bind(limit)).await
    }
}
