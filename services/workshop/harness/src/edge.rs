use std::os::unix::fs::PermissionsExt;

use local_servers::{Daemon, free_port};
use tempfile::TempDir;

use crate::Api;

const EDGE: &str = include_str!("../config/edge.cfg");
const CACHE: &str = include_str!("../config/cache.conf");

/// The proxy and the cache of the compose stack, in front of one origin.
pub struct Edge {
    pub api: Api,
    _daemon: Daemon,
    _cache: Nginx,
}

impl Edge {
    pub async fn start(origin: &Api) -> Self {
        let address_of = |api: &Api| api.url.replace("http://", "");
        let cache = Nginx::start(&CACHE.replace("page:8080", &address_of(origin))).await;
        let address = format!("127.0.0.1:{}", free_port());
        let settings = EDGE
            .replace("bind :8080", &format!("bind {address}"))
            .replace("maxconn 4096", "maxconn 400")
            .replace("orders-1:8080", &address_of(origin))
            .replace("orders-2:8080", &address_of(origin))
            .replace("cache:8080", &address_of(&cache.api));
        let file = cache.folder.path().join("edge.cfg");
        std::fs::write(&file, settings).unwrap();
        let arguments = ["haproxy", "-db", "-f", file.to_str().unwrap()];
        let mut daemon = Daemon::new(arguments, cache.folder.path().join("edge.log"));
        let api = Api::new(format!("http://{address}"), String::new());
        daemon.start(async || api.get("/healthz").await.status != 0).await.unwrap();
        Self { api, _daemon: daemon, _cache: cache }
    }
}

pub struct Nginx {
    pub api: Api,
    _daemon: Daemon,
    pub folder: TempDir,
}

impl Nginx {
    /// `settings` listen on 8080 and keep their files in /tmp/nginx; both are moved.
    pub async fn start(settings: &str) -> Self {
        let (folder, address) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_port()));
        // Under root, the workers run as another user.
        std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o755)).unwrap();
        let path = folder.path().to_str().unwrap();
        let file = format!("{path}/nginx.conf");
        std::fs::write(
            &file,
            settings
                .replace("/tmp/nginx", path)
                .replace("listen 8080", &format!("listen {address}")),
        )
        .unwrap();
        let arguments = ["nginx", "-e", "stderr", "-g", "daemon off;", "-p", path, "-c", &file];
        let mut daemon = Daemon::new(arguments, folder.path().join("nginx.log"));
        let api = Api::new(format!("http://{address}"), String::new());
        daemon.start(async || api.get("/healthz").await.status != 0).await.unwrap();
        Self { api, _daemon: daemon, folder }
    }
}
