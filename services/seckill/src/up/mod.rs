//! Everything on one machine, with nothing to set.

pub mod running;
mod stores;

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::{Args, ValueEnum};
use domain::Buyer;
use local_servers::Topology;

use crate::operate::token::A_DAY;
use crate::serve::{self, Listeners, Role};
use crate::settings::Settings;
use crate::telemetry;
use running::Running;
use stores::LocalStores;

#[derive(Args)]
pub struct Arguments {
    /// Where the stores' data and the generated secrets live [default: seckill in your data folder]
    #[arg(long, env = "SECKILL_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// The private Redis: standalone, sentinel or cluster [default: as last time, or standalone]
    #[arg(long, env = "SECKILL_TOPOLOGY")]
    topology: Option<Topology>,
    #[command(flatten)]
    settings: Settings,
}

pub async fn run(Arguments { data_dir, topology, mut settings }: Arguments) -> Result<()> {
    let metrics = telemetry::start(settings.log.as_deref().unwrap_or("warn"))?;
    let stop =
        serve::Stop::on_signals(Duration::from_secs(settings.limits.drain_seconds.unwrap_or(0)))?;
    let folder = std::path::absolute(data_dir.map_or_else(running::home, Ok)?)?;
    local_servers::private_folder(&folder)?;
    let lock = File::create(folder.join("up.lock"))
        .with_context(|| format!("writing in {}", folder.display()))?;
    lock.try_lock().map_err(|_| anyhow!("another `seckill up` is using {}", folder.display()))?;

    let roles = Role::value_variants().to_vec();
    let listeners = Listeners::bind(&settings, &roles)?;
    let shop = url_of(listeners.public.as_ref().context("every role runs")?.local_addr()?);
    let admin = url_of(listeners.admin.local_addr()?);
    let token_is_generated = settings.admin_token.is_none();
    for (secret, file) in
        [(&mut settings.admin_token, "admin-token"), (&mut settings.login.jwt_secret, "jwt-secret")]
    {
        *secret =
            Some(secret.take().map_or_else(|| local_servers::secret(&folder.join(file)), Ok)?);
    }
    let mut stores = LocalStores::start(&folder, topology, &mut settings.stores).await?;

    let _running = Running::announce(&settings, &shop, &admin)?;
    let buyer = settings
        .login
        .tokens()?
        .sign(&Buyer::new("first-buyer".into())?, &[], A_DAY)
        .context("signing a token")?;
    let fragment = settings
        .admin_token
        .as_ref()
        .filter(|_| token_is_generated)
        .map(|token| format!("#token={token}"));
    let greet = || {
        crate::operate::say(format!(
            "seckill is up. Ctrl-C stops it, and its data stays in {}\n\n  \
            Shop     {shop}/sales/demo\n           {shop}/sales/demo-sizes\n  Console  {admin}/{}\n\nBuy a unit:\n\n  \
            curl {shop}/api/sales/demo/orders -H 'Authorization: Bearer {buyer}' \
            -H 'Idempotency-Key: 1' -H 'Content-Type: application/json' -d '{{\"quantity\": 1}}'\n",
            folder.display(),
            fragment.unwrap_or_default(),
        ))
    };
    let arguments = serve::Arguments { roles, demo_url: Some(shop.parse()?), settings };
    tokio::select! {
        served = serve::serve(&arguments, metrics, || Ok(listeners), stop, greet) => served,
        failed = stores.keep_running() => failed,
    }
}

fn url_of(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}
