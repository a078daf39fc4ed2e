use std::io;
use std::sync::Arc;

use tokio::net::TcpStream;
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

/// Spreads connections over the runtimes.
pub struct Cores(Vec<Core>);

struct Core {
    runtime: Handle,
    /// Each of its connections holds a clone.
    connections: Arc<()>,
}

impl Core {
    fn load(&self) -> usize {
        Arc::strong_count(&self.connections)
    }
}

impl Cores {
    pub fn new(runtimes: &[Handle]) -> Self {
        let core =
            |runtime: &Handle| Core { runtime: runtime.clone(), connections: Arc::default() };
        Self(runtimes.iter().map(core).collect())
    }

    /// A connection stays on the core that accepted it, unless that has an eighth more than the
    /// emptiest. So a proxy's few connections are spread exactly, and a crowd's are seldom moved.
    pub fn spawn<F: Future<Output = ()> + Send>(
        &self,
        accepted_by: usize,
        stream: TcpStream,
        serve: impl FnOnce(TcpStream) -> F + Send + 'static,
    ) {
        let own = &self.0[accepted_by];
        let emptiest = self.0.iter().min_by_key(|core| core.load()).unwrap_or(own);
        let moves = own.load() > emptiest.load() + emptiest.load() / 8;
        let core = if moves { emptiest } else { own };
        let counted = core.connections.clone();
        core.runtime.spawn(async move {
            let _counted = counted;
            // From here on, its new runtime waits for the socket.
            let stream =
                if moves { stream.into_std().and_then(TcpStream::from_std) } else { Ok(stream) };
            if let Ok(stream) = stream {
                serve(stream).await;
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_few_connections_use_every_core_whichever_accepts_them() {
        let runtimes = ["a", "b", "c"].map(|name| runtime_on_own_thread(name.into()).unwrap());
        let (cores, listener) =
            (Cores::new(&runtimes), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let (report, reports) = std::sync::mpsc::channel();
        for _ in 0..6 {
            let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let report = report.clone();
            cores.spawn(0, stream, async move |_stream| {
                report.send(std::thread::current().name().unwrap().to_owned()).unwrap();
                std::future::pending().await
            });
        }
        let mut threads: Vec<_> = reports.iter().take(6).collect();
        threads.sort();
        assert_eq!(threads, ["a", "a", "b", "b", "c", "c"]);
    }
}
