//! What every HTTP role shares.
//!
//! | File | Job |
//! |---|---|
//! | `serve`, `open_connections`, `cores` | connections: slow clients, draining, their number and thread |
//! | `admission` | the stack that decides whether a request is worked on |
//! | `limit`, `address` | rate limits, and whose address counts |
//! | `observe` | request IDs, latency and status counts |
//! | `tokens`, `jwks` | who the buyer is |
//! | `extract` | bodies, paths, queries and headers, or a clear refusal |
//! | `problem` | the one place where errors become HTTP |
//! | `asset` | bytes that are compressed and tagged once |
//! | `openapi` | what every operation's description has in common |

mod address;
mod admission;
mod asset;
mod connection;
mod cores;
mod extract;
mod jwks;
mod limit;
mod observe;
mod open_connections;
pub mod openapi;
mod problem;
mod serve;
mod tokens;

pub use admission::{Admission, guard_operator};
pub use asset::{Asset, Bundle, Lifetime};
pub use cores::{runtime_on_own_thread, runtime_per_core};
pub use extract::{Body, NoInput, Path, Query, bearer, check_no_query, idempotency_key, read_body};
pub use limit::RateLimit;
pub use problem::{Problem, Reply, json, with_fallbacks};
pub use serve::{ConnectionLimits, bind, serve};
pub use tokens::{Identity, TokenSettings, Tokens};
