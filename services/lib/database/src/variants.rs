use domain::{NewVariant, RecordedOrder, SaleId, Status, VariantPosition};
use foldhash::HashMap;
use sqlx::{query, query_as};

use crate::{Result, Transaction};

/// What a transaction adds to the counters of some variants.
#[derive(Default)]
pub struct UnitChanges(pub(crate) HashMap<(SaleId, VariantPosition), Units>);

#[derive(Default)]
pub(crate) struct Units {
    pub sale: SaleId,
    pub variant: VariantPosition,
    pub stock: i64,
    pub unpaid: i64,
    pub paid: i64,
    pub waiting: i64,
    pub expired_orders: i64,
}

impl UnitChanges {
    pub fn count_new(&mut self, sale: SaleId, order: &RecordedOrder) {
        self.count(sale, order, 1);
    }

    pub fn count_transition(
        &mut self,
        sale: SaleId,
        before: &RecordedOrder,
        after: &RecordedOrder,
    ) {
        self.count(sale, before, -1);
        self.count(sale, after, 1);
    }

    fn count(&mut self, sale: SaleId, order: &RecordedOrder, sign: i64) {
        let (counters, units) =
            (self.of(sale, order.variant), sign * i64::from(order.units_kept()));
        match order.status {
            Status::Unpaid => counters.unpaid += units,
            Status::Paid => counters.paid += units,
            Status::Waiting => counters.waiting += units,
            Status::Expired => counters.expired_orders += sign,
            _ => {}
        }
    }

    pub fn add_stock(&mut self, sale: SaleId, variant: VariantPosition, units: i64) {
        self.of(sale, variant).stock += units;
    }

    fn of(&mut self, sale: SaleId, variant: VariantPosition) -> &mut Units {
        self.0.entry((sale, variant)).or_insert(Units { sale, variant, ..Units::default() })
    }
}

#[derive(PartialEq, sqlx::FromRow)]
pub struct Restock {
    pub variant: VariantPosition,
    /// Negative for a withdrawal.
    pub units: i64,
}

impl Transaction {
    pub async fn count_units(&mut self, changes: &UnitChanges) -> Result<()> {
        self.advance(&[], changes).await
    }

    /// Sets the counters to what the rows hold, in case someone has edited those.
    pub async fn recount_units(&mut self, sale: SaleId) -> Result<()> {
        let sql = "
            WITH counted AS MATERIALIZED (
                SELECT variant, status, sum(quantity - refunded_quantity) AS units, count(*) AS orders
                FROM seckill.orders WHERE sale = $1 GROUP BY 1, 2)
            UPDATE seckill.variants SET (unpaid, paid, waiting, expired_orders) = (
                SELECT coalesce(sum(units) FILTER (WHERE status = 'unpaid'), 0),
                       coalesce(sum(units) FILTER (WHERE status = 'paid'), 0),
                       coalesce(sum(units) FILTER (WHERE status = 'waiting'), 0),
                       coalesce(sum(orders) FILTER (WHERE status = 'expired'), 0)
                FROM counted WHERE variant = position)
            WHERE sale = $1";
        self.execute(query(sql).bind(sale)).await.map(drop)
    }

    /// The restock that used this key.
    pub async fn earlier_restock(&mut self, sale: SaleId, key: &str) -> Result<Option<Restock>> {
        let sql = "SELECT variant, units FROM seckill.restocks WHERE sale = $1 AND key = $2";
        self.optional(query_as(sql).bind(sale).bind(key)).await
    }

    pub async fn restock(&mut self, sale: SaleId, key: &str, restock: &Restock) -> Result<()> {
        let sql =
            "INSERT INTO seckill.restocks (sale, key, variant, units) VALUES ($1, $2, $3, $4)";
        self.execute(query(sql).bind(sale).bind(key).bind(restock.variant).bind(restock.units))
            .await?;
        let mut changes = UnitChanges::default();
        changes.add_stock(sale, restock.variant, restock.units);
        self.count_units(&changes).await?;
        self.add_change(sale, &[]).await
    }

    pub async fn add_variant(&mut self, sale: SaleId, variant: &NewVariant) -> Result<()> {
        let sql = "
            INSERT INTO seckill.variants (sale, position, id, label, stock, initial_stock)
            SELECT $1, count(*), $2, $3, $4, $4 FROM seckill.variants WHERE sale = $1";
        let insert = query(sql).bind(sale).bind(&variant.id).bind(variant.label());
        self.execute(insert.bind(variant.stock)).await?;
        // One with no stock changes no other column, and the page must still show it.
        let sql = "
            UPDATE seckill.sales SET stock = stock + $2, last_change = last_change + 1, version = version + 1
            WHERE id = $1";
        self.execute(query(sql).bind(sale).bind(variant.stock)).await.map(drop)
    }
}
