//! Postgres's binary `COPY`, the cheapest way to add many rows.

use domain::DateTime;

use crate::{Result, Transaction};

/// Postgres counts microseconds from the year 2000.
const POSTGRES_EPOCH_MICROS: i64 = 946_684_800_000_000;

/// Bounds the memory that one statement takes.
pub const ROWS_PER_STATEMENT: usize = 50_000;

pub fn time(time: DateTime) -> [u8; 8] {
    (time.timestamp_micros() - POSTGRES_EPOCH_MICROS).to_be_bytes()
}

pub struct Rows {
    count: usize,
    data: Vec<u8>,
}

impl Rows {
    pub fn with_capacity(rows: usize) -> Self {
        let mut data = Vec::with_capacity(rows * 100);
        data.extend_from_slice(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0");
        Self { count: 0, data }
    }

    pub fn add(&mut self, fields: &[&[u8]]) {
        self.count += 1;
        self.data.extend_from_slice(&(fields.len() as i16).to_be_bytes());
        for field in fields {
            self.data.extend_from_slice(&(field.len() as i32).to_be_bytes());
            self.data.extend_from_slice(field);
        }
    }
}

impl Transaction {
    pub(crate) async fn copy(
        &mut self,
        statement: &str,
        Rows { count, mut data }: Rows,
    ) -> Result<()> {
        data.extend_from_slice(&(-1_i16).to_be_bytes());
        self.extend_timeout_for(count);
        let (guard, connection) = self.parts();
        let copied = async {
            let mut copy = connection.copy_in_raw(statement).await?;
            copy.send(data).await?;
            copy.finish().await
        };
        guard.run(copied).await.map(drop)
    }
}
