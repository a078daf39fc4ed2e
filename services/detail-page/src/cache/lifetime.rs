//! Entries that were loaded together must not expire together. The two levels differ, so that
//! a refresh of memory usually finds Redis still warm.

use std::time::Duration;

pub const IN_MEMORY: Duration = Duration::from_secs(60);
pub const IN_REDIS: Duration = Duration::from_secs(300);

/// From half of `longest` to all of it.
pub fn jittered(longest: Duration) -> Duration {
    longest.mul_f64(0.5 + fastrand::f64() / 2.0)
}
