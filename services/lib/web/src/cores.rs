use std::io;

use tokio::runtime::{Builder, Handle};

/// One single-threaded runtime for each core, for the life of the process. A connection stays on
/// one of them, so its requests never wake another core or free another core's memory.
pub fn runtime_per_core() -> io::Result<Vec<Handle>> {
    (0..std::thread::available_parallelism()?.get())
        .map(|core| runtime_on_own_thread(format!("http-{core}")))
        .collect()
}

pub fn runtime_on_own_thread(name: String) -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name(name)
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}
