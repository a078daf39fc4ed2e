//! A crowd for the console's button: real requests to the public listener, as browsers send them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use domain::{Buyer, Code, Error, Order, Sale, Slug};
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};
use url::Url;
use web::{NoInput, Path, Reply, TokenSettings};

const BUYERS: u32 = 10_000;
const LASTS: Duration = Duration::from_secs(20);
const AT_ONCE: usize = 400;

pub struct Crowd {
    pub(crate) shop: Url,
    tokens: TokenSettings,
    client: reqwest::Client,
    turn: Arc<Semaphore>,
}

impl Crowd {
    pub fn new(shop: Url, tokens: TokenSettings) -> reqwest::Result<Self> {
        let client =
            reqwest::Client::builder().timeout(Duration::from_secs(6)).no_proxy().build()?;
        Ok(Self { shop, tokens, client, turn: Arc::new(Semaphore::new(1)) })
    }

    pub(crate) fn route(self) -> Router {
        Router::new().route("/admin/sales/{slug}/crowd", post(send)).with_state(Arc::new(self))
    }

    async fn read_sale(&self, slug: &Slug) -> Option<Sale> {
        let url = self.shop.join(&format!("/api/sales/{slug}")).ok()?;
        self.client.get(url).send().await.ok()?.json().await.ok()
    }

    /// Most winners pay, some cancel, and the rest walk away.
    async fn visit(&self, Sale { slug, variants, .. }: &Sale) -> Option<()> {
        let buyer = Buyer::new(format!("crowd-{:012x}", fastrand::u64(..1 << 48))).ok()?;
        let token = self.tokens.sign(&buyer, &[], LASTS * 10)?;
        let url = |path: String| self.shop.join(&path).ok();
        self.client.get(url(format!("/sales/{slug}"))?).send().await.ok()?.bytes().await.ok()?;
        let buy = self.client.post(url(format!("/api/sales/{slug}/orders"))?).bearer_auth(&token);
        let variant = fastrand::choice(variants).map(|variant| &variant.id);
        let answer = buy
            .header("idempotency-key", "1")
            .json(&json!({ "quantity": 1, "variant": variant, "wait": true }))
            .send()
            .await
            .ok()?;
        let Order { id, .. } = answer.json().await.ok()?;
        sleep(Duration::from_millis(fastrand::u64(200..600))).await;
        let next = match fastrand::u8(..10) {
            0..7 => format!("/api/demo/sales/{slug}/orders/{id}/pay"),
            7..9 => format!("/api/sales/{slug}/orders/{id}/cancel"),
            _ => return None,
        };
        self.client
            .post(url(next)?)
            .bearer_auth(&token)
            .send()
            .await
            .ok()?
            .bytes()
            .await
            .ok()
            .map(drop)
    }
}

async fn send(State(crowd): State<Arc<Crowd>>, Path(slug): Path<Slug>, _: NoInput) -> Reply {
    let turn = crowd.turn.clone().try_acquire_owned();
    let turn = turn.map_err(|_| Error::new(Code::WrongStatus, "The last crowd is still here."))?;
    let sale = match crowd.read_sale(&slug).await {
        // A sale that is a moment old may not have reached the storefront.
        None => sleep(Duration::from_secs(1)).then(|()| crowd.read_sale(&slug)).await,
        sale => sale,
    };
    let sale = sale.ok_or(Error::unavailable("The shop does not show this sale."))?;
    if !sale.fields.rehearsal {
        return Err(Error::new(Code::WrongStatus, "A crowd is sent only to a rehearsal.").into());
    }
    tokio::spawn(async move {
        let (began, crowd, sale) = (Instant::now(), &crowd, &sale);
        let visits = stream::iter(0..BUYERS).for_each_concurrent(AT_ONCE, |number| async move {
            // Thick at first, then thinning out.
            sleep_until(began + LASTS.mul_f64((f64::from(number) / f64::from(BUYERS)).powf(1.5)))
                .await;
            crowd.visit(sale).await;
        });
        let _ = tokio::time::timeout(LASTS * 2, visits).await;
        drop(turn);
    });
    Ok(web::json(StatusCode::ACCEPTED, &json!({ "buyers": BUYERS, "seconds": LASTS.as_secs() })))
}
