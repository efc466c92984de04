//! Replacing files so that running programs, and a failure half way, do no harm.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempPath;

/// New contents that lie beside their place until `commit`. Dropping them leaves the old file alone.
pub struct Staged {
    file: TempPath,
    place: PathBuf,
}

impl Staged {
    pub fn new(place: &Path, contents: &[u8], executable: bool) -> Result<Self> {
        let write = || {
            let folder = place.parent().unwrap_or(place);
            make_folder(folder)?;
            let mut file = tempfile::NamedTempFile::with_prefix_in(".clinker-", folder)?;
            file.write_all(contents)?;
            open_to_all(file.path(), executable)?;
            io::Result::Ok(file.into_temp_path())
        };
        Ok(Self { file: write().with_context(|| format!("cannot write {}", place.display()))?, place: place.into() })
    }

    pub fn commit(self) -> Result<()> {
        if cfg!(windows) {
            remove(&self.place)?;
        }
        self.file
            .persist(&self.place)
            .map_err(io::Error::from)
            .with_context(|| format!("cannot replace {}", self.place.display()))
    }
}

fn make_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    fs::create_dir_all(folder)?;
    missing.into_iter().try_for_each(|folder| open_to_all(folder, true))
}

/// Every user's programs load the driver, whatever the installer's umask.
#[cfg(unix)]
fn open_to_all(path: &Path, executable: bool) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(if executable { 0o755 } else { 0o644 }))
}

#[cfg(not(unix))]
fn open_to_all(_: &Path, _: bool) -> io::Result<()> {
    Ok(())
}

/// A file that is not there counts as removed.
pub fn remove(path: &Path) -> Result<()> {
    let outcome = match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        // Windows deletes no program or library that is in use, but lets it move.
        Err(_) if cfg!(windows) => {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            fs::rename(path, env::temp_dir().join(format!("{name}.{}.removed", std::process::id())))
        }
        other => other,
    };
    outcome.with_context(|| format!("cannot remove {}", path.display()))
}

/// The files below `folder`, if it exists.
pub fn walk(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(if folder.exists() { vec![folder.into()] } else { Vec::new() });
    }
    Ok(folder.read_dir()?.map(|entry| walk(&entry?.path())).collect::<io::Result<Vec<_>>>()?.concat())
}
