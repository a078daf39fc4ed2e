//! What every HTTP role shares.
//!
//! | File | Job |
//! |---|---|
//! | `serve`, `cores` | connections: their number and thread, slow clients, draining |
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
mod cores;
mod extract;
mod jwks;
mod limit;
mod observe;
pub mod openapi;
mod problem;
mod serve;
mod tokens;

pub use admission::Admission;
pub use asset::{Asset, Bundle, Lifetime};
pub use cores::runtime_per_core;
pub use extract::{Body, Path, Query, bearer, idempotency_key, read_body};
pub use limit::RateLimit;
pub use problem::{Problem, Reply, json, with_fallbacks};
pub use serve::{ConnectionLimits, bind, serve};
pub use tokens::{TokenSettings, Tokens};
