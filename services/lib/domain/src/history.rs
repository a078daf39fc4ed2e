use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::DateTime;

/// One thing that happened to an order after it was placed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub event: EventKind,
    pub at: DateTime,
    /// Of a payment or a refund.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The units of a refund.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantity: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    /// Its turn in the line came.
    Served,
    /// Of several in a row, only the last is kept.
    Extended,
    Paid,
    Refunded,
    Cancelled,
    Expired,
    Lost,
}

impl EventKind {
    pub(crate) fn at(self, at: DateTime) -> Event {
        Event { event: self, at, reference: None, quantity: None }
    }
}
