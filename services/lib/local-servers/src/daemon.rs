use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};

use crate::until;

/// The shell becomes the server, after leaving behind a watchdog that stops it when our end of
/// its standard input closes. That happens however we die.
const TIED_TO_US: &str = r#"signal=$1 target=$2$$; shift 2; exec 3<&0
( (read -r _ <&3; kill -CONT $$; kill "-$signal" "$target") >/dev/null 2>&1 & )
exec "$@" 3<&- </dev/null"#;
const LEFTOVER_GRACE: Duration = Duration::from_secs(2);

/// A child that can be killed and started again.
pub struct Daemon {
    pub command: Command,
    log: PathBuf,
    child: Option<Child>,
    /// Only ever this one. Given SIGINT and SIGTERM together, Redis may exit from inside its signal
    /// handler, and deadlock there.
    stop_signal: Signal,
    /// Whether signals go to its whole process group.
    with_descendants: bool,
}

impl Daemon {
    pub fn new(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>, log: PathBuf) -> Self {
        Self::stopped_by(Signal::TERM, arguments, log)
    }

    pub fn stopped_by(
        stop_signal: Signal,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        log: PathBuf,
    ) -> Self {
        Self::build(stop_signal, false, arguments, log)
    }

    /// For a command that we know nothing of: all that it starts is killed with it.
    pub fn with_descendants(
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        log: PathBuf,
    ) -> Self {
        Self::build(Signal::KILL, true, arguments, log)
    }

    fn build(
        stop_signal: Signal,
        with_descendants: bool,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        log: PathBuf,
    ) -> Self {
        let mut command = Command::new("sh");
        // In its own group, Ctrl-C reaches it only through us, after the service has drained.
        command
            .args([
                "-c",
                TIED_TO_US,
                "sh",
                &stop_signal.as_raw().to_string(),
                if with_descendants { "-" } else { "" },
            ])
            .args(arguments)
            .stdin(Stdio::piped())
            .process_group(0);
        Self { command, log, child: None, stop_signal, with_descendants }
    }

    /// The log's file lock lasts as long as any process of the server that writes to it. Waits
    /// until none is left, and stops one that its owner left behind.
    pub async fn wait_for_leftovers(&self) -> Result<File> {
        let log = File::options().create(true).append(true).open(&self.log)?;
        let mut stop_at = Some(Instant::now() + LEFTOVER_GRACE);
        until(&format!("the server that writes {} to stop", self.log.display()), async || {
            if stop_at.take_if(|time| *time < Instant::now()).is_some() {
                let pid = fs::read_to_string(self.log.with_extension("pid")).ok()?.parse().ok()?;
                kill_process(Pid::from_raw(pid)?, self.stop_signal).ok()?;
            }
            log.try_lock().ok()
        })
        .await?;
        Ok(log)
    }

    pub async fn start(&mut self, mut is_ready: impl AsyncFnMut() -> bool) -> Result<()> {
        let log = self.wait_for_leftovers().await?;
        let spawned = self.command.stdout(log.try_clone()?).stderr(log).spawn();
        self.command.stdout(Stdio::null()).stderr(Stdio::null());
        let child = self.child.insert(spawned.context("starting sh")?);
        fs::write(self.log.with_extension("pid"), child.id().to_string())?;
        let what = format!("the server that writes {}", self.log.display());
        if !until(&what, async || {
            if self.is_running() { is_ready().await.then_some(true) } else { Some(false) }
        })
        .await?
        {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            bail!("{what} exited:\n{}", lines[lines.len().saturating_sub(12)..].join("\n"));
        }
        Ok(())
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    pub fn pid(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    pub fn is_running(&mut self) -> bool {
        self.child.take_if(|child| !matches!(child.try_wait(), Ok(None)));
        self.child.is_some()
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(child) = &self.child {
            let send = if self.with_descendants { kill_process_group } else { kill_process };
            let _ = send(Pid::from_child(child), signal);
        }
    }

    pub fn stop(&mut self, signal: Signal) -> Option<ExitStatus> {
        self.signal(signal);
        self.signal(Signal::CONT);
        let mut child = self.child.take()?;
        // `wait` would close this first, and the watchdog would add its own signal.
        let _watchdog = child.stdin.take();
        child.wait().ok()
    }

    pub fn kill(&mut self) {
        self.stop(Signal::KILL);
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.stop(self.stop_signal);
    }
}
