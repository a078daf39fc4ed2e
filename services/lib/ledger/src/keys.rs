//! Every key and channel of the ledger.

use domain::SaleId;

/// Where a ledger calls for a writer, with its sale's ID.
pub const WAKE_CHANNEL: &str = "seckill:bell";

/// A field of the buyers' hash that no buyer can have. It holds the epoch, which keeps the key in
/// existence and tells an empty hash from a lost one.
pub const MARKER: &str = "";

/// State, buyers and stream. The hash tag keeps them on one shard.
pub fn of(sale: SaleId) -> [String; 3] {
    ["state", "buyers", "stream"].map(|part| format!("seckill:{{{sale}}}:{part}"))
}
