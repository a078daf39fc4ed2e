use std::collections::HashMap;
use std::io::Write;

use axum::Router;
use axum::http::header::{self, ACCEPT_ENCODING, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use headers::{ETag, HeaderMapExt, IfNoneMatch};
use sha2::{Digest, Sha256};

/// Scripts and styles come from our own files only. A sale's image may live anywhere.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; \
    connect-src 'self'; img-src 'self' https: http:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    style-src 'self'";

/// How long caches may keep something. None uses `s-maxage`, which forbids serving stale.
#[derive(Clone, Copy)]
pub enum Lifetime {
    Page,
    /// For a name that changes with its content.
    Forever,
    Revalidated,
}

impl Lifetime {
    fn header(self) -> HeaderValue {
        HeaderValue::from_static(match self {
            Self::Page => "public, max-age=5, stale-while-revalidate=30, stale-if-error=86400",
            Self::Forever => "public, max-age=31536000, immutable",
            Self::Revalidated => "no-cache",
        })
    }
}

/// A whole answer, prepared once in each encoding. The same content gives the same bytes and the
/// same ETags on every instance.
pub struct Asset {
    /// The best first; the last is not encoded.
    variants: [Variant; 3],
}

struct Variant {
    encoding: &'static str,
    headers: HeaderMap,
    body: Bytes,
}

impl Asset {
    pub fn new(content: impl Into<Bytes>, content_type: &'static str, lifetime: Lifetime) -> Self {
        let content: Bytes = content.into();
        let hash = hash_of(&content);
        let variant = |encoding: &'static str, body: Bytes| {
            let mut headers = HeaderMap::from_iter([
                (header::CONTENT_TYPE, HeaderValue::from_static(content_type)),
                (header::CACHE_CONTROL, lifetime.header()),
                (header::VARY, HeaderValue::from_static("Accept-Encoding")),
                (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
                (ETAG, format!("\"{hash}{encoding}\"").parse().expect("hex is a valid header")),
            ]);
            if content_type.starts_with("text/html") {
                headers.insert(
                    header::CONTENT_SECURITY_POLICY,
                    HeaderValue::from_static(CONTENT_SECURITY_POLICY),
                );
            }
            if !encoding.is_empty() {
                headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static(encoding));
            }
            Variant { encoding, headers, body }
        };
        Self {
            variants: [
                variant("br", brotli(&content)),
                variant("gzip", gzip(&content)),
                variant("", content),
            ],
        }
    }

    pub fn with_header(mut self, name: HeaderName, value: &HeaderValue) -> Self {
        for variant in &mut self.variants {
            variant.headers.insert(&name, value.clone());
        }
        self
    }

    /// Lets a page have one `<style>` element, with exactly this text.
    pub fn allowing_style(self, style: &str) -> Self {
        let policy = format!(
            "{CONTENT_SECURITY_POLICY} 'sha256-{}'",
            BASE64_STANDARD.encode(Sha256::digest(style))
        );
        self.with_header(
            header::CONTENT_SECURITY_POLICY,
            &policy.parse().expect("base64 is a valid header"),
        )
    }

    /// Lets the scripts of any site read it.
    pub fn open_to_any_origin(self) -> Self {
        self.with_header(header::ACCESS_CONTROL_ALLOW_ORIGIN, &HeaderValue::from_static("*"))
    }

    pub fn bytes_held(&self) -> usize {
        self.variants.iter().map(|variant| variant.body.len() + 1024).sum()
    }

    pub fn respond(&self, request: &HeaderMap) -> Response {
        let accepted =
            request.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let [encoded @ .., plain] = &self.variants;
        let variant =
            encoded.iter().find(|variant| accepts(accepted, variant.encoding)).unwrap_or(plain);
        let mut response = Response::new(variant.body.clone().into());
        *response.headers_mut() = variant.headers.clone();
        if request.contains_key(IF_NONE_MATCH)
            && let (Some(known), Some(current)) =
                (request.typed_get::<IfNoneMatch>(), variant.headers.typed_get::<ETag>())
            && !known.precondition_passes(&current)
        {
            *response.status_mut() = StatusCode::NOT_MODIFIED;
            response.headers_mut().remove(header::CONTENT_TYPE);
            response.headers_mut().remove(header::CONTENT_ENCODING);
        }
        response
    }

    pub fn route(self, path: &str) -> Router {
        let asset = std::sync::Arc::new(self);
        Router::new()
            .route(path, get(move |request: HeaderMap| async move { asset.respond(&request) }))
    }
}

/// Embedded files, served under names that change with their content.
#[derive(Default)]
pub struct Bundle {
    paths: HashMap<String, String>,
    pub routes: Router,
}

impl Bundle {
    pub fn new(folder: &str, files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let mut bundle = Self::default();
        for (name, content) in files.iter().map(|(name, content)| (name.as_ref(), content.as_ref()))
        {
            let (stem, extension) = name.split_once('.').expect("embedded files have an extension");
            let content_type = match extension {
                "css" => "text/css; charset=utf-8",
                "json" => "application/json",
                "svg" => "image/svg+xml",
                _ => "text/javascript; charset=utf-8",
            };
            let path = format!("{folder}/{stem}.{}.{extension}", hash_of(content.as_bytes()));
            let asset = Asset::new(content.to_owned(), content_type, Lifetime::Forever)
                .open_to_any_origin();
            bundle.routes = bundle.routes.merge(asset.route(&path));
            bundle.paths.insert(name.into(), path);
        }
        bundle
    }

    pub fn path(&self, name: &str) -> &str {
        &self.paths[name]
    }
}

fn accepts(header: &str, encoding: &str) -> bool {
    header.split(',').any(|offer| {
        let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
        name.trim().eq_ignore_ascii_case(encoding)
            && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

fn hash_of(content: &[u8]) -> String {
    hex::encode(&Sha256::digest(content)[..8])
}

fn gzip(content: &[u8]) -> Bytes {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder
        .write_all(content)
        .and_then(|()| encoder.finish())
        .expect("memory takes any write")
        .into()
}

fn brotli(content: &[u8]) -> Bytes {
    let mut encoder = brotli::CompressorWriter::new(Vec::new(), 4096, 6, 18);
    encoder.write_all(content).expect("memory takes any write");
    encoder.into_inner().into()
}
