use std::fs::{self, DirBuilder};
use std::io::Write;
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
