//! `clinker doctor`: checks each thing between an application and the GPU, and says how to mend what is wrong.

mod clang;
mod unoffered;
mod wheel;
pub mod worker;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};
use std::{env, fs, io};

use anyhow::Result;
use clinker_system::{Package, System, VULKAN_LOADER_VARIABLE};
use serde::Serialize;
use tempfile::NamedTempFile;

use crate::install::registration::{self, Registry};
use crate::manifest::MANIFEST;
use crate::opencl::{self, Api};
use crate::{cache, libraries};
use worker::Finding;

const REINSTALL: &str = "install Clinker again";

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Fault,
}

#[derive(Serialize)]
struct Check {
    check: &'static str,
    status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

fn ok(check: &'static str, detail: impl Into<String>) -> Check {
    Check { check, status: Status::Ok, detail: detail.into(), remedy: None }
}

fn fault(check: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Check {
    Check { check, status: Status::Fault, detail: detail.into(), remedy: Some(remedy.into()) }
}

fn warning(check: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Check {
    Check { status: Status::Warning, ..fault(check, detail, remedy) }
}

fn how_to_get(package: Package) -> String {
    System::current().how_to_get(package).into()
}

fn unset(variable: &str) -> String {
    if cfg!(windows) { format!("set {variable}=") } else { format!("unset {variable}") }
}

fn first_set<'a>(variables: &[&'a str]) -> Option<&'a str> {
    variables.iter().copied().find(|name| env::var_os(name).is_some_and(|value| !value.is_empty()))
}

/// What a worker found, what Clinker logged in it, and why it ended early if it did.
struct Visit {
    findings: Vec<Finding>,
    log: Vec<String>,
    failure: Option<String>,
    /// It gave up before it had found anything, rather than crashing.
    could_not_start: bool,
}

/// Under Wine the desktop's process can inherit a worker's pipes, and keeps them open for as long as we wait.
fn output_of(command: &mut Command) -> io::Result<Output> {
    if !cfg!(windows) {
        return command.output();
    }
    let (out, errors) = (NamedTempFile::new()?, NamedTempFile::new()?);
    let status = command.stdout(out.reopen()?).stderr(errors.reopen()?).status()?;
    Ok(Output { status, stdout: fs::read(out.path())?, stderr: fs::read(errors.path())? })
}

fn visit(library: &Path, kernel: bool) -> Result<Visit> {
    let mut command = Command::new(clinker_system::program()?);
    command.arg("doctor-worker").arg(library).args(kernel.then_some("--kernel"));
    let output = output_of(command.env("CLINKER_LOG", "1").stdin(Stdio::null()))?;
    let findings: Vec<_> =
        String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let errors = String::from_utf8_lossy(&output.stderr);
    let log: Vec<String> = errors.lines().filter_map(|line| Some(line.strip_prefix("clinker: ")?.into())).collect();
    let failure = (!output.status.success())
        .then(|| format!("{} ({})", errors.lines().last().unwrap_or("it crashed"), output.status));
    let could_not_start = findings.is_empty() && output.status.code() == Some(1);
    Ok(Visit { findings, log, failure, could_not_start })
}

/// Names all that open. The driver chooses among them by their devices.
fn vulkan_loader() -> Check {
    let open = |path: &PathBuf| opencl::can_open(&path.to_string_lossy()).map(String::from);
    let outcomes: Vec<_> = clinker_system::vulkan_loaders().iter().map(open).collect();
    let found: Vec<&str> = outcomes.iter().flatten().map(String::as_str).collect();
    match outcomes.first() {
        Some(Err(error)) if found.is_empty() => {
            let remedy = first_set(&[VULKAN_LOADER_VARIABLE]).map_or(how_to_get(Package::VulkanLoader), unset);
            fault("Vulkan loader", format!("{error:#}"), remedy)
        }
        _ => ok("Vulkan loader", found.join(", ")),
    }
}

const NEWER_DRIVER: &str = "update that device's Vulkan driver";
/// How the library's log says that kernels could not have pointers.
const NO_ADDRESSES: &str = "it lacks buffer device addresses";

/// `reason` is the library's, for leaving out the device `name`.
fn skipped(name: &str, reason: &str) -> Check {
    let (reason, remedy) = match reason {
        NO_ADDRESSES => (
            "OpenCL kernels need pointers, and its Vulkan driver has none (buffer device addresses)",
            "use another GPU, or a newer driver if one has them. Mesa 26.2 has none for PowerVR or Intel Haswell"
                .into(),
        ),
        _ if reason.contains("CLINKER_DEVICES") => (reason, unset("CLINKER_DEVICES")),
        _ => (reason, NEWER_DRIVER.into()),
    };
    warning("device", format!("{name} is skipped: {reason}"), remedy)
}

fn devices(visit: &Visit, has_clang: bool) -> Vec<Check> {
    let mut checks = Vec::new();
    for line in &visit.log {
        if let Some(why) = line.strip_prefix("skipping ") {
            let (name, reason) = why.trim_start_matches('"').split_once("\": ").unwrap_or(("a device", why));
            checks.push(skipped(name, reason));
        } else if let Some(variable) =
            line.strip_prefix("ignoring ").and_then(|rest| rest.rsplit_once("` in ")?.1.split(':').next())
        {
            checks.push(warning("configuration", line, unset(variable)));
        }
    }
    for finding in &visit.findings {
        checks.extend(match finding {
            Finding::Device { name, is_cpu } => {
                Some(ok("device", format!("{name}{} is used", if *is_cpu { ", a CPU," } else { "" })))
            }
            Finding::Kernel { device, error: None } => {
                Some(ok("kernel", format!("built and ran correctly on {device}")))
            }
            Finding::Kernel { device, error: Some(error) } if has_clang => {
                let remedy = first_set(&["CLINKER_CLANG"]).map_or(NEWER_DRIVER.into(), unset);
                Some(fault("kernel", format!("failed on {device}: {error}"), remedy))
            }
            Finding::Kernel { .. } | Finding::Platform(_) => None,
        });
    }
    if let Some(failure) = &visit.failure {
        let remedy = if visit.could_not_start { REINSTALL } else { NEWER_DRIVER };
        checks.push(fault("driver", format!("the test stopped: {failure}"), remedy));
        return checks;
    }
    let hiding = first_set(&["CLINKER_DEVICES", "VK_DRIVER_FILES", "VK_ICD_FILENAMES", VULKAN_LOADER_VARIABLE]);
    let has_gpu = visit.findings.iter().any(|finding| matches!(finding, Finding::Device { is_cpu: false, .. }));
    // That has its own warning. Only lavapipe is ever skipped among CPUs.
    let skipped_gpu = visit.log.iter().any(|line| line.starts_with("skipping ") && !line.contains("llvmpipe"));
    if !has_gpu && !skipped_gpu && hiding.is_none() {
        checks.extend(unoffered::gpus(Path::new("/")));
    }
    if !visit.findings.iter().any(|finding| matches!(finding, Finding::Device { .. })) {
        let remedy = match (hiding, checks.iter().find(|check| check.check == "device")) {
            (Some(variable), _) => unset(variable),
            (None, Some(skipped)) => skipped.remedy.clone().unwrap_or_default(),
            (None, None) => how_to_get(Package::VulkanDriver),
        };
        let reason = visit.log.iter().find(|line| line.contains("Vulkan") && !line.starts_with("skipping "));
        let reason = reason.map(|line| format!(": {line}")).unwrap_or_default();
        checks.push(fault("device", format!("there is no usable Vulkan device{reason}"), remedy));
    }
    checks
}

/// What counts is whether the loader really lists Clinker; the registration's files only explain why not.
fn loader_and_registration(has_clang: bool) -> Result<Vec<Check>> {
    let system = System::current();
    let unreached = crate::run::who_needs_it(system);
    if let (System::Android, Some(note)) = (system, unreached) {
        return Ok(vec![warning("OpenCL loader", note, system.how_to_get(Package::OpenClLoader))]);
    }
    let program = clinker_system::program()?;
    let own = program.ancestors().nth(2).map(|prefix| Registry::of(Path::new("/"), prefix));
    let own = own.filter(|own| !own.libraries().is_empty());
    let registry = own.unwrap_or_else(|| Registry::of(Path::new("/"), &registration::default_prefix()));
    let (place, registered) = (registry.place(), registry.libraries());
    let needs_root = matches!(system, System::Linux | System::MacOs);
    let install = format!("{}\"{}\" install", if needs_root { "sudo " } else { "" }, program.display());
    let loader = Path::new(libraries::loader());
    let (loader_check, listed) = match Api::open(loader) {
        Err(error) => (fault("OpenCL loader", format!("{error:#}"), how_to_get(Package::OpenClLoader)), None),
        Ok(_) => {
            let is_ours = |finding: &Finding| matches!(finding, Finding::Platform(name) if *name == MANIFEST.platform);
            (ok("OpenCL loader", libraries::loader()), Some(visit(loader, false)?.findings.iter().any(is_ours)))
        }
    };
    let registration = match (listed, registered.first(), first_set(&["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"])) {
        (Some(true), ..) => {
            let note = unreached.map(|note| format!(". {note}")).unwrap_or_default();
            ok("registration", format!("the OpenCL loader lists Clinker{note}"))
        }
        (_, None, _) => fault("registration", format!("Clinker is not in {place}"), install),
        (_, Some(library), _) if !library.is_file() => {
            fault("registration", format!("{place} names {}, which is missing", library.display()), install)
        }
        (None, ..) => ok("registration", place),
        _ if registry.advice().is_some() => {
            fault("registration", format!("the loader does not read {place}"), registry.advice().unwrap_or_default())
        }
        (_, _, Some(variable)) => fault("registration", format!("{variable} hides {place}"), unset(variable)),
        (_, Some(library), None) => {
            fault("registration", format!("the loader does not load {}", library.display()), install)
        }
    };
    // Applications get the registered copy, which may lack a clang that the copy beside this command has.
    let installed_clang = registered.first().filter(|_| has_clang).map(|library| clang::check(Some(library)));
    Ok([loader_check, registration]
        .into_iter()
        .chain(installed_clang.filter(|it| it.status == Status::Fault))
        .collect())
}

/// After the kernel has run, which makes the folder. Without a cache Clinker only starts more slowly.
fn disk_cache() -> Check {
    if env::var_os("CLINKER_CACHE").is_some_and(|value| value == "0") {
        return warning("cache", "it is switched off, so every build starts from nothing", unset("CLINKER_CACHE"));
    }
    let examine = || {
        let folder = cache::folder()?;
        let entries = cache::entries(&folder);
        let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        match tempfile::tempfile_in(nearest).and(entries) {
            Ok(entries) => Ok(format!("{}: {}", folder.display(), cache::describe(entries.values().flatten()))),
            Err(error) => anyhow::bail!("cannot use {}: {error}", folder.display()),
        }
    };
    let elsewhere = if cfg!(windows) {
        r"set CLINKER_CACHE_DIR=%USERPROFILE%\clinker-cache"
    } else {
        "export CLINKER_CACHE_DIR=~/clinker-cache"
    };
    examine().map_or_else(|error| warning("cache", format!("{error:#}"), elsewhere), |detail| ok("cache", detail))
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let library = libraries::clinker();
    let clang = clang::check(library.as_deref().ok());
    let has_clang = clang.status != Status::Fault;
    let mut checks = vec![vulkan_loader(), clang];
    match &library {
        Ok(library) => {
            checks.push(ok("driver", format!("Clinker {} at {}", env!("CARGO_PKG_VERSION"), library.display())));
            checks.extend(devices(&visit(library, true)?, has_clang));
        }
        Err(error) => checks.push(fault("driver", format!("{error:#}"), REINSTALL)),
    }
    checks.extend(wheel::checks().map_or_else(|| loader_and_registration(has_clang), Ok)?);
    checks.push(disk_cache());

    if arguments.json {
        println!("{}", serde_json::to_string_pretty(&checks)?);
    } else {
        for Check { check, status, detail, remedy } in &checks {
            println!("{:9}{check:15}{detail}", ["ok", "warning", "FAULT"][*status as usize]);
            remedy.iter().for_each(|remedy| println!("{:24}To mend it: {remedy}", ""));
        }
    }
    Ok(if checks.iter().any(|check| check.status == Status::Fault) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
