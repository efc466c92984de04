//! OpenCL C to Kernel SPIR-V.

use std::path::{Path, PathBuf};

use clinker_frontend::{Compiler, Error, Features, Header, Options};
use serde::{Deserialize, Serialize};

use super::Unit;
use super::cache::{Bytes, Key};
use crate::trace;

/// The key names neither the compiler nor the device, only the advertised features. So an entry also serves another
/// device that advertises the same, even on a machine without clang.
#[derive(Serialize, Deserialize)]
struct Entry {
    compiler: String,
    /// Where relative include paths started.
    working_folder: Option<PathBuf>,
    /// Each included file, and each place where one could appear and be found first.
    files: Vec<(PathBuf, Option<[u8; 32]>)>,
    log: String,
    spirv: Bytes,
}

impl Entry {
    fn is_current(&self, compiler: Option<&Compiler>) -> bool {
        compiler.is_none_or(|compiler| compiler.identity() == self.compiler)
            && (self.working_folder.is_none() || self.working_folder == std::env::current_dir().ok())
            && self.files.iter().all(|(path, digest)| digest_of(path) == *digest)
    }
}

fn digest_of(path: &Path) -> Option<[u8; 32]> {
    std::fs::read(path).ok().map(|bytes| blake3::hash(&bytes).into())
}

/// Returns the module and the compiler's warnings.
pub fn compile_source(
    source: &[u8],
    headers: &[Header<'_>],
    options: &Options,
    features: &Features,
) -> Result<(Unit, String), Error> {
    let named: Vec<_> = headers.iter().map(|header| (header.name, header.source)).collect();
    let key = Key::new("source", (env!("CLINKER_FRONTEND_FINGERPRINT"), source, named, options, features));
    let compiler = Compiler::find();
    let entry = match key.load::<Entry>().filter(|entry| entry.is_current(compiler.as_ref().ok())) {
        Some(entry) => entry,
        None => {
            let compiler = compiler?;
            let compiled = trace::span("build", || "clang", || compiler.compile(source, headers, options, features))?;
            let files = compiled.depends_on.as_deref().unwrap_or_default();
            let entry = Entry {
                compiler: compiler.identity().to_owned(),
                working_folder: std::env::current_dir().ok().filter(|_| !files.is_empty()),
                files: files.iter().map(|path| (path.clone(), digest_of(path))).collect(),
                log: compiled.log,
                spirv: Bytes(compiled.spirv),
            };
            if compiled.depends_on.is_some() {
                key.store(&entry);
            }
            entry
        }
    };
    let unit = Unit {
        spirv: entry.spirv.0.into(),
        math: options.math(),
        uniform_work_groups: options.uniform_work_groups(),
        debugging: options.debugging(),
        specialisations: Vec::new(),
    };
    Ok((unit, entry.log))
}
