//! An identity provider's public keys. The last good set outlives the provider's outages.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use breaker::Outage;
use domain::{Error, Result};
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey};
use serde::Deserialize;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep, sleep_until};
use url::Url;

use crate::TokenSettings;
use crate::tokens::{Key, unauthorized};

/// A key that the provider withdraws is accepted for this long at most.
const REFRESH_EVERY: Duration = Duration::from_secs(60);
/// However many unknown keys arrive, the provider is asked no more often.
const PAUSE_BETWEEN_FETCHES: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);

type Keys = HashMap<Option<String>, Arc<Key>>;

pub struct Jwks {
    url: Url,
    settings: TokenSettings,
    keys: ArcSwap<Keys>,
    /// When the last fetch began, and whether it worked.
    last_fetch: Mutex<Option<(Instant, bool)>>,
    /// Anyone can make up a key's ID, so only a few requests may wait for a fetch.
    waiting: Semaphore,
    outage: Outage,
}

#[derive(Deserialize)]
struct KeySet {
    /// Read one by one, so that a kind of key unknown to us spoils no other.
    keys: Vec<serde_json::Value>,
}

impl Jwks {
    pub fn watch(url: Url, settings: TokenSettings, in_flight: usize) -> Arc<Self> {
        let outage = Outage::new("fetching the identity provider's keys");
        let jwks = Arc::new(Self {
            url,
            settings,
            keys: ArcSwap::default(),
            last_fetch: Mutex::default(),
            waiting: Semaphore::new((in_flight / 16).clamp(1, 256)),
            outage,
        });
        tokio::spawn(keep_fresh(Arc::downgrade(&jwks)));
        jwks
    }

    pub async fn key(&self, id: Option<String>) -> Result<Arc<Key>> {
        if let Some(key) = self.keys.load().get(&id) {
            return Ok(key.clone());
        }
        let Ok(_waiting) = self.waiting.try_acquire() else {
            return Err(Error::unavailable(
                "The identity provider's keys are being fetched. Try again.",
            ));
        };
        if !self.refresh().await {
            return Err(Error::unavailable(
                "The identity provider's keys are out of reach. Try again.",
            ));
        }
        self.keys.load().get(&id).cloned().ok_or_else(|| unauthorized("names an unknown key"))
    }

    /// Callers share the first fetch that begins after they arrive.
    async fn refresh(&self) -> bool {
        let arrived = Instant::now();
        let mut last_fetch = self.last_fetch.lock().await;
        match *last_fetch {
            Some((began, worked)) if began >= arrived => return worked,
            Some((began, _)) => sleep_until(began + PAUSE_BETWEEN_FETCHES).await,
            None => {}
        }
        let (_, worked) = last_fetch.insert((Instant::now(), false));
        if let Some(keys) =
            self.outage.observe(self.fetch().await.map_err(reqwest::Error::without_url))
        {
            self.keys.store(Arc::new(keys));
            *worked = true;
        }
        *worked
    }

    async fn fetch(&self) -> reqwest::Result<Keys> {
        let request = reqwest::Client::builder().timeout(TIMEOUT).build()?.get(self.url.clone());
        let set: KeySet = request.send().await?.error_for_status()?.json().await?;
        Ok(set
            .keys
            .into_iter()
            .filter_map(|key| self.usable(serde_json::from_value(key).ok()?))
            .collect())
    }

    fn usable(&self, jwk: Jwk) -> Option<(Option<String>, Arc<Key>)> {
        let algorithm = match &jwk.algorithm {
            _ if jwk.common.public_key_use == Some(PublicKeyUse::Encryption) => return None,
            AlgorithmParameters::RSA(_) => Algorithm::RS256,
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => {
                Algorithm::ES256
            }
            _ => return None,
        };
        let key = self.settings.key(DecodingKey::from_jwk(&jwk).ok()?, algorithm);
        Some((jwk.common.key_id, Arc::new(key)))
    }
}

async fn keep_fresh(jwks: Weak<Jwks>) {
    while let Some(jwks) = jwks.upgrade() {
        if jwks.refresh().await {
            drop(jwks);
            sleep(REFRESH_EVERY).await;
        }
    }
}
