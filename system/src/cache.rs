//! The default folder of the disk cache.

use std::path::{Path, PathBuf};

use crate::{process, variable};

/// Each person on an Android device has so many user ids, one for each app.
const IDS_PER_PERSON: u32 = 100_000;
/// Those below are the system's, such as that of `adb`'s shell.
const FIRST_APP_ID: u32 = 10_000;

pub fn cache_folder() -> Option<PathBuf> {
    let all_caches = match process::android_identity() {
        Some((user, name)) => on_android(variable, user, &name),
        None => dirs::cache_dir(),
    };
    Some(all_caches?.join("clinker"))
}

/// Only Termux and its like have a home. An app has none, and a shell's is the root, which is read-only.
fn on_android(variable: impl Fn(&str) -> Option<PathBuf>, user: u32, process_name: &str) -> Option<PathBuf> {
    let folder = |name| variable(name).filter(|path| path.has_root() && path != Path::new("/"));
    let of_the_app = || {
        // An app's further processes are named `package:part`.
        let package = process_name.split(':').next()?;
        let is_app = user % IDS_PER_PERSON >= FIRST_APP_ID && package.contains('.') && !package.contains('/');
        is_app.then(|| format!("/data/user/{}/{package}/cache", user / IDS_PER_PERSON).into())
    };
    folder("XDG_CACHE_HOME")
        .or_else(|| Some(folder("HOME")?.join(".cache")))
        .or_else(|| folder("TMPDIR"))
        .or_else(of_the_app)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::variables;

    #[test]
    fn android_has_a_cache_with_and_without_a_home() {
        fn folder(set: &[(&str, &str)], user: u32, name: &str) -> Option<String> {
            on_android(variables(set), user, name).map(|path| path.display().to_string())
        }
        let termux = [("HOME", "/termux/home"), ("TMPDIR", "/termux/tmp")];
        assert_eq!(folder(&termux, 10_200, "python3.12").unwrap(), "/termux/home/.cache");
        assert_eq!(folder(&[("XDG_CACHE_HOME", "/mine"), termux[0]], 10_200, "clinfo").unwrap(), "/mine");
        assert_eq!(folder(&[("HOME", "/"), ("TMPDIR", "/data/local/tmp")], 2000, "./a").unwrap(), "/data/local/tmp");
        assert_eq!(folder(&[], 10_200, "org.app").unwrap(), "/data/user/0/org.app/cache");
        assert_eq!(folder(&[], 1_010_200, "org.app:worker").unwrap(), "/data/user/10/org.app/cache");
        assert_eq!(folder(&[], 10_200, "./a.out"), None);
        assert_eq!(folder(&[], 1000, "vendor.service"), None);
    }
}
