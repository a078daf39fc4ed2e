//! Every setting is a flag and an environment variable. Those that may hold a secret are read as
//! plain text and parsed later, because clap quotes a value that it refuses.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;

use anyhow::{Context, Result, anyhow, ensure};
use axum::http::HeaderValue;
use clap::{Args, value_parser};
use database::DatabaseUrl;
use ipnet::IpNet;
use redis_client::{Durability, Policy, RedisUrl};
use url::Url;
use web::TokenSettings;

#[derive(Args, Clone)]
#[command(next_help_heading = "Stores")]
pub struct StoreSettings {
    /// redis://, rediss://, redis+sentinel://h:p,h:p/name or redis+cluster://h:p,h:p
    #[arg(long, env = "SECKILL_REDIS_URL", hide_env_values = true)]
    pub redis_url: Option<String>,
    /// postgres://; everything lives in the schema `seckill`
    #[arg(long, env = "SECKILL_DATABASE_URL", hide_env_values = true)]
    pub database_url: Option<String>,
    /// Where an order is before its 202: auto, disk, replica, postgres or none
    #[arg(long, env = "SECKILL_DURABILITY", default_value = "auto")]
    pub durability: Durability,
    /// Vouch for `appendfsync always` on a Redis that refuses CONFIG GET
    #[arg(long, env = "SECKILL_ASSUME_FSYNC")]
    pub assume_fsync: bool,
}

impl StoreSettings {
    pub fn redis(&self) -> Result<(RedisUrl, Policy)> {
        let url = redis_url(
            "SECKILL_REDIS_URL",
            self.redis_url.as_deref().context("set SECKILL_REDIS_URL")?,
        )?;
        Ok((url, Policy { assume_fsync: self.assume_fsync, ..Policy::ledger(self.durability) }))
    }

    pub fn database(&self) -> Result<DatabaseUrl> {
        let url = self.database_url.as_deref().context("set SECKILL_DATABASE_URL")?;
        ensure!(url.starts_with("postgres"), "SECKILL_DATABASE_URL must start with postgres://");
        url.parse().context("SECKILL_DATABASE_URL is malformed")
    }
}

pub fn redis_url(name: &str, text: &str) -> Result<RedisUrl> {
    text.parse().map_err(|reason| anyhow!("{name} {reason}"))
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Buyers' tokens")]
pub struct Login {
    /// The HS256 key, as text of 32 bytes or more
    #[arg(long, env = "SECKILL_JWT_SECRET", hide_env_values = true)]
    pub jwt_secret: Option<String>,
    /// An identity provider's RS256 and ES256 keys
    #[arg(long, env = "SECKILL_JWKS_URL", requires_all = ["jwt_issuer", "jwt_audience"])]
    pub jwks_url: Option<Url>,
    /// The `iss` that tokens must have
    #[arg(long, env = "SECKILL_JWT_ISSUER")]
    pub jwt_issuer: Option<String>,
    /// The `aud` that tokens must have
    #[arg(long, env = "SECKILL_JWT_AUDIENCE")]
    pub jwt_audience: Option<String>,
    /// The claim that holds the audience instead, such as azp (Clerk) or client_id (Cognito)
    #[arg(long, env = "SECKILL_JWT_AUDIENCE_CLAIM", requires = "jwt_audience")]
    pub jwt_audience_claim: Option<String>,
}

impl Login {
    pub fn tokens(&self) -> Result<TokenSettings> {
        let Self {
            jwt_secret: secret,
            jwks_url,
            jwt_issuer: issuer,
            jwt_audience: audience,
            jwt_audience_claim,
        } = self.clone();
        ensure!(
            secret.is_some() || jwks_url.is_some(),
            "set SECKILL_JWT_SECRET or SECKILL_JWKS_URL"
        );
        ensure!(
            secret.as_ref().is_none_or(|secret| secret.len() >= 32),
            "SECKILL_JWT_SECRET must be 32 bytes or longer"
        );
        Ok(TokenSettings {
            secret,
            jwks_url,
            issuer,
            audience,
            audience_claim: jwt_audience_claim.filter(|claim| claim != "aud"),
        })
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Limits, per instance")]
pub struct Limits {
    /// Requests a second to the order routes, in bursts of twice that
    #[arg(long, env = "SECKILL_LIMIT_PER_BUYER", default_value = "10")]
    pub limit_per_buyer: NonZeroU32,
    /// Likewise for an IPv4 address or an IPv6 /64 [default: 1000, or 1000000 in demo mode]
    #[arg(long, env = "SECKILL_LIMIT_PER_ADDRESS")]
    pub limit_per_address: Option<NonZeroU32>,
    /// Addresses or networks whose X-Forwarded-For counts
    #[arg(long, env = "SECKILL_TRUSTED_PROXIES", value_delimiter = ',', value_parser = network)]
    pub trusted_proxies: Vec<IpNet>,
    /// Purchases under way at once; one sale may have half of them
    #[arg(long, env = "SECKILL_MAX_IN_FLIGHT", default_value_t = 16_384, value_parser = value_parser!(u32).range(1..))]
    pub max_in_flight: u32,
    /// One sale's orders that may wait for the writer
    #[arg(long, env = "SECKILL_MAX_BACKLOG", default_value_t = 1_000_000, value_parser = value_parser!(u64).range(1..))]
    pub max_backlog: u64,
    /// Open connections to the public listener; at the limit, idle ones make room
    #[arg(long, env = "SECKILL_MAX_CONNECTIONS", default_value_t = 20_000, value_parser = value_parser!(u32).range(1..))]
    pub max_connections: u32,
    /// How long a connection may wait for its next request; longer than load balancers keep theirs
    #[arg(long, env = "SECKILL_IDLE_SECONDS", default_value_t = 620, value_parser = value_parser!(u64).range(1..=86_400))]
    pub idle_seconds: u64,
    /// After SIGTERM, how long /readyz fails before the listeners close [default: 5; 0 for `up`]
    #[arg(long, env = "SECKILL_DRAIN_SECONDS", value_parser = value_parser!(u64).range(..=3_600))]
    pub drain_seconds: Option<u64>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Storefront")]
pub struct Shop {
    /// Where the page sends a visitor without a token, with ?return_to=
    #[arg(long, env = "SECKILL_LOGIN_URL", value_parser = web_url)]
    pub login_url: Option<Url>,
    /// Where the page sends a winner to pay, with ?sale= and ?order=
    #[arg(long, env = "SECKILL_CHECKOUT_URL", value_parser = web_url)]
    pub checkout_url: Option<Url>,
    /// Other origins whose pages may call the order routes
    #[arg(long, env = "SECKILL_ALLOWED_ORIGINS", value_delimiter = ',', value_parser = origin)]
    pub allowed_origins: Vec<HeaderValue>,
    /// The page cache that instances share [default: the ledger's Redis]
    #[arg(long, env = "SECKILL_CACHE_URL", hide_env_values = true)]
    pub cache_url: Option<String>,
    /// Independent Redis servers for a Redlock [default: a lock in the page cache]
    #[arg(long, env = "SECKILL_LOCK_URLS", value_delimiter = ',', hide_env_values = true)]
    pub lock_urls: Vec<String>,
    /// Memory for rendered pages
    #[arg(long, env = "SECKILL_CACHE_MEGABYTES", default_value_t = 32)]
    pub cache_megabytes: u32,
}

#[derive(Args, Clone)]
pub struct Settings {
    /// The shop and the order API
    #[arg(long, env = "SECKILL_LISTEN", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// The admin API, the console and the metrics
    #[arg(long, env = "SECKILL_ADMIN_LISTEN", default_value = "127.0.0.1:8081")]
    pub admin_listen: SocketAddr,
    /// The admin listener's bearer token, of 16 bytes or more
    #[arg(long, env = "SECKILL_ADMIN_TOKEN", hide_env_values = true)]
    pub admin_token: Option<String>,
    /// The other instances' admin listeners, for the console's sums
    #[arg(long, env = "SECKILL_PEERS", value_delimiter = ',', value_parser = web_url)]
    pub peers: Vec<Url>,
    /// How long a settled sale stays in Redis after it has closed
    #[arg(long, env = "SECKILL_ARCHIVE_SECONDS", default_value_t = 30)]
    pub archive_seconds: u32,
    /// A level, or a filter such as info,order=debug, which follows each order
    #[arg(long, env = "SECKILL_LOG")]
    pub log: Option<String>,
    #[command(flatten)]
    pub stores: StoreSettings,
    #[command(flatten)]
    pub login: Login,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub shop: Shop,
}

fn network(text: &str) -> Result<IpNet> {
    text.trim()
        .parse()
        .or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from))
        .context("expected a network such as 10.0.0.0/8")
}

pub fn web_url(text: &str) -> Result<Url> {
    domain::input::check_web_url("the value", text.trim())?;
    Ok(text.parse()?)
}

fn origin(text: &str) -> Result<HeaderValue> {
    Ok(web_url(text)?.origin().ascii_serialization().parse()?)
}
