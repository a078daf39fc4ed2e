use std::fmt;
use std::str::FromStr;

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo};

use crate::Address;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Standalone,
    Sentinel { name: String },
    Cluster,
}

/// `redis://host:port/db`, `redis+sentinel://host:port,host:port/name` or
/// `redis+cluster://host:port,host:port`, each with `rediss` for TLS and an optional
/// `user:password@`. Sentinels take theirs as `?sentinel_username=&sentinel_password=`.
#[derive(Clone)]
pub struct RedisUrl {
    pub kind: Kind,
    pub(crate) seeds: Vec<Address>,
    tls: bool,
    login: RedisConnectionInfo,
    sentinel_login: RedisConnectionInfo,
}

impl RedisUrl {
    pub(crate) fn server(&self, address: &Address) -> ConnectionInfo {
        self.reach(address, &self.login)
    }

    pub(crate) fn sentinel(&self, address: &Address) -> ConnectionInfo {
        self.reach(address, &self.sentinel_login)
    }

    fn reach(&self, address: &Address, login: &RedisConnectionInfo) -> ConnectionInfo {
        let Address { host, port } = address.clone();
        let address = match self.tls {
            true => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            false => ConnectionAddr::Tcp(host, port),
        };
        address
            .into_connection_info()
            .expect("an address needs no parsing")
            .set_redis_settings(login.clone().set_skip_set_lib_name())
            .set_tcp_settings(redis::io::tcp::TcpSettings::default().set_nodelay(true))
    }
}

impl FromStr for RedisUrl {
    /// Never quotes the URL, which may hold a password.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const SCHEMES: &str =
            "must start with redis://, redis+sentinel:// or redis+cluster:// (rediss for TLS)";
        const MALFORMED: &str = "is malformed; percent-encode special characters in a password";
        let (scheme, rest) = text.split_once("://").ok_or(SCHEMES)?;
        let (scheme, topology) = scheme.split_once('+').unwrap_or((scheme, ""));
        if !matches!(scheme, "redis" | "rediss") {
            return Err(SCHEMES);
        }
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (kind, database, default_port) = match topology {
            "" => (Kind::Standalone, path, 6379),
            "cluster" => (Kind::Cluster, "", 6379),
            "sentinel" if path.is_empty() => return Err("must end with /NAME, the primary's name"),
            "sentinel" => (Kind::Sentinel { name: path.into() }, "", 26379),
            _ => return Err(SCHEMES),
        };
        let seeds = hosts.split(',').map(|host| Address::parse(host, default_port));
        let seeds: Vec<_> = seeds.collect::<Option<_>>().ok_or(MALFORMED)?;
        if kind == Kind::Standalone && seeds.len() > 1 {
            return Err("names several servers, so it needs redis+sentinel:// or redis+cluster://");
        }
        let login = format!("redis://{login}@host/{database}").into_connection_info();
        let login = login.map_err(|_| MALFORMED)?.redis_settings().clone();
        let mut sentinel_login = RedisConnectionInfo::default();
        for (name, value) in ::url::form_urlencoded::parse(query.as_bytes()) {
            sentinel_login = match &*name {
                "sentinel_username" => sentinel_login.set_username(value),
                "sentinel_password" => sentinel_login.set_password(value),
                _ => return Err("takes only ?sentinel_username= and ?sentinel_password="),
            };
        }
        Ok(Self { kind, seeds, tls: scheme == "rediss", login, sentinel_login })
    }
}

/// The servers, without credentials.
impl fmt::Display for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.seeds.iter().map(Address::to_string).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_topology() {
        let url: RedisUrl = "rediss+sentinel://me:p%40ss@a,[::1]:7/main".parse().unwrap();
        assert_eq!((&url.kind, url.tls), (&Kind::Sentinel { name: "main".into() }, true));
        assert_eq!(url.to_string(), "a:26379,::1:7");
        assert_eq!(url.login.password(), Some("p@ss"));
        assert_eq!("redis://h/3".parse::<RedisUrl>().unwrap().login.db(), 3);
        assert_eq!("redis+cluster://a:1,b:2".parse::<RedisUrl>().unwrap().kind, Kind::Cluster);
        for bad in ["h:1", "http://h", "redis://a,b", "redis+sentinel://a", "redis://h:port"] {
            assert!(bad.parse::<RedisUrl>().is_err(), "{bad}");
        }
    }
}
