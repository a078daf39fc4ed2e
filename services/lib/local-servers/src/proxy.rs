use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::task::{JoinHandle, JoinSet};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Open,
    /// Each reply comes this much later.
    Slow(Duration),
    /// Nothing passes and nothing closes, until the flow changes.
    Frozen,
    /// Requests arrive, and the connection closes in place of the reply.
    CutAfterWrite,
}

/// When it is dropped, the connection closes in place of the reply.
pub struct HeldReply {
    _release: oneshot::Sender<()>,
}

/// How many more replies pass, and who is to be told of the one after them.
type Countdown = Arc<Mutex<Option<(u32, oneshot::Sender<HeldReply>)>>>;

/// Forwards a port of its own to one on loopback.
pub struct Proxy {
    pub port: u16,
    flow: watch::Sender<Flow>,
    countdown: Countdown,
    target: Arc<AtomicU16>,
    task: JoinHandle<()>,
}

impl Proxy {
    pub async fn to(target: u16) -> io::Result<Self> {
        Self::on("127.0.0.1", target).await
    }

    pub async fn on(address: &str, target: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((address, 0)).await?;
        let (port, (flow, watched)) = (listener.local_addr()?.port(), watch::channel(Flow::Open));
        let target = Arc::new(AtomicU16::new(target));
        let countdown = Countdown::default();
        let (current, shared) = (target.clone(), countdown.clone());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(forward(
                    client,
                    current.load(Relaxed),
                    watched.clone(),
                    shared.clone(),
                ));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { port, flow, countdown, target, task })
    }

    /// As when a name moves to another server, open connections stay where they are.
    pub fn point_at(&self, target: u16) {
        self.target.store(target, Relaxed);
    }

    /// Keeps back the `number`th reply from now, on whichever connection, unless the receiver is gone by then.
    pub fn hold_reply(&self, number: u32) -> oneshot::Receiver<HeldReply> {
        let (tell, held) = oneshot::channel();
        *self.countdown.lock() = Some((number, tell));
        held
    }

    pub fn set(&self, flow: Flow) {
        self.flow.send_replace(flow);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn forward(
    mut client: TcpStream,
    target: u16,
    flow: watch::Receiver<Flow>,
    countdown: Countdown,
) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    tokio::select! {
        ended = pump(from_client, to_server, flow.clone(), None) => ended,
        ended = pump(from_server, to_client, flow, Some(countdown)) => ended,
    }
}

/// Replies have a `countdown`, and requests have none.
async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut flow: watch::Receiver<Flow>,
    countdown: Option<Countdown>,
) -> io::Result<()> {
    let replies = countdown.is_some();
    let mut buffer = vec![0; 64 * 1024];
    while let length @ 1.. = from.read(&mut buffer).await? {
        match flow.wait_for(|flow| *flow != Flow::Frozen).await.map(|flow| *flow).ok() {
            Some(Flow::CutAfterWrite) if replies => break,
            Some(Flow::Slow(delay)) if replies => tokio::time::sleep(delay).await,
            _ => {}
        }
        let is_due = |(left, _): &mut (u32, _)| {
            *left -= 1;
            *left == 0
        };
        let (due, (_release, released)) = (
            countdown.as_ref().and_then(|shared| shared.lock().take_if(is_due)),
            oneshot::channel(),
        );
        if due.is_some_and(|(_, tell)| tell.send(HeldReply { _release }).is_ok()) {
            let _ = released.await;
            break;
        }
        to.write_all(&buffer[..length]).await?;
    }
    let _ = flow.wait_for(|flow| *flow != Flow::Frozen).await;
    Ok(())
}
