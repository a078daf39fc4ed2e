//! Every key and channel of the ledger.

use domain::SaleId;

/// Where a ledger calls for a writer, with its sale's ID.
pub const WAKE_CHANNEL: &str = "seckill:wake";
/// Where a writer names the entries that it has committed, for buyers who wait.
pub const COMMITTED_CHANNEL: &str = "seckill:committed";

/// A field of the buyers' hash that no buyer can have. It holds the epoch, which keeps the key in
/// existence and tells an empty hash from a lost one.
pub const MARKER: &str = "";

/// For `SCAN`: one key of every ledger.
pub const ANY_STATE: &str = "seckill:{*}:state";

/// State, buyers and stream. The hash tag keeps them on one shard.
pub fn of(sale: SaleId) -> [String; 3] {
    ["state", "buyers", "stream"].map(|part| format!("seckill:{{{sale}}}:{part}"))
}

pub fn sale_of(key: &str) -> Option<SaleId> {
    key.split(['{', '}']).nth(1)?.parse().ok().map(SaleId)
}
