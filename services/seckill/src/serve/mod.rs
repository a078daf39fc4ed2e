//! Starts the roles and their two listeners, and drains them on a signal.

mod checks;
mod demo;
mod roles;
mod signals;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use metrics_exporter_prometheus::PrometheusHandle;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use url::Url;
use web::ConnectionLimits;

use crate::settings::{Settings, web_url};
use crate::telemetry;
pub use signals::Stop;

const ADMIN_CONNECTIONS: u32 = 1_000;
/// What both listeners must leave for the stores and the webhooks, or half if there are few.
const SPARE_DESCRIPTORS: u32 = 4_096;
/// A balancer needs a few failed checks before it stops sending requests.
const DRAIN_SECONDS: u64 = 5;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Role {
    Page,
    Orders,
    Writer,
    Admin,
}

#[derive(Args)]
pub struct Arguments {
    #[arg(
        long = "role",
        env = "SECKILL_ROLE",
        value_delimiter = ',',
        default_value = "page,orders,writer,admin"
    )]
    pub roles: Vec<Role>,
    /// Demo mode, for the shop at this URL: anyone may be a guest, and pay without money
    #[arg(long, env = "SECKILL_DEMO_URL", value_parser = web_url)]
    pub demo_url: Option<Url>,
    #[command(flatten)]
    pub settings: Settings,
}

pub struct Listeners {
    /// Only for a role that buyers reach.
    pub public: Option<TcpListener>,
    pub admin: TcpListener,
}

impl Listeners {
    pub fn bind(settings: &Settings, roles: &[Role]) -> Result<Self> {
        let bind = |address: SocketAddr, name| {
            web::bind(address)
                .with_context(|| format!("can't listen on {address}; {name} sets another address"))
        };
        let is_public = roles.contains(&Role::Page) || roles.contains(&Role::Orders);
        Ok(Self {
            public: is_public.then(|| bind(settings.listen, "SECKILL_LISTEN")).transpose()?,
            admin: bind(settings.admin_listen, "SECKILL_ADMIN_LISTEN")?,
        })
    }
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let metrics = telemetry::start(arguments.settings.log.as_deref().unwrap_or("info"))?;
    let bind = || Listeners::bind(&arguments.settings, &arguments.roles);
    let drain =
        Duration::from_secs(arguments.settings.limits.drain_seconds.unwrap_or(DRAIN_SECONDS));
    serve(&arguments, metrics, bind, Stop::on_signals(drain)?, || Ok(())).await
}

/// Calls `ready` once requests will be answered, and returns once the last one has been.
pub async fn serve(
    arguments: &Arguments,
    metrics: PrometheusHandle,
    listeners: impl FnOnce() -> Result<Listeners>,
    Stop { leaving, closing: stop }: Stop,
    ready: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let Some(started) = leaving
        .run_until_cancelled(roles::start(arguments, metrics, leaving.clone()))
        .await
        .transpose()?
    else {
        return Ok(());
    };
    let (Listeners { public, admin }, limits) = (listeners()?, &arguments.settings.limits);
    let idle = Duration::from_secs(limits.idle_seconds);
    let descriptors = descriptors_for_listeners();
    let admin_open = ADMIN_CONNECTIONS.min(descriptors / 8).max(1);
    let open = limits.max_connections.min(descriptors - admin_open).max(1);
    let address = |listener: &TcpListener| listener.local_addr().ok().map(tracing::field::display);
    tracing::info!(
        public = public.as_ref().and_then(address),
        admin = address(&admin),
        connections = open,
        "listening"
    );
    let cores = if public.is_some() { web::runtime_per_core()? } else { Vec::new() };
    ready()?;

    // The operator stays on this runtime, where no crowd is ahead.
    let few = ConnectionLimits { listener: "admin", open: admin_open, idle };
    let admin =
        tokio::spawn(web::serve(admin, started.admin, few, vec![Handle::current()], stop.clone()));
    if let Some(public) = public {
        tokio::spawn(web::serve(
            public,
            started.public,
            ConnectionLimits { listener: "public", open, idle },
            cores,
            stop,
        ))
        .await??;
    }
    admin.await??;
    tracing::info!("stopped");
    Ok(())
}

/// Raises the limit on open files as far as it goes: the usual 1,024 is no crowd.
fn descriptors_for_listeners() -> u32 {
    let limit = getrlimit(Resource::Nofile);
    // macOS reports no maximum, but refuses more than this.
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: limit.maximum.or(limit.current.max(Some(10_240))), ..limit },
    );
    let descriptors = getrlimit(Resource::Nofile).current.and_then(|most| most.try_into().ok());
    let descriptors: u32 = descriptors.unwrap_or(u32::MAX);
    descriptors - SPARE_DESCRIPTORS.min(descriptors / 2)
}
