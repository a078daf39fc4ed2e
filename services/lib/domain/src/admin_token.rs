use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::DateTime;

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    /// Read the metrics.
    Metrics,
    /// Read the metrics, sales, orders and audits.
    Read,
    /// Read one order by its ID, and pay, extend or cancel it.
    Checkout,
    /// Read, and also cancel, refund, block and unblock.
    Support,
    /// Everything.
    Admin,
}

/// A named token of the admin API, without its secret.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AdminToken {
    pub name: String,
    pub scope: Scope,
    pub created_at: DateTime,
}
