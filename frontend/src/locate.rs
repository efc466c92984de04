//! Finds clang without starting it, so that a cached build costs no process.

use std::env;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::release::{self, TESTED};

const NEWEST_NAME_TRIED: u32 = 40;
/// It keeps its clang off `PATH`.
const HOMEBREW: [&str; 2] = ["/opt/homebrew/opt/llvm/bin", "/usr/local/opt/llvm/bin"];

/// Looks at `CLINKER_CLANG`, then in `home`, then on `PATH`.
pub(crate) fn clang(home: Option<&Path>) -> Result<PathBuf, Error> {
    let on_path: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(cfg!(unix).then(|| "/usr/bin".into()))
        .chain(HOMEBREW.iter().filter(|_| cfg!(target_os = "macos")).map(PathBuf::from))
        .filter(|directory| directory.is_absolute())
        .collect();
    if let Some(chosen) = env::var_os("CLINKER_CLANG").filter(|value| !value.is_empty()) {
        let chosen = PathBuf::from(chosen);
        let found = match chosen.components().count() {
            1 => on_path.iter().map(|directory| directory.join(&chosen)).find(|path| path.is_file()),
            _ => std::path::absolute(&chosen).ok().filter(|path| path.is_file()),
        };
        let path =
            found.ok_or_else(|| missing(&format!("CLINKER_CLANG names {}, which is no file", chosen.display())))?;
        return match named_version(&path) {
            Some(major) if major < *TESTED.start() => Err(missing(&format!("CLINKER_CLANG names clang {major}"))),
            _ => Ok(path),
        };
    }
    let beside: Vec<PathBuf> =
        home.into_iter().flat_map(|home| [home.join("clang").join("bin"), home.into()]).collect();
    search(&beside).or_else(|| search(&on_path)).ok_or_else(|| missing("none was found on PATH"))
}

/// The best version in any of `directories`.
fn search(directories: &[PathBuf]) -> Option<PathBuf> {
    let named = |name: String| directories.iter().map(move |at| at.join(format!("{name}{}", env::consts::EXE_SUFFIX)));
    let mut majors: Vec<u32> = (*TESTED.start()..=NEWEST_NAME_TRIED).collect();
    majors.sort_by_key(|&major| release::rank(major));
    let plain: Vec<_> = named("clang".into()).filter_map(|path| Some((major_version(&path)?, path))).collect();
    majors.into_iter().find_map(|major| {
        let numbered = named(format!("clang-{major}")).find(|path| path.is_file());
        numbered.or_else(|| plain.iter().find(|(found, _)| *found == major).map(|(_, path)| path.clone()))
    })
}

/// The version in the name that a link leads to.
fn named_version(clang: &Path) -> Option<u32> {
    clang.canonicalize().ok()?.file_stem()?.to_str()?.strip_prefix("clang-")?.parse().ok()
}

/// From its name, or else from the resource directory, `lib/clang/MAJOR`. For a script that is only a guess.
pub(crate) fn major_version(clang: &Path) -> Option<u32> {
    named_version(clang).or_else(|| resource_version(&clang.canonicalize().ok()?))
}

fn resource_version(clang: &Path) -> Option<u32> {
    let prefix = clang.parent()?.parent()?;
    let resources = ["lib", "lib64"].into_iter().filter_map(|lib| prefix.join(lib).join("clang").read_dir().ok());
    resources.flatten().filter_map(|entry| release::major_of(entry.ok()?.file_name().to_str()?)).max()
}

fn missing(cause: &str) -> Error {
    Error::NoCompiler(format!(
        "Clinker needs clang {} or later to compile OpenCL C, and {cause}.\n\
         Install it (`{}`), or set CLINKER_CLANG to its path. Programs given as SPIR-V or as binaries need no clang.",
        TESTED.start(),
        crate::remedy::install_command()
    ))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_best_version_wins_wherever_it_is() {
        let root = tempfile::tempdir().unwrap();
        let folders = ["first", "second"].map(|name| root.path().join(name).join("bin"));
        folders.iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        fs::create_dir_all(root.path().join("second/lib/clang/19")).unwrap();
        let add = |folder: usize, name: &str| {
            let path = folders[folder].join(format!("{name}{}", env::consts::EXE_SUFFIX));
            fs::write(&path, "").unwrap();
            path
        };
        add(0, "clang-15");
        assert_eq!(search(&folders), None);
        for (folder, name) in
            [(0, "clang-25"), (1, "clang-24"), (0, "clang-16"), (1, "clang"), (0, "clang-23"), (1, "clang-22")]
        {
            let better = add(folder, name);
            assert_eq!(search(&folders), Some(better));
        }
    }
}
