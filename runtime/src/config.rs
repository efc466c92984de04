//! Every environment variable that the runtime reads, itself or through `clinker_system`.
//! `docs/configuration.md` describes them.

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use clinker_translator::{Quirk, Tuning};

pub struct Config {
    pub log: bool,
    /// Parts of device names, in the order wanted. Empty keeps every device.
    pub devices: Vec<String>,
    /// The libraries to try, the preferred one first.
    pub vulkan_loaders: Vec<PathBuf>,
    pub cache_folder: Option<PathBuf>,
    pub cache_limit_bytes: u64,
    pub cpu_as_gpu: bool,
    pub flushed_fp64: bool,
    pub queues: Option<u32>,
    pub sub_devices: bool,
    pub system_svm: bool,
    pub validate: bool,
    pub assume_probes: bool,
    pub force_discrete: bool,
    pub duplicate_devices: bool,
    pub duplicate_queues: bool,
    pub barrier_everywhere: bool,
    pub command_log: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    pub layer_folder: Option<PathBuf>,
    pub layer_hides_vendor: bool,
    /// Names from the table in `vk/features.rs`, or `all`.
    pub masked: Vec<String>,
    /// A name from `vk/models.rs`.
    pub masked_device: Option<String>,
    /// Workarounds to switch on or off, in order.
    pub quirks: Vec<(Quirk, bool)>,
    pub tuning: Vec<(String, u32)>,
}

impl Config {
    /// Whether `CLINKER_MASK_FEATURES` has `name` itself, rather than `all`.
    pub fn masks(&self, name: &str) -> bool {
        self.masked.iter().any(|masked| masked == name)
    }

    fn read() -> Self {
        let cache_folder = path("CLINKER_CACHE_DIR").or_else(clinker_system::cache_folder);
        Self {
            log: switch("CLINKER_LOG", false),
            devices: list("CLINKER_DEVICES"),
            vulkan_loaders: clinker_system::vulkan_loaders(),
            cache_folder: cache_folder.filter(|_| switch("CLINKER_CACHE", true)),
            cache_limit_bytes: number("CLINKER_CACHE_LIMIT_MB", 2048).saturating_mul(1 << 20),
            cpu_as_gpu: switch("CLINKER_CPU_AS_GPU", false),
            flushed_fp64: switch("CLINKER_FLUSHED_FP64", false),
            queues: Some(number("CLINKER_QUEUES", 0).min(64) as u32).filter(|&count| count > 0),
            sub_devices: switch("CLINKER_SUB_DEVICES", false),
            system_svm: switch("CLINKER_SYSTEM_SVM", false),
            validate: switch("CLINKER_VALIDATE", false),
            assume_probes: switch("CLINKER_ASSUME_PROBES", false),
            force_discrete: switch("CLINKER_FORCE_DISCRETE", false),
            duplicate_devices: switch("CLINKER_DUPLICATE_DEVICES", false),
            duplicate_queues: switch("CLINKER_DUPLICATE_QUEUES", false),
            barrier_everywhere: switch("CLINKER_BARRIER_EVERYWHERE", false),
            command_log: path("CLINKER_COMMAND_LOG"),
            trace: path("CLINKER_TRACE"),
            layer_folder: path("CLINKER_LAYER_FOLDER"),
            layer_hides_vendor: switch("CLINKER_LAYER_HIDES_VENDOR", false),
            masked: list("CLINKER_MASK_FEATURES"),
            masked_device: text("CLINKER_MASK_DEVICE"),
            quirks: quirks("CLINKER_QUIRKS"),
            tuning: budgets("CLINKER_TUNING"),
        }
    }
}

pub fn get() -> &'static Config {
    static CONFIG: LazyLock<Config> = LazyLock::new(Config::read);
    &CONFIG
}

/// Prints `message` if the user asked for the log.
pub fn log(message: impl Display) {
    if get().log {
        say(message);
    }
}

/// Prints `message`. A closed standard error is the application's business.
pub fn say(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "clinker: {message}");
}

pub fn complain(variable: &str, value: &str, expected: &str) {
    say(format_args!("ignoring `{value}` in {variable}: expected {expected}"));
}

fn path(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn text(variable: &str) -> Option<String> {
    path(variable).map(|value| value.to_string_lossy().trim().to_lowercase())
}

fn list(variable: &str) -> Vec<String> {
    let value = text(variable).unwrap_or_default();
    value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
}

fn switch(variable: &str, default: bool) -> bool {
    match text(variable).as_deref() {
        None => default,
        Some("1") => true,
        Some("0") => false,
        Some(other) => {
            complain(variable, other, "0 or 1");
            default
        }
    }
}

fn number(variable: &str, default: u64) -> u64 {
    let Some(value) = text(variable) else { return default };
    value.parse().inspect_err(|_| complain(variable, &value, "a whole number")).unwrap_or(default)
}

fn quirks(variable: &str) -> Vec<(Quirk, bool)> {
    let mut switches = Vec::new();
    for item in list(variable) {
        let (name, is_on) = item.strip_prefix('-').map_or((item.trim_start_matches('+'), true), |name| (name, false));
        match name.parse() {
            Ok(quirk) => switches.push((quirk, is_on)),
            Err(_) if item == "-all" => switches.extend(Quirk::all().map(|quirk| (quirk, false))),
            Err(_) => complain(variable, &item, "`-all`, or a quirk's name with or without a `-`"),
        }
    }
    switches
}

fn budgets(variable: &str) -> Vec<(String, u32)> {
    let names = Tuning::default().budgets().map(|(name, _)| name);
    let budget = |item: String| {
        let (name, value) = item.split_once('=').unwrap_or_default();
        let value = value.trim().parse().ok().filter(|_| names.contains(&name.trim()));
        if value.is_none() {
            complain(variable, &item, &format!("NAME=NUMBER, with a name among {}", names.join(", ")));
        }
        Some((name.trim().to_owned(), value?))
    };
    list(variable).into_iter().filter_map(budget).collect()
}
