//! Finds clang without starting it, so that a cached build costs no process.

use std::env;
use std::path::{Path, PathBuf};

use crate::Error;

const OLDEST_CLANG: u32 = 22;
const NEWEST_NAME_TRIED: u32 = 40;

/// Looks at `CLINKER_CLANG`, then in `home`, then on `PATH`.
pub(crate) fn clang(home: Option<&Path>) -> Result<PathBuf, Error> {
    let on_path: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(cfg!(unix).then(|| "/usr/bin".into()))
        .filter(|directory| directory.is_absolute())
        .collect();
    if let Some(chosen) = env::var_os("CLINKER_CLANG").filter(|value| !value.is_empty()) {
        let chosen = PathBuf::from(chosen);
        let found = match chosen.components().count() {
            1 => on_path.iter().map(|directory| directory.join(&chosen)).find(|path| path.is_file()),
            _ => std::path::absolute(&chosen).ok().filter(|path| path.is_file()),
        };
        return found.ok_or_else(|| missing(&format!("CLINKER_CLANG names {}, which is no file", chosen.display())));
    }
    let beside: Vec<PathBuf> =
        home.into_iter().flat_map(|home| [home.join("clang").join("bin"), home.into()]).collect();
    search(&beside).or_else(|| search(&on_path)).ok_or_else(|| missing("none was found on PATH"))
}

fn search(directories: &[PathBuf]) -> Option<PathBuf> {
    let named = |name: String| directories.iter().map(move |at| at.join(format!("{name}{}", env::consts::EXE_SUFFIX)));
    (OLDEST_CLANG..=NEWEST_NAME_TRIED)
        .flat_map(|major| named(format!("clang-{major}")))
        .find(|path| path.is_file())
        .or_else(|| named("clang".into()).find(|path| major_version(path).is_some_and(|major| major >= OLDEST_CLANG)))
}

/// Reads the version from the name that a link leads to, or else from clang's resource directory, `lib/clang/MAJOR`.
fn major_version(clang: &Path) -> Option<u32> {
    let clang = clang.canonicalize().ok()?;
    let from_name = clang.file_stem()?.to_str()?.strip_prefix("clang-").and_then(|major| major.parse().ok());
    let prefix = clang.parent()?.parent()?;
    let resources = ["lib", "lib64"].into_iter().filter_map(|lib| prefix.join(lib).join("clang").read_dir().ok());
    from_name.or_else(|| resources.flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).max())
}

fn missing(cause: &str) -> Error {
    Error::NoCompiler(format!(
        "Clinker needs clang {OLDEST_CLANG} or later to compile OpenCL C, and {cause}.\n\
         Install it (Debian and Ubuntu: `apt install clang-{OLDEST_CLANG}`; conda-forge: `clang-{OLDEST_CLANG}`), \
         or set CLINKER_CLANG to its path. Programs given as SPIR-V or as binaries need no clang."
    ))
}
