//! The device code that Clinker embeds: each folder `shaders/NAME` becomes `shaders/NAME.spv`.

use std::path::{Path, PathBuf};
use std::{fs, io};

pub struct Library {
    pub folder: PathBuf,
    /// The names and contents of the folder's `.cl` and `.h` files, in order of name.
    pub files: Vec<(String, Vec<u8>)>,
}

impl Library {
    pub fn all() -> io::Result<Vec<Self>> {
        let folders = sorted_entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../shaders"))?;
        folders.into_iter().filter(|path| path.is_dir()).map(Self::read).collect()
    }

    fn read(folder: PathBuf) -> io::Result<Self> {
        let mut files = Vec::new();
        for path in sorted_entries(&folder)? {
            if path.extension().is_some_and(|extension| extension == "cl" || extension == "h") {
                files.push((path.file_name().unwrap_or_default().to_string_lossy().into_owned(), fs::read(&path)?));
            }
        }
        Ok(Self { folder, files })
    }

    pub fn spirv_path(&self) -> PathBuf {
        self.folder.with_extension("spv")
    }

    pub fn stamp_path(&self) -> PathBuf {
        self.folder.with_extension("hash")
    }

    /// Ties the sources to the module built from them, so that staleness shows without a compiler.
    pub fn stamp(&self, spirv: &[u8]) -> String {
        let mut hasher = blake3::Hasher::new();
        for (name, text) in &self.files {
            // A checkout on Windows may have changed the line ends.
            let text: Vec<u8> = text.iter().copied().filter(|&byte| byte != b'\r').collect();
            hasher.update(name.as_bytes()).update(blake3::hash(&text).as_bytes());
        }
        format!("{}\n", hasher.update(spirv).finalize())
    }

    pub fn is_current(&self) -> bool {
        let stored = fs::read_to_string(self.stamp_path()).unwrap_or_default();
        fs::read(self.spirv_path()).is_ok_and(|spirv| self.stamp(&spirv).trim() == stored.trim())
    }
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
