use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use axum::http::HeaderMap;
use ipnet::IpNet;

/// The other end of the connection.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

/// The address that a request is charged to. Each proxy appends whom it heard, so the list is
/// read from the right, and only for as long as the speaker is trusted.
pub fn client(peer: IpAddr, headers: &HeaderMap, proxies: &[IpNet]) -> IpAddr {
    let is_trusted = |address: &IpAddr| proxies.iter().any(|network| network.contains(address));
    let mut client = peer.to_canonical();
    if is_trusted(&client) {
        let lines = headers.get_all("x-forwarded-for").iter().rev();
        for hop in lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')) {
            let Some(hop) = parse(hop) else { break };
            client = hop.to_canonical();
            if !is_trusted(&client) {
                break;
            }
        }
    }
    match client {
        // One subscriber has a whole /64.
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

fn parse(hop: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(hop).ok()?.trim();
    text.parse().or_else(|_| text.parse().map(|with_port: SocketAddr| with_port.ip())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn believes_only_trusted_proxies() {
        let charged = |peer: &str, forwarded: &str| {
            let headers = HeaderMap::from_iter([(
                "x-forwarded-for".parse().unwrap(),
                forwarded.parse().unwrap(),
            )]);
            client(peer.parse().unwrap(), &headers, &["10.0.0.0/8".parse().unwrap()]).to_string()
        };
        assert_eq!(charged("192.0.2.1", "192.0.2.9"), "192.0.2.1");
        assert_eq!(charged("10.0.0.1", "192.0.2.66, 192.0.2.9:4000, 10.0.0.2"), "192.0.2.9");
        assert_eq!(charged("::ffff:10.0.0.1", "2001:db8:1:2:3::4"), "2001:db8:1:2::");
        assert_eq!(charged("10.0.0.1", "192.0.2.9, nonsense"), "10.0.0.1");
    }
}
