//! The fields of a ledger's `state` hash.

use std::cell::Cell;

use domain::{DateTime, Price, SaleState, Terms, VariantStock};
use redis_client::Call;

use crate::read::Reply;
use crate::{Change, Error, FORMAT, Link, NEVER, Result, time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    /// A key or one of its fields is gone, or was never there.
    Missing,
    Loading,
    /// Format 1 says "open" here, so its scripts take no ledger of today's for theirs.
    Ready,
    Frozen,
}

/// A ledger at one instant.
#[derive(Clone, Debug)]
pub struct State {
    /// Redis's clock, which opens and closes sales.
    pub now: DateTime,
    pub format: i64,
    pub phase: Phase,
    pub epoch: i64,
    /// The link of the last entry.
    pub head: Link,
    /// Orders accepted in this epoch, and their units.
    pub accepted: i64,
    pub units: i64,
    /// How many of those orders Postgres has confirmed.
    pub written: i64,
    /// The number of the last of Postgres's changes that the ledger has, and that change's link.
    pub applied: i64,
    pub applied_link: Option<Link>,
    /// Whether it withholds units or its opening until the next change.
    pub prepared: bool,
    /// Whether the buyers of the last entry wait for Postgres.
    pub awaited: bool,
    /// This server's ID, if no writer has checked the ledger on it. Read only along with entries.
    pub unchecked_server: Option<String>,
    pub terms: Terms,
    /// Whether none of the hash's fields is missing, so that `terms` can be believed.
    pub has_every_field: bool,
    /// For each variant, the units in queued, unpaid and paid orders.
    pub held: Vec<i64>,
    /// For each variant, the units in waiting orders.
    pub waiting: Vec<i64>,
    /// Orders that have ever entered the draw or joined a line.
    pub joined: i64,
    pub buyers: i64,
    /// Entries in the stream.
    pub entries: i64,
}

impl State {
    pub fn available_by_variant(&self) -> impl Iterator<Item = (&VariantStock, i64)> {
        // Until the draw, an entry has the same chance however many came before it.
        let line_comes_first = !self.terms.takes_entries(self.now);
        let claims = self.held.iter().zip(&self.waiting);
        let claims =
            claims.map(move |(held, waiting)| held + if line_comes_first { *waiting } else { 0 });
        let variants = self.terms.variants.iter().zip(claims);
        variants.map(|(variant, claims)| (variant, (variant.stock - claims).max(0)))
    }

    pub fn available(&self) -> i64 {
        self.available_by_variant().map(|(_, units)| units).sum()
    }

    pub fn sale_state(&self) -> SaleState {
        self.terms.state(self.now, self.available() > 0)
    }

    pub fn backlog(&self) -> i64 {
        self.accepted - self.written
    }

    pub fn loaded(self) -> Result<Self> {
        if self.phase == Phase::Ready { Ok(self) } else { Err(Error::NotLoaded) }
    }

    pub(crate) fn parse(reply: &Reply) -> Self {
        let has_every_field = Cell::new(true);
        let optional = |name: &str| reply.state.get(name).and_then(|text| text.parse::<i64>().ok());
        let text = |name: &str| {
            has_every_field.update(|so_far| so_far && reply.state.contains_key(name));
            reply.state.get(name).cloned()
        };
        let required = |name: &str| {
            let number = optional(name);
            has_every_field.update(|so_far| so_far && number.is_some());
            number
        };
        let number = |name: &str| required(name).unwrap_or(0);
        let time_unless = |name, none| Some(number(name)).filter(|at| *at != none).map(time);
        let positions = 0..number("variants").min(domain::MAX_VARIANTS as i64);
        let variant = |position| VariantStock {
            id: text(&format!("variant:{position}")).filter(|id| !id.is_empty()),
            stock: number(&format!("stock:{position}")),
        };
        let mut state = Self {
            now: time(reply.now),
            // Format 1 does not name itself, and alone has the field `stock`.
            format: required("format").unwrap_or(if optional("stock").is_some() {
                1
            } else {
                FORMAT
            }),
            phase: text("phase").and_then(|phase| phase.parse().ok()).unwrap_or(Phase::Missing),
            epoch: number("epoch"),
            head: Link(number("head")),
            accepted: number("accepted"),
            units: number("units"),
            written: number("written"),
            applied: number("applied"),
            applied_link: required("applied_link").map(Link),
            prepared: number("prepared") + number("postponed") > 0,
            awaited: number("awaited") == 1,
            unchecked_server: Some(reply.server.clone())
                .filter(|id| text("server").as_ref() != Some(id)),
            terms: Terms {
                price: Price {
                    minor: number("price"),
                    currency: text("currency").unwrap_or_default(),
                },
                per_buyer_limit: number("limit"),
                opens_at: time(number("opens_at")),
                closes_at: time_unless("closes_at", NEVER),
                early_opens_at: time_unless("early_opens_at", NEVER),
                draw_at: time_unless("draw_at", 0),
                drawn: number("drawn") == 1,
                waiting_list: number("waiting_list") == 1,
                max_entries: number("max_entries"),
                max_lapses: number("max_lapses"),
                lines: text("lines")
                    .and_then(|json| serde_json::from_str(&json).ok())
                    .unwrap_or_default(),
                paused: number("paused") == 1,
                closed: number("closed") == 1,
                all_paid: number("all_paid") == 1,
                variants: positions.clone().map(variant).collect(),
            },
            held: positions.clone().map(|position| number(&format!("held:{position}"))).collect(),
            waiting: positions.map(|position| number(&format!("waiting:{position}"))).collect(),
            joined: number("joined"),
            buyers: number("buyers"),
            entries: reply.entry_count,
            has_every_field: has_every_field.get(),
        };
        let is_whole = reply.whole && state.has_every_field && state.buyers == reply.buyer_count;
        if state.phase == Phase::Ready && !(is_whole && state.format == FORMAT) {
            state.phase = Phase::Missing;
        }
        state
    }
}

/// Adds the terms as of a change, as fields and values.
pub fn with_terms<'a>(call: Call<'a>, terms: &Terms, change: Change) -> Call<'a> {
    let time_or = |time: Option<DateTime>, none| time.map_or(none, |time| time.timestamp_millis());
    let call = call
        .arg(("applied", change.number, "applied_link", change.link.0))
        .arg(("price", terms.price.minor, "currency", &terms.price.currency))
        .arg(("limit", terms.per_buyer_limit, "opens_at", terms.opens_at.timestamp_millis()))
        .arg(("closes_at", time_or(terms.closes_at, NEVER)))
        .arg(("early_opens_at", time_or(terms.early_opens_at, NEVER)))
        .arg(("draw_at", time_or(terms.draw_at, 0), "drawn", terms.drawn))
        .arg((
            "waiting_list",
            terms.waiting_list,
            "lines",
            serde_json::json!(terms.lines).to_string(),
        ))
        .arg(("max_entries", terms.max_entries, "max_lapses", terms.max_lapses))
        .arg(("paused", terms.paused, "closed", terms.closed, "all_paid", terms.all_paid))
        .arg(("variants", terms.variants.len()));
    terms.variants.iter().enumerate().fold(call, |call, (position, variant)| {
        call.arg((format!("variant:{position}"), variant.id.as_deref().unwrap_or_default()))
            .arg((format!("stock:{position}"), variant.stock))
    })
}
