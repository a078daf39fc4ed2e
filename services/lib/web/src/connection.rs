//! One connection, in HTTP/1.1 or, if it begins with that protocol's preface, in HTTP/2.

use std::pin::pin;
use std::sync::LazyLock;
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use futures_util::FutureExt;
use futures_util::future::{Either, select};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;
use tower::Service;

use crate::address::Peer;
use crate::open_connections::Place;

pub const DRAIN_AT_MOST: Duration = Duration::from_secs(10);
/// A request's line and headers must fit in this.
const MAX_HEAD_BYTES: u32 = 128 * 1024;
/// Requests under way on one HTTP/2 connection: the least that RFC 9113 recommends. A connection
/// uses one core, so a proxy that has more to send must open another, which gets another core.
const MAX_STREAMS: u32 = 100;

static HTTP: LazyLock<Builder<TokioExecutor>> = LazyLock::new(|| {
    let mut http = Builder::new(TokioExecutor::new());
    http.http1()
        .header_read_timeout(None)
        .max_buf_size(MAX_HEAD_BYTES as usize)
        // Answers are small, and copying one costs less than a vectored write.
        .writev(false);
    http.http2()
        .max_header_list_size(MAX_HEAD_BYTES)
        .max_concurrent_streams(MAX_STREAMS)
        // A proxy may give up all its requests at once. More than that is a flood.
        .max_pending_accept_reset_streams(MAX_STREAMS as usize);
    http
});

pub async fn serve_connection(
    stream: TcpStream,
    peer: Peer,
    router: Router,
    mut place: Place,
    stop: CancellationToken,
) {
    let activity = &place.activity;
    // A failure here or below is a client that went away, and nobody is left to tell.
    let _ = stream.set_nodelay(true);
    let service = service_fn(move |mut request: Request<_>| {
        request.extensions_mut().insert(peer);
        let under_way = activity.begin_request();
        router.clone().call(request).inspect(move |_| drop(under_way))
    });
    let mut connection = pin!(HTTP.serve_connection(TokioIo::new(stream), service));
    if let Either::Left(_) = select(connection.as_mut(), &mut place.closing).await {
        return;
    }
    // In HTTP/2, this sends GOAWAY.
    connection.as_mut().graceful_shutdown();
    let has_ended = connection.as_mut().now_or_never().is_some();
    // One that was closed for being idle is dropped, even if it has sent half a head.
    if !has_ended && (stop.is_cancelled() || activity.is_busy()) {
        let _ = tokio::time::timeout(DRAIN_AT_MOST, connection).await;
    }
}
