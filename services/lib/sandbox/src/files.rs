use std::fs::{self, DirBuilder};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result};
use uuid::Uuid;

pub fn private_folder(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("creating {}", path.display()))
}

/// Whole or not at all, and readable by its owner only.
pub fn write_private(path: &Path, content: &str) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().context("a file has a folder")?)?;
    file.write_all(content.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path).with_context(|| format!("writing {}", path.display()))?;
    Ok(())
}

/// Generated on first use.
pub fn secret(path: &Path) -> Result<String> {
    if !path.exists() {
        write_private(path, &format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()))?;
    }
    fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))
}

/// Below the range that the kernel gives to outgoing connections, so that it is still free after
/// a restart. A Cluster node also takes the port 10,000 above its own.
pub fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..20_000));
    ports.find(|port| is_free(*port) && is_free(port + 10_000)).expect("the ports repeat for ever")
}

fn is_free(port: u16) -> bool {
    TcpListener::bind(("127.0.0.1", port)).is_ok()
}

/// The same port as last time. One that nobody else has been told of moves if it is taken.
pub fn port_of(folder: &Path, movable: bool) -> Result<u16> {
    let path = folder.join("port");
    let known = fs::read_to_string(&path).ok().and_then(|text| text.parse().ok());
    let port = known.filter(|port| !movable || is_free(*port)).unwrap_or_else(free_port);
    fs::write(path, port.to_string())?;
    Ok(port)
}
