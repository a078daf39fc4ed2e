use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sqlx::{Connection, PgConnection};

use crate::files::{private_folder, secret};
use crate::ports::port_of;
use crate::{Daemon, Signal};

pub struct Postgres {
    pub daemon: Daemon,
    pub port: u16,
    pub data: PathBuf,
    password: String,
    _owner: Owner,
}

/// Postgres refuses to run as root, so root lends it another user. That user may be unable to
/// walk the path to the folder, and reaches it through an inherited descriptor.
struct Owner {
    ids: Option<(u32, u32)>,
    folder: PathBuf,
    _descriptor: File,
}

impl Owner {
    fn of(folder: &Path) -> Result<Self> {
        // Above the numbers that the daemon's shell redirects.
        let descriptor = File::from(rustix::io::fcntl_dupfd_cloexec(File::open(folder)?, 10)?);
        if !rustix::process::geteuid().is_root() {
            return Ok(Self { ids: None, folder: folder.into(), _descriptor: descriptor });
        }
        let id = |flag, user| {
            String::from_utf8(Command::new("id").args([flag, user]).output().ok()?.stdout)
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        let ids =
            ["postgres", "nobody"].into_iter().find_map(|user| id("-u", user).zip(id("-g", user)));
        let (user, group) =
            ids.context("Postgres can't run as root, and there is no user postgres or nobody")?;
        for path in [folder, &folder.join("password")] {
            chown(path, Some(user), Some(group))?;
        }
        rustix::io::fcntl_setfd(&descriptor, rustix::io::FdFlags::empty())?;
        Ok(Self {
            ids,
            folder: format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into(),
            _descriptor: descriptor,
        })
    }

    fn runs<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if let Some((user, group)) = self.ids {
            command.uid(user).gid(group);
        }
        command.current_dir("/").env("LC_ALL", "C")
    }
}

impl Postgres {
    /// Creates the database on first use. `settings` are `name=value`.
    pub async fn start(folder: &Path, settings: &[&str]) -> Result<Self> {
        private_folder(folder)?;
        let (password, data) = (secret(&folder.join("password"))?, folder.join("data"));
        let (owner, programs) = (Owner::of(folder)?, programs(&data)?);
        if !data.exists() {
            // Under another name until it is whole, in case we are killed halfway.
            let draft = format!("new-{}", fastrand::u32(..));
            let mut initdb = Command::new(programs.join("initdb"));
            initdb.args(["--username=seckill", "--auth=password", "--encoding=UTF8", "--locale=C"]);
            initdb
                .arg("--pwfile")
                .arg(owner.folder.join("password"))
                .arg(owner.folder.join(&draft));
            let output = owner.runs(&mut initdb).output().context("running initdb")?;
            ensure!(
                output.status.success(),
                "initdb failed: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            fs::rename(folder.join(draft), &data)?;
        }

        // After SIGTERM, it would wait for its clients to leave.
        let (program, log) = (programs.join("postgres"), folder.with_extension("log"));
        let mut daemon = Daemon::stopped_by(Signal::INT, [program], log);
        daemon.wait_for_leftovers().await?;
        let port = port_of(folder, true)?;
        let command = owner.runs(&mut daemon.command).arg("-D").arg(owner.folder.join("data"));
        command.args(["-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        let mut postgres = Self { daemon, port, data, password, _owner: owner };
        postgres.restart().await?;
        Ok(postgres)
    }

    /// After a stop or a crash.
    pub async fn restart(&mut self) -> Result<()> {
        // Nothing of the old server is left by now, but its process ID may be in use again.
        self.daemon.wait_for_leftovers().await?;
        let _ = fs::remove_file(self.data.join("postmaster.pid"));
        let url = self.url();
        self.daemon.start(async || PgConnection::connect(&url).await.is_ok()).await
    }

    /// Ends every process of the server with no checkpoint, as a crash would.
    pub fn crash(&mut self) {
        self.daemon.stop(Signal::QUIT);
    }

    /// Such as `pg_dump`, in the server's own version.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        Ok(programs(&self.data)?.join(name))
    }

    pub fn url(&self) -> String {
        self.url_at(self.port)
    }

    pub fn url_at(&self, port: u16) -> String {
        format!("postgres://seckill:{}@127.0.0.1:{port}/postgres", self.password)
    }
}

/// Debian and Homebrew keep them off the `PATH`. Existing data needs its own major version.
fn programs(data: &Path) -> Result<PathBuf> {
    let version = fs::read_to_string(data.join("PG_VERSION")).ok();
    let versions: Vec<_> =
        version.map_or((15..30).rev().collect(), |text| text.trim().parse().into_iter().collect());
    let installed = versions.iter().flat_map(|major: &u32| {
        [
            format!("/usr/lib/postgresql/{major}/bin"),
            format!("/opt/homebrew/opt/postgresql@{major}/bin"),
            format!("/usr/local/opt/postgresql@{major}/bin"),
        ]
    });
    let on_path = which::which("initdb")
        .ok()
        .and_then(|initdb| Some(initdb.canonicalize().ok()?.parent()?.to_owned()));
    let mut folders: Vec<_> = on_path.into_iter().chain(installed.map(PathBuf::from)).collect();
    if data.exists() {
        folders.rotate_left(1);
    }
    let found = folders.into_iter().find(|folder| folder.join("initdb").exists());
    found.context("Postgres 15 or newer is not installed; scripts/run installs it, or put its initdb on the PATH")
}
