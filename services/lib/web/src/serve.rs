use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use breaker::Outage;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::address::Peer;
use crate::connection::{DRAIN_AT_MOST, serve_connection};
use crate::cores::Cores;
use crate::open_connections::OpenConnections;

/// A crowd connects at once. The kernel lowers this to its `somaxconn`.
const BACKLOG: u32 = 65_535;

#[derive(Clone, Copy)]
pub struct ConnectionLimits {
    /// What metrics and logs call the listener.
    pub listener: &'static str,
    pub open: u32,
    /// For a request's headers, counted from the end of the request before.
    pub idle: Duration,
}

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Drops a client that never reads its answer.
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(&socket, 30_000)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves on all the runtimes until `stop`, then answers every request that it has begun to read.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    limits: ConnectionLimits,
    runtimes: Vec<Handle>,
    stop: CancellationToken,
) -> io::Result<()> {
    let open = OpenConnections::new(limits.listener, limits.open);
    let server = Arc::new(Server {
        // Without this, axum would build each route's service anew for every request.
        router: router.with_state(()),
        open: open.clone(),
        cores: Cores::new(&runtimes),
        stop: stop.clone(),
    });
    let (listener, mut accepting) = (listener.into_std()?, JoinSet::new());
    for (core, runtime) in runtimes.iter().enumerate() {
        let _on_this_runtime = runtime.enter();
        let listener = TcpListener::from_std(listener.try_clone()?)?;
        accepting.spawn(server.clone().keep_accepting(listener, core));
    }
    drop(listener);
    stop.run_until_cancelled(open.keep_closing_idle(limits.idle)).await;
    accepting.shutdown().await;
    if tokio::time::timeout(DRAIN_AT_MOST, open.close_all()).await.is_err() {
        tracing::warn!("some connections did not finish in time");
    }
    Ok(())
}

struct Server {
    router: Router,
    open: Arc<OpenConnections>,
    cores: Cores,
    stop: CancellationToken,
}

impl Server {
    /// Every core accepts, so that most connections never change cores.
    async fn keep_accepting(self: Arc<Self>, listener: TcpListener, core: usize) {
        let outage = Outage::new("accepting connections");
        loop {
            let Some((stream, peer)) = outage.observe(listener.accept().await) else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let place = self.open.make_room().await;
            let (router, stop) = (self.router.clone(), self.stop.clone());
            self.cores.spawn(core, stream, move |stream| {
                serve_connection(stream, Peer(peer.ip()), router, place, stop)
            });
        }
    }
}
