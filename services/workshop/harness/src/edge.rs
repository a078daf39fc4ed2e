use std::os::unix::fs::PermissionsExt;

use local_servers::{Daemon, free_port};
use tempfile::TempDir;

use crate::Api;

const EDGE: &str = include_str!("../config/edge.conf");

pub struct Nginx {
    pub api: Api,
    _daemon: Daemon,
    pub folder: TempDir,
}

impl Nginx {
    /// The shipped edge, in front of one origin.
    pub async fn edge(origin: &Api) -> Self {
        let address = origin.url.trim_start_matches("http://");
        let services = ["page:8080", "orders-1:8080", "orders-2:8080"];
        Self::start(
            &services.iter().fold(EDGE.to_owned(), |text, service| text.replace(service, address)),
        )
        .await
    }

    /// `settings` listen on 8080 and keep their files in /tmp/edge; both are moved.
    pub async fn start(settings: &str) -> Self {
        let (folder, address) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_port()));
        // Under root, the workers run as another user.
        std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o755)).unwrap();
        let path = folder.path().to_str().unwrap();
        let file = format!("{path}/nginx.conf");
        std::fs::write(
            &file,
            settings
                .replace("/tmp/edge", path)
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
