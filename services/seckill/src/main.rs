//! The one binary. Each subcommand has a module; `settings` has what `serve` and `up` share.

mod client;
mod doctor;
mod health;
mod metric_names;
mod operate;
mod serve;
mod settings;
mod telemetry;
mod up;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A flash-sale service that keeps its promises under faults.
#[derive(Parser)]
#[command(name = "seckill", version)]
enum Command {
    /// Start a private Redis and Postgres, every role, and the demo shop
    Up(up::Arguments),
    /// Run roles on your own Redis and Postgres, after migrating it
    Serve(serve::Arguments),
    /// Create and manage sales
    Sale(operate::Operation<operate::sale::Action>),
    /// Find, refund, cancel and export orders
    Orders(operate::Operation<operate::orders::Action>),
    /// Block, unblock or erase a buyer
    Buyer(operate::Operation<operate::buyer::Action>),
    /// Make and revoke tokens for the admin API
    AdminToken(operate::Operation<operate::admin_token::Action>),
    /// Set the storefront's name, colour and language
    Shop(operate::Operation<operate::shop::Action>),
    /// Send order events to a shop's systems
    Webhook(operate::Operation<operate::webhook::Action>),
    /// Check the books across both stores; exits 1 when they don't balance
    Audit(operate::audit::Arguments),
    /// Check a draw, as any buyer can
    #[command(subcommand)]
    Draw(operate::draw::Action),
    /// Print a buyer's token
    Token(operate::token::Arguments),
    /// Check Redis and Postgres; exits 1 on anything that can lose an order at the durability in force
    Doctor(settings::StoreSettings),
    /// List the labs, or run one
    Lab {
        #[command(subcommand)]
        lab: Option<lab::Lab>,
    },
    /// Run a service of your own, and try to break it; exits 1 at the first stage that fails
    Check(check::Arguments),
    /// Print the running `seckill up`'s settings, for a shell to evaluate
    Env,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let command = Command::parse();
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from);
    match runtime.and_then(|runtime| runtime.block_on(run(command))) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has seen enough.
        Err(error)
            if error.downcast_ref().map(std::io::Error::kind)
                == Some(std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(command: Command) -> Result<()> {
    match command {
        Command::Up(arguments) => up::run(arguments).await,
        Command::Serve(arguments) => serve::run(arguments).await,
        Command::Sale(sale) => operate::sale::run(sale.target.client()?, sale.action).await,
        Command::Orders(orders) => {
            operate::orders::run(orders.target.client()?, orders.action).await
        }
        Command::Webhook(webhook) => {
            operate::webhook::run(webhook.target.client()?, webhook.action).await
        }
        Command::Buyer(buyer) => operate::buyer::run(buyer.target.client()?, buyer.action).await,
        Command::AdminToken(token) => {
            operate::admin_token::run(token.target.client()?, token.action).await
        }
        Command::Shop(shop) => operate::shop::run(shop).await,
        Command::Audit(arguments) => operate::audit::run(arguments).await,
        Command::Draw(action) => operate::draw::run(action).await,
        Command::Token(arguments) => operate::token::run(arguments),
        Command::Doctor(stores) => doctor::run(stores).await,
        Command::Lab { lab } => lab::run(lab).await,
        Command::Check(arguments) => check::run(arguments).await,
        Command::Env => up::running::print(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "seckill", &mut script);
            operate::say(String::from_utf8(script)?)
        }
    }
}
