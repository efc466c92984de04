//! `icd-json/clinker.json`: the names under which Clinker is registered.

use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Manifest {
    pub platform: String,
    /// Android has Linux's names.
    #[cfg_attr(windows, serde(rename = "windows"))]
    #[cfg_attr(target_os = "macos", serde(rename = "macos"))]
    #[cfg_attr(not(any(windows, target_os = "macos")), serde(rename = "linux"))]
    pub system: System,
}

#[derive(Deserialize)]
pub struct System {
    pub library: String,
    /// Below the root, or below a prefix.
    #[cfg(not(windows))]
    pub vendors_folder: String,
    #[cfg(not(windows))]
    pub vendor_file: String,
    /// Below `HKEY_LOCAL_MACHINE`.
    #[cfg(windows)]
    pub vendors_key: String,
}

pub static MANIFEST: LazyLock<Manifest> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../icd-json/clinker.json")).expect("a valid manifest"));
