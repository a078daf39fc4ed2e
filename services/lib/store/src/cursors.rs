use domain::{DateTime, Placed, Result, SaleId, Status, Terms};
use sqlx::{query, query_as};

use crate::Db;

/// The last stream entry that Postgres has.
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
}

/// Where a ledger at rest should stand, in its stream and in the outbox.
#[derive(sqlx::FromRow)]
pub struct Marks {
    #[sqlx(flatten)]
    pub cursor: Cursor,
    pub delivered: i64,
    pub last_change: i64,
}

/// A sale's terms and counters at one instant.
#[derive(Debug, sqlx::FromRow)]
pub struct Standing {
    #[sqlx(flatten)]
    pub terms: Terms,
    pub slug: String,
    pub unpaid: i64,
    pub paid: i64,
    /// The last change that the ledger is known to have had.
    pub delivered: i64,
    pub archived: bool,
    /// The deadline of an order written now.
    pub pay_by: DateTime,
}

/// Postgres counts microseconds from the year 2000.
const POSTGRES_EPOCH_MICROS: i64 = 946_684_800_000_000;

impl Db {
    pub async fn cursor(&mut self, sale: SaleId) -> Result<Cursor> {
        self.of_sale(query_as("SELECT * FROM seckill.cursors WHERE sale = $1").bind(sale)).await
    }

    /// `None` while another writer has it.
    pub async fn try_lock_cursor(&mut self, sale: SaleId) -> Result<Option<Cursor>> {
        let sql = "SELECT * FROM seckill.cursors WHERE sale = $1 FOR UPDATE SKIP LOCKED";
        match self.optional(query_as(sql).bind(sale)).await? {
            None => self.cursor(sale).await.map(|_| None),
            locked => Ok(locked),
        }
    }

    /// The cursors of sales that have a ledger, a page at a time.
    pub async fn marks_after(&mut self, sale: SaleId, limit: i64) -> Result<Vec<Marks>> {
        let sql = "
            SELECT c.*, delivered, last_change FROM seckill.cursors c JOIN seckill.sales s ON s.id = c.sale
            WHERE c.sale > $1 AND s.id > $1 AND NOT archived ORDER BY c.sale LIMIT $2";
        self.all(query_as(sql).bind(sale).bind(limit)).await
    }

    pub async fn standing(&mut self, sale: SaleId) -> Result<Standing> {
        let sql = "
            SELECT *, paid >= stock AS all_paid,
                clock_timestamp() + make_interval(secs => pay_within_seconds) AS pay_by
            FROM seckill.sales WHERE id = $1";
        self.of_sale(query_as(sql).bind(sale)).await
    }

    /// Saves the cursor, and counts the units of the orders that it passed. `never_oversold`
    /// checks the stock once more here.
    pub async fn advance(&mut self, cursor: &Cursor, units: i64) -> Result<()> {
        let sql = "
            WITH counted AS (UPDATE seckill.sales SET unpaid = unpaid + $2 WHERE id = $1)
            UPDATE seckill.cursors
            SET epoch = $3, entry = $4, link = $5, written = $6, stopped = $7, recovering = $8,
                units = $9
            WHERE sale = $1";
        let update = query(sql).bind(cursor.sale).bind(units).bind(cursor.epoch);
        let update = update.bind(&cursor.entry).bind(cursor.link).bind(cursor.written);
        self.execute(update.bind(&cursor.stopped).bind(cursor.recovering).bind(cursor.units))
            .await
            .map(drop)
    }

    /// Writes unpaid orders with a binary `COPY`, the cheapest way into Postgres.
    pub async fn copy_orders(
        &mut self,
        sale: SaleId,
        orders: &[Placed],
        pay_by: DateTime,
    ) -> Result<()> {
        let micros =
            |time: DateTime| (time.timestamp_micros() - POSTGRES_EPOCH_MICROS).to_be_bytes();
        let mut data = Vec::with_capacity(orders.len() * 100);
        data.extend_from_slice(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0");
        for order in orders {
            let fields: [&[u8]; _] = [
                &sale.0.to_be_bytes(),
                order.id.0.as_bytes(),
                &micros(order.placed_at),
                &micros(pay_by),
                &order.quantity.to_be_bytes(),
                order.buyer.as_str().as_bytes(),
            ];
            data.extend_from_slice(&(fields.len() as i16).to_be_bytes());
            for field in fields {
                data.extend_from_slice(&(field.len() as i32).to_be_bytes());
                data.extend_from_slice(field);
            }
        }
        data.extend_from_slice(&(-1_i16).to_be_bytes());

        let sql =
            "COPY seckill.orders (sale, id, placed_at, pay_by, quantity, buyer) FROM STDIN BINARY";
        self.allow_for(orders.len());
        let (guard, link) = self.parts();
        let copied = async {
            let mut copy = link.copy_in_raw(sql).await?;
            copy.send(data).await?;
            copy.finish().await
        };
        guard.run(copied).await.map(drop)
    }

    /// For an order that holds no units, so that its retries still find it.
    pub async fn insert_void(
        &mut self,
        sale: SaleId,
        order: &Placed,
        status: Status,
    ) -> Result<()> {
        let sql = "
            INSERT INTO seckill.orders (sale, id, placed_at, quantity, buyer, status)
            VALUES ($1, $2, $3, $4, $5, $6)";
        let insert = query(sql).bind(sale).bind(order.id).bind(order.placed_at);
        self.execute(insert.bind(order.quantity).bind(&order.buyer).bind(status)).await.map(drop)
    }

    /// Returns false for an entry that was set aside before.
    pub async fn set_aside(&mut self, sale: SaleId, entry: &str, content: &str) -> Result<bool> {
        let sql = "INSERT INTO seckill.set_aside VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        Ok(self.execute(query(sql).bind(sale).bind(entry).bind(content)).await? > 0)
    }

    /// Asks the writers for a rebuild. A sale that they had stopped comes back paused.
    pub async fn ask_for_recovery(&mut self, sale: SaleId) -> Result<()> {
        let sql = "
            WITH was AS (SELECT stopped FROM seckill.cursors WHERE sale = $1 FOR UPDATE),
            asked AS (UPDATE seckill.cursors SET stopped = NULL, recovering = true FROM was WHERE sale = $1)
            UPDATE seckill.sales SET paused = paused OR was.stopped IS NOT NULL, last_change = last_change + 1
            FROM was WHERE id = $1";
        self.execute(query(sql).bind(sale)).await.map(drop)
    }
}
