use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use breaker::Outage;
use futures_util::FutureExt;
use futures_util::future::{Either, select};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tower::Service;

use crate::address::Peer;
use crate::open_connections::{OpenConnections, Place};

/// A request's line and headers must fit in this.
const MAX_HEAD_BYTES: usize = 128 * 1024;
/// A crowd connects at once. The kernel lowers this to its `somaxconn`.
const BACKLOG: u32 = 65_535;
const DRAIN_AT_MOST: Duration = Duration::from_secs(10);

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

/// Deals connections to the runtimes in turn until `stop`, then answers every request that it has
/// begun to read.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    limits: ConnectionLimits,
    runtimes: Vec<Handle>,
    stop: CancellationToken,
) {
    // Without this, axum would build each route's service anew for every request.
    let router = router.with_state(());
    let open = OpenConnections::new(limits.listener, limits.open);
    let outage = Outage::new("accepting connections");
    let accepting = async {
        for runtime in runtimes.iter().cycle() {
            let Some((stream, peer)) = outage.observe(listener.accept().await) else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let (place, peer) = (open.make_room().await, Peer(peer.ip()));
            runtime.spawn(serve_connection(stream, peer, router.clone(), place, stop.clone()));
        }
    };
    stop.run_until_cancelled(async {
        tokio::join!(accepting, open.keep_closing_idle(limits.idle))
    })
    .await;
    drop(listener);
    if tokio::time::timeout(DRAIN_AT_MOST, open.close_all()).await.is_err() {
        tracing::warn!("some connections did not finish in time");
    }
}

async fn serve_connection(
    stream: TcpStream,
    peer: Peer,
    router: Router,
    mut place: Place,
    stop: CancellationToken,
) {
    let activity = &*place.activity;
    // A failure here or below is a client that went away, and nobody is left to tell.
    let _ = stream.set_nodelay(true);
    // From here on, this runtime waits for the socket, and not the one that accepted it.
    let Ok(stream) = stream.into_std().and_then(TcpStream::from_std) else { return };
    let service = service_fn(move |mut request: Request<_>| {
        request.extensions_mut().insert(peer);
        activity.begin_request();
        router.clone().call(request).inspect(|_| activity.end_request())
    });
    let mut http = http1::Builder::new();
    http.header_read_timeout(None).max_buf_size(MAX_HEAD_BYTES);
    // Answers are small, and copying one costs less than a vectored write.
    http.writev(false);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    let has_ended =
        matches!(select(connection.as_mut(), &mut place.closing).await, Either::Left(_));
    // One that was closed for being idle is dropped, even if it has sent half a head.
    if !has_ended && (stop.is_cancelled() || activity.is_busy()) {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
