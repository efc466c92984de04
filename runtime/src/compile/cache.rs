//! The disk cache: one file per entry, named by a hash of all that the entry depends on.
//!
//! It is only ever a short cut. A file that is missing, damaged or cannot be written counts as a miss.

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config;

/// A hit renews an entry's place in the eviction order only if the entry is older than this.
const RENEW_AFTER: Duration = Duration::from_secs(3600);
/// Names a file that is being written, or that a killed process left behind.
const PARTIAL: &str = "partial-entry-";
/// The folder may be shared, and other programs name files by their hashes too. `clinker cache` knows this as well.
const SUFFIX: &str = ".clinker-entry";

#[derive(Clone, Copy, Debug, Hash)]
pub struct Key {
    /// The entry's folder.
    kind: &'static str,
    digest: blake3::Hash,
}

struct Digest(blake3::Hasher);

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|at| self.0.finalize().as_bytes()[at]))
    }
}

impl Key {
    pub fn new(kind: &'static str, inputs: impl Hash) -> Self {
        let mut digest = Digest(blake3::Hasher::new());
        (env!("CARGO_PKG_VERSION"), kind, inputs).hash(&mut digest);
        Self { kind, digest: digest.0.finalize() }
    }

    /// Evenly spread, and the same for the same inputs.
    pub fn number(&self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|at| self.digest.as_bytes()[at]))
    }

    fn path(&self, root: &Path) -> PathBuf {
        root.join(self.kind).join(format!("{}{SUFFIX}", self.digest.to_hex()))
    }

    /// Ties an entry's bytes to its name.
    fn checksum(&self, payload: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.digest.as_bytes(), payload)
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        let path = self.path(config::get().cache_folder.as_ref()?);
        let mut file = File::open(&path).ok()?;
        let metadata = file.metadata().ok().filter(is_trusted)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (checksum, payload) = bytes.split_first_chunk()?;
        if self.checksum(payload) != *checksum {
            return None;
        }
        if metadata.modified().is_ok_and(|at| at + RENEW_AFTER < SystemTime::now()) {
            let _ = File::options().append(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        }
        postcard::from_bytes(payload).ok()
    }

    pub fn store<T: Serialize>(&self, value: &T) {
        let Some(root) = &config::get().cache_folder else { return };
        if let Err(error) = self.write(root, value) {
            config::log(format_args!("cannot write to the cache in {}: {error}", root.display()));
        }
    }

    /// The cached value, or else that of `make`, which is then stored.
    pub fn load_or_make<T: Serialize + DeserializeOwned, E>(
        &self,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        self.load().map_or_else(|| make().inspect(|value| self.store(value)), Ok)
    }

    fn write<T: Serialize>(&self, root: &Path, value: &T) -> io::Result<()> {
        let payload = postcard::to_stdvec(value).map_err(io::Error::other)?;
        let folder = root.join(self.kind);
        let mut folders = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(&folder)?;
        // Renaming is atomic, so other processes see a whole entry or none.
        let mut file = tempfile::NamedTempFile::with_prefix_in(PARTIAL, &folder)?;
        file.write_all(self.checksum(&payload).as_bytes())?;
        file.write_all(&payload)?;
        file.persist(self.path(root))?;

        // Measuring the cache is slow. Letting the digest throw the dice does it once per tenth of the limit written.
        let limit = config::get().cache_limit_bytes;
        if self.number() % (limit / 10).max(1) < payload.len() as u64 { trim(root, limit) } else { Ok(()) }
    }
}

/// An entry is code that will run, so no other user may have had a hand in it.
#[cfg(unix)]
fn is_trusted(file: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    [0, crate::os::effective_user()].contains(&file.uid()) && file.mode() & 0o002 == 0
}

/// The default folder lies in the user's profile, whose access list it inherits.
#[cfg(not(unix))]
fn is_trusted(_: &fs::Metadata) -> bool {
    true
}

/// Deletes the least recently used entries until the rest leave room to grow.
fn trim(root: &Path, limit: u64) -> io::Result<()> {
    let folders = root.read_dir()?.flatten().filter_map(|folder| folder.path().read_dir().ok());
    let is_entry = |file: &fs::DirEntry| {
        file.file_name().to_str().is_some_and(|name| name.starts_with(PARTIAL) || name.ends_with(SUFFIX))
    };
    let describe = |file: fs::DirEntry| {
        let metadata = file.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), file.path()))
    };
    let mut entries: Vec<_> = folders.flatten().flatten().filter(is_entry).filter_map(describe).collect();
    entries.sort();
    let mut kept = 0;
    for (_, bytes, path) in entries.iter().rev() {
        kept += bytes;
        if kept > limit / 10 * 8 {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

/// Bytes that serialise as one block rather than one by one.
#[derive(Clone, Debug, Default)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> serde::Deserialize<'de> for Bytes {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(bytes.to_vec()))
    }
}
