//! Who may call which route. Every change is logged with its token's name.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::Router;
use axum::extract::Request;
use axum::http::Method;
use axum::middleware::{Next, from_fn};
use database::{FeedSubscriber, SharedSettings};
use domain::draw::TextHash;
use domain::{AdminToken, Code, Error, Result, Scope};
use web::Reply;

/// The name of the token from the settings. No named token can have it.
const MAIN_TOKEN: &str = "SECKILL_ADMIN_TOKEN";

/// A route that is not named here needs the scope `admin`, unless it only reads.
fn allows(scope: Scope, method: &Method, path: &str) -> bool {
    use Scope::*;
    let allowed: &[Scope] = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        ["metrics"] => &[Metrics, Read, Support],
        ["admin", "sales", _, "orders", _] => &[Read, Checkout, Support],
        ["admin", "sales", _, "orders", _, "pay" | "extend"] => &[Checkout],
        ["admin", "sales", _, "orders", _, "cancel"] => &[Checkout, Support],
        ["admin", "sales", _, "orders", _, "refund"] | ["admin", "buyers", "block" | "unblock"] => {
            &[Support]
        }
        // A webhook's address and secret are credentials.
        ["admin", "webhooks" | "tokens", ..] => &[],
        _ if method.is_safe() => &[Read, Support],
        _ => &[],
    };
    scope == Admin || allowed.contains(&scope)
}

/// Each instance has its own copy of the named tokens, so the metrics stay readable while Postgres is down.
pub struct Access {
    pub(crate) main_token: String,
    by_hash: ArcSwap<HashMap<String, AdminToken>>,
}

impl Access {
    pub fn new(main_token: String) -> Arc<Self> {
        Arc::new(Self { main_token, by_hash: ArcSwap::default() })
    }

    pub(crate) fn knows(&self, name: &str) -> bool {
        self.by_hash.load().values().any(|token| token.name == name)
    }

    pub(crate) fn guard(self: &Arc<Self>, routes: Router) -> Router {
        let access = self.clone();
        routes.route_layer(from_fn(move |request, next| access.clone().check(request, next)))
    }

    async fn check(self: Arc<Self>, request: Request, next: Next) -> Reply {
        let (name, scope) = self.identify(web::bearer(request.headers())?)?;
        let (method, path) = (request.method().clone(), request.uri().path().to_owned());
        if !allows(scope, &method, &path) {
            return Err(Error::new(
                Code::Forbidden,
                format!("A token with the scope {scope} may not do this."),
            )
            .into());
        } else if method.is_safe() {
            return Ok(next.run(request).await);
        }
        let mut log = ChangeLog { token: name, method, path, status: None };
        let response = next.run(request).await;
        log.status = Some(response.status().as_u16());
        Ok(response)
    }

    fn identify(&self, secret: &[u8]) -> Result<(String, Scope)> {
        if verify_slices_are_equal(secret, self.main_token.as_bytes()).is_ok() {
            return Ok((MAIN_TOKEN.into(), Scope::Admin));
        }
        let named = self
            .by_hash
            .load()
            .get(&TextHash::of(&String::from_utf8_lossy(secret)))
            .map(|token| (token.name.clone(), token.scope));
        named.ok_or(Error::new(Code::Unauthorized, "The admin token is wrong."))
    }
}

impl FeedSubscriber for Access {
    fn settings_changed(&self, settings: &SharedSettings) {
        self.by_hash.store(Arc::new(settings.admin_tokens.clone()));
    }
}

/// Logs when it is dropped, so a caller who hangs up before the answer is logged too, with no status.
/// It has no body and no query, where buyers' names would be.
struct ChangeLog {
    token: String,
    method: Method,
    path: String,
    status: Option<u16>,
}

impl Drop for ChangeLog {
    fn drop(&mut self) {
        let Self { token, method, path, status } = self;
        tracing::info!(target: "admin_change", token, %method, path, status, "a change was asked for");
    }
}
