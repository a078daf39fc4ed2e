use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use domain::{DateTime, LineProgress, Result, Sale, SaleId, SaleState, VariantStock};
use ledger::Ledger;
use moka::sync::Cache;
use redis_client::Redis;
use serde::Serialize;
use utoipa::ToSchema;

use crate::cache::Flights;

/// However many ask, an instance reads a ledger ten times a second.
const FRESH_FOR: Duration = Duration::from_millis(100);
const SALES_HELD: u64 = 10_000;

#[derive(Serialize, ToSchema)]
#[schema(as = SaleStatus)]
pub struct Status {
    state: SaleState,
    available: i64,
    stock: i64,
    /// Empty for a sale without variants.
    variants: Vec<VariantStatus>,
    /// Units that entries and orders in line ask for.
    waiting: i64,
    /// Whether the sale's draw has been held.
    drawn: bool,
    /// How far each line has moved, by its variant's position from 0. One that never has is left out.
    lines: BTreeMap<i16, LineProgress>,
    /// The clock that opens the sale, for countdowns.
    now: DateTime,
    /// The sale's version. A page that is older should fetch its description again.
    version: i64,
}

#[derive(Serialize, ToSchema)]
struct VariantStatus {
    id: String,
    available: i64,
}

/// One status, ready to send.
#[derive(Clone)]
pub struct Reading {
    pub json: Bytes,
    now: DateTime,
    read_at: Instant,
}

impl Reading {
    /// What the ledger's clock says by now.
    pub fn ledger_time(&self) -> DateTime {
        self.now + self.read_at.elapsed()
    }
}

pub struct Statuses {
    redis: Redis,
    recent: Cache<SaleId, Reading>,
    flights: Flights<SaleId, Reading>,
}

impl Statuses {
    pub fn new(redis: Redis) -> Arc<Self> {
        let recent = Cache::builder().max_capacity(SALES_HELD).time_to_live(FRESH_FOR).build();
        Arc::new(Self { redis, recent, flights: Flights::default() })
    }

    pub async fn get(self: &Arc<Self>, sale: &Sale) -> Result<Reading> {
        match self.recent.get(&sale.id) {
            Some(reading) => Ok(reading),
            None => self.flights.join(sale.id, || self.clone().read(sale.clone())).await,
        }
    }

    async fn read(self: Arc<Self>, sale: Sale) -> Result<Reading> {
        let Sale { id, stock, version, variants, draw, .. } = sale;
        let status = if sale.archived {
            Status {
                state: SaleState::Ended,
                available: 0,
                stock,
                variants: variants
                    .into_iter()
                    .map(|one| VariantStatus { id: one.id, available: 0 })
                    .collect(),
                waiting: 0,
                drawn: draw.is_some_and(|draw| draw.seed.is_some()),
                lines: BTreeMap::new(),
                now: chrono::Utc::now(),
                version,
            }
        } else {
            let ledger = Ledger::new(&self.redis, id).state().await?.loaded()?;
            let named = |(variant, available): (&VariantStock, i64)| {
                Some(VariantStatus { id: variant.id.clone()?, available })
            };
            Status {
                state: ledger.sale_state(),
                available: ledger.available(),
                stock: ledger.terms.stock(),
                variants: ledger.available_by_variant().filter_map(named).collect(),
                waiting: ledger.waiting.iter().sum(),
                drawn: ledger.terms.drawn,
                lines: ledger.terms.lines,
                now: ledger.now,
                version,
            }
        };
        let json = serde_json::to_vec(&status).expect("a status has string keys").into();
        let reading = Reading { json, now: status.now, read_at: Instant::now() };
        self.recent.insert(id, reading.clone());
        Ok(reading)
    }
}
