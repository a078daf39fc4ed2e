use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use domain::Buyer;

use crate::settings::Login;
use crate::up::running;

pub const A_DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Args)]
pub struct Arguments {
    /// The token's `sub`; it is valid for a day
    buyer: String,
    /// A name for the token's `groups`, as for early access; repeat it for each
    #[arg(long = "group", value_name = "NAME")]
    groups: Vec<String>,
    #[command(flatten)]
    login: Login,
}

pub fn run(Arguments { buyer, groups, mut login }: Arguments) -> Result<()> {
    let secret = login.jwt_secret.or_else(|| running::setting("SECKILL_JWT_SECRET"));
    login.jwt_secret = Some(secret.context("start `seckill up`, or set SECKILL_JWT_SECRET")?);
    super::say(
        login.tokens()?.sign(&Buyer::new(buyer)?, &groups, A_DAY).context("signing the token")?,
    )
}
