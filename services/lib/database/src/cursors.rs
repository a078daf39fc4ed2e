use domain::SaleId;
use sqlx::{query, query_as};

use crate::connection::array;
use crate::{Connection, Result, Transaction, UnitChanges};

/// The last stream entry that Postgres has. Its row lock makes one writer at a time.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Cursor {
    pub sale: SaleId,
    pub epoch: i64,
    pub entry: String,
    pub link: i64,
    /// Orders written in this epoch, and their units.
    pub written: i64,
    pub units: i64,
    /// Why the sale waits for its operator.
    pub stopped: Option<String>,
    /// The operator asked for a rebuild that takes in all that the ledger remembers.
    pub recovering: bool,
    /// In that rebuild, orders that don't fit are rejected instead of keeping the sale stopped.
    pub reject_conflicts: bool,
}

impl Connection {
    /// Begins a transaction with these cursors locked, leaving out those that another writer has or
    /// is rebuilding. Buyers may be waiting, so it takes one round trip, which needs the IDs in the
    /// text. With several sales it gives up on a row that stays locked, since all would wait.
    pub async fn try_lock_cursors(self, sales: &[SaleId]) -> Result<(Transaction, Vec<Cursor>)> {
        let sql = "
            SELECT * FROM seckill.stream_cursors
            WHERE sale = ANY ($1) AND (rebuilding_until > now()) IS NOT TRUE FOR UPDATE SKIP LOCKED";
        let ids = format!("'{{{}}}'", array(sales, SaleId::to_string).join(","));
        let setting = if sales.len() > 1 { "SET LOCAL lock_timeout = '100ms';" } else { "" };
        self.begin_with(format!("BEGIN; {setting} {}", sql.replace("$1", &ids))).await
    }

    pub async fn try_lock_cursor(self, sale: SaleId) -> Result<Option<(Transaction, Cursor)>> {
        let (transaction, mut cursors) = self.try_lock_cursors(&[sale]).await?;
        Ok(cursors.pop().map(|cursor| (transaction, cursor)))
    }
}

impl Transaction {
    /// Waits for the step that is under way. A busy sale's cursor is hardly ever free otherwise.
    pub async fn lock_cursor(mut self, sale: SaleId) -> Result<(Self, Cursor)> {
        let sql = "SELECT * FROM seckill.stream_cursors WHERE sale = $1 FOR UPDATE";
        let cursor = self.of_sale(query_as(sql).bind(sale)).await?;
        Ok((self, cursor))
    }

    /// Saves the cursors, and counts the units of the orders that they passed. The constraint
    /// `never_oversold` checks the stock here. Each sale is locked before its variants are, so two
    /// transactions can't deadlock on them.
    pub async fn advance(&mut self, cursors: &[&Cursor], units: &UnitChanges) -> Result<()> {
        let sql = "
            WITH advanced AS (
                UPDATE seckill.stream_cursors SET (entry, link, written, units) = (
                    SELECT ($2::text[])[n], ($3::bigint[])[n], ($4::bigint[])[n], ($5::bigint[])[n]
                    FROM array_position($1::bigint[], sale) AS n)
                WHERE sale = ANY ($1)),
            locked AS (SELECT id FROM seckill.sales WHERE id = ANY ($6) FOR NO KEY UPDATE)
            UPDATE seckill.variants v
            SET stock = v.stock + more.stock, unpaid = v.unpaid + more.unpaid, paid = v.paid + more.paid,
                waiting = v.waiting + more.waiting, expired_orders = v.expired_orders + more.expired_orders
            FROM unnest($6::bigint[], $7::smallint[], $8::bigint[], $9::bigint[], $10::bigint[], $11::bigint[], $12::bigint[])
                AS more (sale, position, stock, unpaid, paid, waiting, expired_orders)
            WHERE v.sale = ANY (ARRAY[more.sale]) AND v.position = more.position
                AND (SELECT count(*) FROM locked) > 0";
        let units: Vec<_> = units.0.values().collect();
        let update = query(sql)
            .bind(array(cursors, |cursor| cursor.sale))
            .bind(array(cursors, |cursor| &*cursor.entry))
            .bind(array(cursors, |cursor| cursor.link))
            .bind(array(cursors, |cursor| cursor.written))
            .bind(array(cursors, |cursor| cursor.units))
            .bind(array(&units, |more| more.sale))
            .bind(array(&units, |more| more.variant))
            .bind(array(&units, |more| more.stock))
            .bind(array(&units, |more| more.unpaid))
            .bind(array(&units, |more| more.paid))
            .bind(array(&units, |more| more.waiting))
            .bind(array(&units, |more| more.expired_orders));
        self.execute(update).await.map(drop)
    }

    /// Points the cursor at the empty stream of a ledger that is yet to be loaded. For a moment
    /// after the commit, only `claim_rebuild` can lock it.
    pub async fn begin_epoch(&mut self, sale: SaleId, epoch: i64, link: i64) -> Result<()> {
        let sql = "
            UPDATE seckill.stream_cursors
            SET epoch = $2, entry = '0-0', link = $3, written = 0, units = 0, stopped = NULL,
                recovering = false, rebuilding_until = clock_timestamp() + interval '2 seconds'
            WHERE sale = $1";
        self.execute(query(sql).bind(sale).bind(epoch).bind(link)).await.map(drop)
    }

    /// Locks the cursor again, unless another rebuild has taken over.
    pub async fn claim_rebuild(&mut self, sale: SaleId, epoch: i64) -> Result<bool> {
        let sql = "
            UPDATE seckill.stream_cursors SET rebuilding_until = NULL WHERE sale = $1 AND epoch = $2";
        Ok(self.execute(query(sql).bind(sale).bind(epoch)).await? > 0)
    }
}
