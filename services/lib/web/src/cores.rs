use std::io;

use tokio::runtime::{Builder, Handle};

/// One single-threaded runtime for each core, for the life of the process. A connection stays on
/// one of them, so its requests never wake another core or free another core's memory.
pub fn runtime_per_core() -> io::Result<Vec<Handle>> {
    let start = |core| {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let thread = std::thread::Builder::new().name(format!("http-{core}"));
        thread.spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(handle)
    };
    (0..std::thread::available_parallelism()?.get()).map(start).collect()
}
