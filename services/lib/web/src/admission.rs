use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::{BoxError, Router};
use domain::{Code, Error};
use ipnet::IpNet;
use tower::ServiceBuilder;
use tower::limit::GlobalConcurrencyLimitLayer;
use tower::load_shed::error::Overloaded;

use crate::RateLimit;
use crate::address::{self, Peer};
use crate::observe::Observe;

/// Longer than cancelling a queued order may wait for the writer, and shorter than a client's timeout.
const DEADLINE: Duration = Duration::from_secs(5);

pub struct Admission {
    per_address: RateLimit,
    proxies: Vec<IpNet>,
    /// False for pages: a CDN would give one request's ID to everyone.
    with_request_ids: bool,
}

impl Admission {
    pub fn new(per_address: NonZeroU32, proxies: Vec<IpNet>) -> Arc<Self> {
        let per_address = RateLimit::new(per_address, "Too many requests come from this address.");
        Arc::new(Self { per_address, proxies, with_request_ids: true })
    }

    /// Pages are counted apart, so that polling never uses up an address's purchases.
    pub fn for_pages(per_address: NonZeroU32, proxies: Vec<IpNet>) -> Arc<Self> {
        let per_address = RateLimit::new(per_address, "Too many pages are read from this address.");
        Arc::new(Self { per_address, proxies, with_request_ids: false })
    }

    /// A request meets these from top to bottom, the cheapest refusal first. The limit per buyer
    /// comes last, in the handlers, because it needs a verified token.
    pub fn guard(self: &Arc<Self>, routes: Router, name: &'static str, in_flight: usize) -> Router {
        let admission = self.clone();
        let stack = ServiceBuilder::new()
            // Outermost, so that refusals are counted too.
            .layer(Observe::layer(name, self.with_request_ids, refusal))
            // Before the token, whose signature is the most expensive check.
            .filter(move |request| admission.check_address(request))
            // When every place below is taken, refuse at once: a queue would only add waiting.
            .load_shed()
            .layer(GlobalConcurrencyLimitLayer::new(in_flight))
            // No slow body or slow store keeps its place for long.
            .timeout(DEADLINE);
        routes.route_layer(stack)
    }

    fn check_address(&self, request: Request) -> Result<Request, Error> {
        if let Some(Peer(peer)) = request.extensions().get() {
            self.per_address.check(address::client(*peer, request.headers(), &self.proxies))?;
        }
        Ok(request)
    }
}

/// For admin and health routes: no limit per address, and no deadline.
pub fn guard_operator(routes: Router, name: &'static str, in_flight: usize) -> Router {
    let stack = ServiceBuilder::new()
        .layer(Observe::layer(name, true, refusal))
        .load_shed()
        .layer(GlobalConcurrencyLimitLayer::new(in_flight));
    routes.route_layer(stack)
}

fn refusal(error: BoxError) -> Error {
    match error.downcast::<Error>() {
        Ok(error) => *error,
        Err(error) if error.is::<Overloaded>() => {
            Error::new(Code::Overloaded, "The service is too busy.")
        }
        Err(_) => Error::unavailable("The request took too long. Send it again."),
    }
}
