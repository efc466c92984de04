//! `clinker cache`: shows or empties the driver's disk cache.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use anyhow::{Context, Result};

#[derive(clap::Args)]
pub struct Arguments {
    /// Delete every entry; they are made again when needed
    #[arg(long)]
    clear: bool,
}

fn default_folder() -> Result<PathBuf> {
    clinker_system::cache_folder().context("this user has no cache folder; set CLINKER_CACHE_DIR")
}

pub fn folder() -> Result<PathBuf> {
    env::var_os("CLINKER_CACHE_DIR")
        .filter(|value| !value.is_empty())
        .map_or_else(default_folder, |value| Ok(value.into()))
}

/// Puts `contents` in a file `name` that outlives this process, alone in its folder, and gives its path.
pub fn keep(kind: &str, name: &str, contents: &[u8]) -> Result<PathBuf> {
    let folder = default_folder()?
        .join(format!("{kind}-{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(contents)));
    let path = folder.join(name);
    if !fs::read(&path).is_ok_and(|bytes| bytes == contents) {
        let mut folders = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(contents)?;
        file.persist(&path)?;
    }
    Ok(path)
}

/// Each entry with its size, by kind. The folder may be anywhere, so only files named as entries count.
pub fn entries(cache: &Path) -> io::Result<BTreeMap<String, Vec<(PathBuf, u64)>>> {
    let is_entry = |name: &str| name.starts_with("partial-entry-") || name.ends_with(".clinker-entry");
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    let folders = match cache.read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(kinds),
        other => other?,
    };
    for kind in folders.flatten().filter(|kind| kind.file_type().is_ok_and(|is| is.is_dir())) {
        for file in kind.path().read_dir()?.flatten().filter(|file| file.file_name().to_str().is_some_and(is_entry)) {
            let bytes = file.metadata().map_or(0, |file| file.len());
            kinds.entry(kind.file_name().to_string_lossy().into_owned()).or_default().push((file.path(), bytes));
        }
    }
    Ok(kinds)
}

pub fn describe<'a>(entries: impl Iterator<Item = &'a (PathBuf, u64)>) -> String {
    let (count, bytes) = entries.fold((0, 0), |(count, sum), (_, bytes)| (count + 1, sum + bytes));
    format!("{count} {}, {:.1} MiB", if count == 1 { "entry" } else { "entries" }, bytes as f64 / f64::from(1 << 20))
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let cache = folder()?;
    let kinds = entries(&cache).with_context(|| format!("cannot read {}", cache.display()))?;
    let total = describe(kinds.values().flatten());
    if !arguments.clear {
        println!("{}: {total}", cache.display());
        kinds.iter().for_each(|(kind, entries)| println!("  {kind:10}{}", describe(entries.iter())));
        return Ok(ExitCode::SUCCESS);
    }
    for (path, _) in kinds.values().flatten() {
        match fs::remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            other => other.with_context(|| format!("cannot delete {}", path.display()))?,
        }
    }
    println!("Deleted {total}, from {}", cache.display());
    Ok(ExitCode::SUCCESS)
}
