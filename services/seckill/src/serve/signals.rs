use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The two stages of stopping.
pub struct Stop {
    /// Readiness fails, but requests are still served.
    pub leaving: CancellationToken,
    /// The listeners close.
    pub closing: CancellationToken,
}

impl Stop {
    /// After SIGTERM, `drain` lies between the stages. SIGINT skips the wait.
    pub fn on_signals(drain: Duration) -> Result<Self> {
        let closing = CancellationToken::new();
        let leaving = closing.child_token();
        for (kind, wait) in
            [(SignalKind::interrupt(), Duration::ZERO), (SignalKind::terminate(), drain)]
        {
            let (mut signal, leaving, closing) = (signal(kind)?, leaving.clone(), closing.clone());
            tokio::spawn(async move {
                signal.recv().await;
                leaving.cancel();
                tokio::time::sleep(wait).await;
                closing.cancel();
            });
        }
        Ok(Self { leaving, closing })
    }
}
