//! Each variant has one line of waiting orders. A waiting list is that line in the order of
//! arrival, and a draw is that line shuffled once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{OrderId, VariantPosition};

/// An order's number in its variant's line; lower turns are served first. Those who join the line
/// count up from 0. A draw's entries have negative turns, so they stand before all of those.
pub type Turn = i32;

/// One order in a line.
#[derive(Clone, Copy, Debug, sqlx::FromRow)]
pub struct InLine {
    pub variant: VariantPosition,
    pub quantity: i32,
    pub turn: Turn,
    pub id: OrderId,
}

/// How far one line has moved. It is public, so that a waiting buyer need not keep asking.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LineProgress {
    /// No waiting order has a lower turn.
    pub first_turn: i32,
    /// For each quantity, the last turn that was served. Orders of one quantity are served in
    /// turn, so an order with a higher turn than this has not been served.
    pub served_turns: BTreeMap<i32, i32>,
}

impl LineProgress {
    /// Returns up to `most` orders that get some of the `free` units. One that wants more than is
    /// free keeps its turn, and the next that fits is served.
    ///
    /// `front` has the first orders of each quantity, and one more than can be served if there is one.
    pub fn serve(&mut self, mut front: Vec<InLine>, mut free: i64, most: usize) -> Vec<OrderId> {
        front.sort_unstable_by_key(|order| order.turn);
        let (mut served, mut first_left) = (Vec::new(), None);
        for InLine { quantity, turn, id, .. } in front {
            if served.len() < most && i64::from(quantity) <= free {
                free -= i64::from(quantity);
                self.served_turns.insert(quantity, turn);
                self.first_turn = turn + 1;
                served.push(id);
            } else {
                first_left.get_or_insert(turn);
            }
        }
        self.first_turn = first_left.unwrap_or(self.first_turn);
        served
    }
}
