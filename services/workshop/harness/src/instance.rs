use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use local_servers::{Daemon, Host, free_port};
use reqwest::Method;

use crate::{ADMIN_TOKEN, Answer, Api, JWT_SECRET};

/// One `seckill` process.
pub struct Instance {
    pub daemon: Daemon,
    pub api: Api,
    binary: PathBuf,
    settings: BTreeMap<String, String>,
}

/// A finished subcommand.
#[derive(Debug)]
pub struct Ran {
    pub succeeded: bool,
    pub output: String,
    pub errors: String,
}

impl Instance {
    /// Settings are named without `SECKILL_`. An empty value leaves one unset.
    pub fn new(
        binary: &Path,
        folder: &Path,
        host: &Host,
        subcommand: &str,
        settings: &[(&str, &str)],
    ) -> Self {
        let [listen, admin] =
            [free_port(), free_port()].map(|port| format!("{}:{port}", host.address));
        let api = Api::new(format!("http://{listen}"), format!("http://{admin}"));
        let defaults = [
            ("LISTEN", &*listen),
            ("ADMIN_LISTEN", &admin),
            ("ADMIN_URL", &api.admin_url),
            ("JWT_SECRET", JWT_SECRET),
            ("ADMIN_TOKEN", ADMIN_TOKEN),
            ("LIMIT_PER_ADDRESS", "10000000"),
            ("LIMIT_PER_BUYER", "10000"),
            ("DRAIN_SECONDS", "0"),
        ];
        let named = defaults
            .iter()
            .chain(settings)
            .map(|(name, value)| (format!("SECKILL_{name}"), value.to_string()));
        let mut settings: BTreeMap<_, _> = named.collect();
        settings.retain(|_, value| !value.is_empty());
        settings.extend(
            ["HOME", "XDG_DATA_HOME"].map(|name| (name.into(), folder.display().to_string())),
        );
        settings.insert("PATH".into(), std::env::var("PATH").unwrap());
        let arguments =
            host.through.iter().map(PathBuf::from).chain([binary.into(), subcommand.into()]);
        let mut daemon = Daemon::new(arguments, folder.join(format!("seckill-{listen}.log")));
        daemon.command.env_clear().envs(&settings).current_dir(folder);
        Self { daemon, api, binary: binary.into(), settings }
    }

    /// The error is the log of a process that exited.
    pub async fn try_start(&mut self) -> Result<(), String> {
        let api = self.api.clone();
        let ready = async || Answer::to(api.as_admin(Method::GET, "/readyz")).await.status == 200;
        self.daemon.start(ready).await.map_err(|error| error.to_string())
    }

    pub async fn start(&mut self) {
        self.try_start().await.unwrap_or_else(|log| panic!("{log}"));
    }

    /// A subcommand with this instance's settings.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments).env_clear().envs(&self.settings);
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command(arguments)).await
    }
}

impl Ran {
    pub async fn of(command: Command) -> Self {
        let output = tokio::process::Command::from(command)
            .output()
            .await
            .expect("the program is installed");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            succeeded: output.status.success(),
            output: text(&output.stdout),
            errors: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.succeeded, "{}{}", self.output, self.errors);
        self.output
    }

    #[track_caller]
    pub fn fails_with(self, expected: &str) {
        let said = self.output + &self.errors;
        assert!(
            !self.succeeded && said.contains(expected),
            "expected a failure with {expected:?}: {said}"
        );
    }
}

impl Deref for Instance {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the log of {}\n{}", self.api.url, self.daemon.log());
        }
    }
}
