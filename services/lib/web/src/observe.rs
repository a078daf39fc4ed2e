use std::convert::Infallible;
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use axum::BoxError;
use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use domain::Error;
use metrics::{Counter, Histogram};
use tower::{Layer, Service};

use crate::Problem;
use crate::problem::Cause;

static REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const LONGEST_REQUEST_ID: usize = 128;

/// Gives each request an ID, an answer whatever failed below, and a place in the metrics.
#[derive(Clone)]
pub struct Observe<S> {
    inner: S,
    meters: &'static Meters,
}

struct Meters {
    routes: &'static str,
    /// A cache would repeat an ID to others, so public pages get none.
    with_ids: bool,
    explain: fn(BoxError) -> Error,
    latency: Histogram,
    by_status: [OnceLock<Counter>; 600],
}

impl<S> Observe<S> {
    pub fn layer(
        routes: &'static str,
        with_ids: bool,
        explain: fn(BoxError) -> Error,
    ) -> impl Layer<S, Service = Self> + Clone {
        let latency = metrics::histogram!("seckill_request_seconds", "routes" => routes);
        // Made once for each group of routes, and shared by all cores without counting.
        let meters: &'static _ = Box::leak(Box::new(Meters {
            routes,
            with_ids,
            explain,
            latency,
            by_status: [const { OnceLock::new() }; _],
        }));
        tower::layer::layer_fn(move |inner| Self { inner, meters })
    }
}

impl<S> Service<Request> for Observe<S>
where
    S: Service<Request, Response = Response, Error = BoxError>,
{
    type Response = Response;
    type Error = Infallible;
    type Future = Observed<S::Future>;

    /// What lies below sheds load, so it is always ready.
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.inner.poll_ready(context).map(|_| Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let id = self.meters.with_ids.then(|| {
            let given =
                request.headers().get(&REQUEST_ID).filter(|id| id.len() <= LONGEST_REQUEST_ID);
            given.cloned().unwrap_or_else(|| fastrand::u64(..).into())
        });
        let request_id = || id.as_ref().and_then(|id| id.to_str().ok());
        Observed {
            span: tracing::debug_span!(target: "order", "request", request_id = request_id()),
            id,
            began: Instant::now(),
            meters: self.meters,
            answer: self.inner.call(request),
        }
    }
}

pin_project_lite::pin_project! {
    pub struct Observed<F> {
        #[pin]
        answer: F,
        id: Option<HeaderValue>,
        span: tracing::Span,
        began: Instant,
        meters: &'static Meters,
    }
}

impl<F: Future<Output = Result<Response, BoxError>>> Future for Observed<F> {
    type Output = Result<Response, Infallible>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let _entered = this.span.enter();
        let answer = ready!(this.answer.poll(context));
        let mut response = answer
            .unwrap_or_else(|error| Problem::from((this.meters.explain)(error)).into_response());
        let (status, took) = (response.status(), this.began.elapsed());
        this.meters.latency.record(took);
        this.meters.counter(status).increment(1);
        if let Some(id) = this.id.take() {
            tracing::debug!(
                request_id = ?id,
                routes = this.meters.routes,
                status = status.as_u16(),
                ?took,
                cause = response.extensions().get().map(|Cause(cause)| cause),
                "answered",
            );
            response.headers_mut().insert(&REQUEST_ID, id);
        }
        Poll::Ready(Ok(response))
    }
}

impl Meters {
    fn counter(&self, status: StatusCode) -> &Counter {
        self.by_status[usize::from(status.as_u16()) % 600]
            .get_or_init(|| request_counter(self.routes, status))
    }
}

pub fn request_counter(routes: &'static str, status: StatusCode) -> Counter {
    metrics::counter!("seckill_requests_total", "routes" => routes, "status" => status.as_str().to_owned())
}
