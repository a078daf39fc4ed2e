use std::sync::Arc;
use std::time::Duration;

use domain::{Buyer, Code, Error, Result};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use crate::jwks::Jwks;

const MAX_TOKEN_BYTES: usize = 8 * 1024;
/// For clocks that differ a little between the issuer and us.
const LEEWAY_SECONDS: u64 = 5;

#[derive(Clone, Default)]
pub struct TokenSettings {
    pub secret: Option<String>,
    pub jwks_url: Option<Url>,
    pub issuer: Option<String>,
    pub audience: Option<String>,
    /// The claim that holds the audience, where it is not `aud`.
    pub audience_claim: Option<String>,
}

impl TokenSettings {
    /// A token for the demo shop or the command line. `None` without a shared secret.
    pub fn sign(&self, buyer: &Buyer, groups: &[String], valid_for: Duration) -> Option<String> {
        let expires = jsonwebtoken::get_current_timestamp() + valid_for.as_secs();
        let mut claims = json!({ "sub": buyer, "exp": expires });
        if !groups.is_empty() {
            claims["groups"] = groups.into();
        }
        for (name, value) in [
            ("iss", &self.issuer),
            (self.audience_claim.as_deref().unwrap_or("aud"), &self.audience),
        ] {
            if let Some(value) = value {
                claims[name] = value.as_str().into();
            }
        }
        let key = EncodingKey::from_secret(self.secret.as_ref()?.as_bytes()).ok()?;
        jsonwebtoken::encode(&Header::default(), &claims, &key).ok()
    }

    pub(crate) fn key(&self, key: DecodingKey, algorithm: Algorithm) -> Key {
        let mut rules = Validation::new(algorithm);
        (rules.leeway, rules.validate_nbf, rules.validate_aud) = (LEEWAY_SECONDS, true, false);
        if let Some(issuer) = &self.issuer {
            rules.set_issuer(&[issuer]);
            rules.required_spec_claims.insert("iss".into());
        }
        if let (Some(audience), None) = (&self.audience, &self.audience_claim) {
            rules.set_audience(&[audience]);
            rules.required_spec_claims.insert("aud".into());
            rules.validate_aud = true;
        }
        Key {
            key,
            rules,
            audience_elsewhere: self.audience_claim.clone().zip(self.audience.clone()),
        }
    }
}

/// A key is bound to one algorithm, so a token can't choose how it is checked.
pub(crate) struct Key {
    key: DecodingKey,
    rules: Validation,
    /// A claim other than `aud`, and the value that it must have.
    audience_elsewhere: Option<(String, String)>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    /// Any JSON, since an issuer may use this name for something else.
    groups: Option<Box<Value>>,
}

/// What a valid token says.
pub struct Identity {
    pub buyer: Buyer,
    groups: Option<Box<Value>>,
}

impl Identity {
    pub fn is_in_group(&self, name: &str) -> bool {
        let groups = self.groups.as_ref().and_then(|groups| groups.as_array());
        groups.is_some_and(|groups| groups.iter().any(|group| group == name))
    }
}

impl Key {
    fn decode<T: DeserializeOwned>(&self, token: &[u8]) -> Result<T> {
        Ok(jsonwebtoken::decode(token, &self.key, &self.rules).map_err(explain)?.claims)
    }

    fn verify(&self, token: &[u8]) -> Result<Identity> {
        let claims: Claims = match &self.audience_elsewhere {
            None => self.decode(token)?,
            Some((name, audience)) => {
                let claims: Value = self.decode(token)?;
                let named = claims[name]
                    .as_array()
                    .map_or(std::slice::from_ref(&claims[name]), Vec::as_slice);
                if !named.iter().any(|value| value == audience) {
                    return Err(unauthorized(&format!(
                        "has the wrong audience in its claim {name}"
                    )));
                }
                serde_json::from_value(claims).map_err(|_| unauthorized("has no string sub"))?
            }
        };
        let bad_name = |error: Error| unauthorized(&format!("has a bad {}", error.detail));
        Ok(Identity { buyer: Buyer::new(claims.sub).map_err(bad_name)?, groups: claims.groups })
    }
}

/// Tells who a buyer is, by a shared secret or by an identity provider's public keys.
pub struct Tokens {
    secret: Option<Key>,
    provider: Option<Arc<Jwks>>,
}

impl Tokens {
    /// `in_flight` is how many requests the caller works on at once.
    pub fn new(settings: &TokenSettings, in_flight: usize) -> Self {
        let secret = settings
            .secret
            .as_ref()
            .and_then(|text| DecodingKey::from_secret(text.as_bytes()).ok());
        Self {
            secret: secret.map(|key| settings.key(key, Algorithm::HS256)),
            provider: settings
                .jwks_url
                .clone()
                .map(|url| Jwks::watch(url, settings.clone(), in_flight)),
        }
    }

    pub async fn verify(&self, token: &[u8]) -> Result<Identity> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(unauthorized(&format!("is longer than {MAX_TOKEN_BYTES} bytes")));
        }
        if let Some(provider) = &self.provider {
            let header = jsonwebtoken::decode_header(token).map_err(explain)?;
            if header.alg != Algorithm::HS256 {
                // Boxed, so that every request's future need not have room for an HTTP client's.
                return Box::pin(provider.key(header.kid)).await?.verify(token);
            }
        }
        self.secret.as_ref().ok_or_else(|| unauthorized("has the wrong algorithm"))?.verify(token)
    }
}

pub(crate) fn unauthorized(reason: &str) -> Error {
    Error::new(Code::Unauthorized, format!("The token {reason}."))
}

fn explain(error: jsonwebtoken::errors::Error) -> Error {
    match error.kind() {
        ErrorKind::ExpiredSignature => unauthorized("has expired"),
        ErrorKind::ImmatureSignature => unauthorized("is not valid yet"),
        ErrorKind::InvalidSignature => unauthorized("has a wrong signature"),
        ErrorKind::InvalidAlgorithm => unauthorized("has the wrong algorithm"),
        ErrorKind::InvalidIssuer => unauthorized("has the wrong issuer"),
        ErrorKind::InvalidAudience => unauthorized("has the wrong audience"),
        ErrorKind::MissingRequiredClaim(claim) => unauthorized(&format!("lacks the claim {claim}")),
        _ => unauthorized("is not a JWT with a string sub and a numeric exp"),
    }
}
