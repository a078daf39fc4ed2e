use std::sync::{Arc, Mutex};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::http::StatusCode;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

/// One key of an identity provider.
pub struct Signer(Header, EncodingKey);

impl Signer {
    pub fn new(id: &str, algorithm: Algorithm) -> Self {
        let key = if algorithm == Algorithm::RS256 {
            let pair = aws_lc_rs::rsa::KeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
            // PKCS #8 wraps the PKCS #1 key in 26 bytes.
            EncodingKey::from_rsa_der(&pair.as_der().unwrap().as_ref()[26..])
        } else {
            EncodingKey::from_ec_der(
                EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)
                    .unwrap()
                    .to_pkcs8v1()
                    .unwrap()
                    .as_ref(),
            )
        };
        Self(Header { kid: Some(id.into()), ..Header::new(algorithm) }, key)
    }

    pub fn public(&self) -> Value {
        let mut key = json!(Jwk::from_encoding_key(&self.1, self.0.alg).unwrap());
        key["kid"] = json!(self.0.kid);
        key
    }

    pub fn sign(&self, buyer: &str, issuer: &str, audience: &str) -> String {
        let claims = json!({ "sub": buyer, "exp": jsonwebtoken::get_current_timestamp() + 3600, "iss": issuer, "aud": [audience] });
        jsonwebtoken::encode(&self.0, &claims, &self.1).unwrap()
    }
}

/// Serves a key set, or an error while it has none.
pub struct Provider {
    pub url: String,
    keys: Arc<Mutex<Option<Value>>>,
}

impl Provider {
    pub async fn start(keys: Value) -> Self {
        let keys = Arc::new(Mutex::new(Some(keys)));
        let served = keys.clone();
        let set = async move || {
            served
                .lock()
                .unwrap()
                .clone()
                .map(|keys| axum::Json(json!({ "keys": keys })))
                .ok_or(StatusCode::BAD_GATEWAY)
        };
        let url = crate::serve(axum::Router::new().fallback(set)).await + "/keys";
        Self { url, keys }
    }

    pub fn publish(&self, keys: Option<Value>) {
        *self.keys.lock().unwrap() = keys;
    }

    /// For tokens of the issuer `idp` and the audience `drops`.
    pub fn settings(&self) -> [(&str, &str); 4] {
        [
            ("JWT_SECRET", ""),
            ("JWKS_URL", &self.url),
            ("JWT_ISSUER", "idp"),
            ("JWT_AUDIENCE", "drops"),
        ]
    }
}
