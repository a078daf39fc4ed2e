//! A port is unbound from when it is chosen until its server has started, and again during every
//! restart. So a process claims a block of ports, and hands each of them out only once.

use std::fs;
use std::net::{Ipv4Addr, UdpSocket};
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::net::TcpSocket;

/// Below the range that the kernel gives to outgoing connections.
const PORTS: Range<u16> = 10_000..20_000;
const PER_BLOCK: u16 = 20;
/// A Cluster node also takes the port this far above its own.
const CLUSTER_BUS: u16 = 10_000;

struct Block {
    unused: Range<u16>,
    /// The first port, for UDP: no server of ours needs it, and it is freed however we die.
    _claim: UdpSocket,
}

impl Block {
    fn claim(first: u16) -> Option<Self> {
        let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, first)).ok()?;
        Some(Self { unused: first..first + PER_BLOCK, _claim: claim })
    }

    fn any() -> Option<Self> {
        let mut firsts: Vec<_> = PORTS.step_by(PER_BLOCK.into()).collect();
        fastrand::shuffle(&mut firsts);
        firsts.into_iter().find_map(Self::claim)
    }

    fn take(&mut self) -> Option<u16> {
        self.unused.find(|port| is_free(*port) && is_free(port + CLUSTER_BUS))
    }
}

pub fn free_port() -> u16 {
    static BLOCKS: Mutex<Vec<Block>> = Mutex::new(Vec::new());
    let mut blocks = BLOCKS.lock();
    loop {
        if let Some(port) = blocks.last_mut().and_then(Block::take) {
            return port;
        }
        blocks.push(Block::any().unwrap_or_else(|| panic!("no port in {PORTS:?} can be bound")));
    }
}

/// It binds without listening: a child that another thread forks just now has a copy of the socket
/// for a moment, and a listening one would keep the port's server out.
fn is_free(port: u16) -> bool {
    let bound = TcpSocket::new_v4().and_then(|socket| {
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())
    });
    bound.is_ok()
}

/// The same port as last time. One that nobody else has been told of moves if it is taken.
pub fn port_of(folder: &Path, movable: bool) -> Result<u16> {
    let path = folder.join("port");
    let known = fs::read_to_string(&path).ok().and_then(|text| text.parse().ok());
    let port = known.filter(|port| !movable || is_free(*port)).unwrap_or_else(free_port);
    fs::write(path, port.to_string())?;
    Ok(port)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_port_is_handed_out_once_and_its_block_to_nobody_else() {
        let ports: BTreeSet<_> = (0..1000).map(|_| free_port()).collect();
        assert_eq!(ports.len(), 1000);
        assert!(ports.iter().all(|port| Block::claim(port - port % PER_BLOCK).is_none()));
    }

    #[test]
    fn ports_in_use_are_passed_over() {
        let mut block = Block::any().unwrap();
        let (first, second) = (block.take().unwrap(), block.take().unwrap());
        let _servers = [first, second + CLUSTER_BUS]
            .map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap());
        block.unused.start = first;
        assert!(block.take().unwrap() > second);
    }
}
