//! How the other subcommands find a running `seckill up`: a private file of its settings.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::settings::Settings;

type Variables = BTreeMap<String, String>;

pub fn home() -> Result<PathBuf> {
    Ok(dirs::data_local_dir().context("there is no home folder; set HOME")?.join("seckill"))
}

/// The file counts only while its lock is held, so one left by a crash misleads nobody.
pub struct Running {
    _lock: Option<File>,
}

impl Running {
    pub fn announce(settings: &Settings, shop: &str, admin: &str) -> Result<Self> {
        let variables = [
            ("SECKILL_URL", Some(shop)),
            ("SECKILL_ADMIN_URL", Some(admin)),
            ("SECKILL_ADMIN_TOKEN", settings.admin_token.as_deref()),
            ("SECKILL_JWT_SECRET", settings.login.jwt_secret.as_deref()),
            ("SECKILL_REDIS_URL", settings.stores.redis_url.as_deref()),
            ("SECKILL_DATABASE_URL", settings.stores.database_url.as_deref()),
        ];
        let text = serde_json::to_string(&BTreeMap::from(variables))?;
        let write = || {
            let path = home()?.join("running.json");
            local_servers::private_folder(&home()?)?;
            local_servers::write_private(&path, &text)?;
            let file = File::open(path)?;
            file.lock()?;
            anyhow::Ok(file)
        };
        let warn = |cause: &anyhow::Error| tracing::warn!(%cause, "other subcommands will need SECKILL_ADMIN_TOKEN");
        Ok(Self { _lock: write().inspect_err(warn).ok() })
    }
}

fn variables() -> Option<Variables> {
    let path = home().ok()?.join("running.json");
    File::open(&path).ok()?.try_lock_shared().err()?;
    serde_json::from_str(&fs::read_to_string(path).ok()?).ok()
}

pub fn setting(name: &str) -> Option<String> {
    variables()?.remove(name)
}

pub fn print() -> Result<()> {
    for (name, value) in variables().context("`seckill up` is not running")? {
        crate::operate::say(format!("export {name}='{}'", value.replace('\'', r"'\''")))?;
    }
    Ok(())
}
