//! `clinker install` and `clinker uninstall`.

mod files;
#[cfg_attr(windows, path = "vendor_key.rs")]
#[cfg_attr(not(windows), path = "vendor_file.rs")]
pub mod registration;

use std::collections::BTreeSet;
use std::path::{self, Component, Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use clap::ValueHint;
use clinker_system::System;

use crate::libraries::{self, COMMAND_FOLDER, EMBEDDED, LIBRARY_FOLDER};
use crate::manifest::MANIFEST;
use files::Staged;
use registration::Registry;

/// Beside the library: the version, then each installed file's path below the prefix. A package has none.
const RECEIPT: &str = "clinker-files.txt";
/// What an archive carries beside the library.
const COMPANIONS: [&str; 2] = ["clang", "licences"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Arguments {
    /// The installation's folder [default: /usr/local, Termux's or Homebrew's prefix, or Clinker in Program Files]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    prefix: Option<PathBuf>,
    /// Work on the system whose root is this folder, such as a package's or a container's
    #[cfg(unix)]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    root: Option<PathBuf>,
}

struct Installation {
    root: PathBuf,
    /// Where the files go, which is below the root.
    folder: PathBuf,
    /// As the system sees it.
    library: PathBuf,
    registry: Registry,
}

fn below(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// Without `..`, which would make the registration depend on the folder that it leaves.
fn direct_path(path: &Path) -> io::Result<PathBuf> {
    let mut direct = PathBuf::new();
    for part in path::absolute(path)?.components() {
        if part == Component::ParentDir {
            direct = fs::canonicalize(&direct).unwrap_or(direct);
            direct.pop();
        } else {
            direct.push(part);
        }
    }
    Ok(direct)
}

impl Installation {
    fn new(arguments: &Arguments) -> Result<Self> {
        #[cfg(unix)]
        let root = path::absolute(arguments.root.as_deref().unwrap_or(Path::new("/")))?;
        #[cfg(not(unix))]
        let root = PathBuf::new();
        let prefix = direct_path(&arguments.prefix.clone().unwrap_or_else(registration::default_prefix))?;
        let library = prefix.join(LIBRARY_FOLDER).join(&MANIFEST.system.library);
        Ok(Self { folder: below(&root, &prefix), registry: Registry::of(&root, &prefix), library, root })
    }

    fn receipt(&self) -> PathBuf {
        self.folder.join(LIBRARY_FOLDER).join(RECEIPT)
    }

    /// The installed version and its files.
    fn read_receipt(&self) -> Option<(String, BTreeSet<PathBuf>)> {
        let text = fs::read_to_string(self.receipt()).ok()?;
        let (version, files) = text.split_once('\n')?;
        let stays_inside = |path: &PathBuf| path.components().all(|part| matches!(part, Component::Normal(_)));
        Some((version.into(), files.lines().map(PathBuf::from).filter(stays_inside).collect()))
    }

    fn write_receipt<'a>(&self, files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let text: String = files.map(|file| format!("{}\n", file.display())).collect();
        Staged::new(&self.receipt(), format!("{VERSION}\n{text}").as_bytes(), false)?.commit()
    }

    /// The package manager's files and registration are its own to change.
    fn refuse_if_packaged(&self) -> Result<()> {
        let packaged = Path::new("/usr").join(LIBRARY_FOLDER).join(&MANIFEST.system.library);
        let on_disk = below(&self.root, &packaged);
        let is_involved = self.library == packaged || self.registry.libraries().contains(&packaged);
        let is_packaged = on_disk.exists() && !on_disk.with_file_name(RECEIPT).exists();
        ensure!(
            !(is_involved && is_packaged),
            "a package has installed Clinker here; `sudo apt remove clinker` removes it"
        );
        Ok(())
    }

    /// Removes files, and those of Clinker's own folders that this leaves empty.
    fn remove<'a>(&self, files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let home = self.folder.join(LIBRARY_FOLDER);
        for file in files.map(|file| self.folder.join(file)) {
            files::remove(&file)?;
            let _ =
                file.ancestors().skip(1).take_while(|folder| folder.starts_with(&home)).try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    fn install(&self) -> Result<()> {
        self.refuse_if_packaged()?;
        // Nothing is replaced until everything has been written.
        let register = self.registry.prepare(&self.library)?;
        let (replaced, old_paths) = self.read_receipt().unzip();
        let old_paths = old_paths.unwrap_or_default();
        let (mut paths, mut staged) = (BTreeSet::new(), Vec::new());
        for (path, source) in payload()? {
            let contents = match source {
                Some(source) => fs::read(&source).with_context(|| format!("cannot read {}", source.display()))?,
                None => EMBEDDED.to_vec(),
            };
            let target = self.folder.join(&path);
            // An archive that is installed where it was unpacked has no receipt yet.
            let is_ours = || old_paths.contains(&path) || fs::read(&target).is_ok_and(|found| found == contents);
            ensure!(
                target.symlink_metadata().is_err() || is_ours(),
                "{} is in the way, and Clinker did not install it; move it, or choose another --prefix",
                target.display()
            );
            let is_program = path.parent().is_some_and(|folder| folder.ends_with("bin"));
            staged.push(Staged::new(&target, &contents, is_program)?);
            paths.insert(path);
        }
        self.write_receipt(old_paths.union(&paths))?;
        staged.into_iter().try_for_each(Staged::commit)?;
        register()?;
        self.remove(old_paths.difference(&paths))?;
        self.write_receipt(paths.iter())?;

        let replacing = replaced.map(|version| format!(", replacing {version}")).unwrap_or_default();
        println!("Installed Clinker {VERSION} in {}{replacing}.", self.folder.display());
        println!("Registered it in {}.", self.registry.place());
        self.registry.advice().into_iter().for_each(|advice| println!("Programs find it with: {advice}"));
        crate::run::who_needs_it(System::current()).into_iter().for_each(|note| println!("{note}."));
        if let Err(missing) = libraries::compiler(Some(&below(&self.root, &self.library))) {
            println!("{missing}");
        }
        println!("`clinker doctor` checks that it works.");
        Ok(())
    }

    fn uninstall(&self) -> Result<()> {
        self.refuse_if_packaged()?;
        let installed = self.read_receipt();
        if let Some((_, paths)) = &installed {
            // Finds a lack of permission before anything is gone.
            let folders: BTreeSet<_> =
                paths.iter().map(|path| self.folder.join(path).with_file_name(RECEIPT)).collect();
            let mut existing = folders.iter().filter(|place| place.parent().is_some_and(Path::exists));
            existing.try_for_each(|place| Staged::new(place, &[], false).map(drop))?;
        }
        if self.registry.libraries().contains(&self.library) {
            self.registry.remove(&self.library)?;
            println!("Removed Clinker from {}.", self.registry.place());
        }
        let Some((version, paths)) = installed else {
            println!("Clinker is not installed in {}.", self.folder.display());
            return Ok(());
        };
        self.remove(paths.iter().chain([&Path::new(LIBRARY_FOLDER).join(RECEIPT)]))?;
        println!("Removed Clinker {version} from {}.", self.folder.display());
        Ok(())
    }
}

/// Each file's path below the prefix, and its source. The embedded driver has none.
fn payload() -> Result<Vec<(PathBuf, Option<PathBuf>)>> {
    let (home, command) = (Path::new(LIBRARY_FOLDER), format!("clinker{}", env::consts::EXE_SUFFIX));
    let library = EMBEDDED.is_empty().then(libraries::clinker).transpose()?;
    let mut payload = vec![(Path::new(COMMAND_FOLDER).join(command), Some(clinker_system::program()?))];
    let is_archive = |folder: &&Path| folder.join("licences/crates.txt").exists();
    if let Some(beside) = library.as_deref().and_then(Path::parent).filter(is_archive) {
        for companion in COMPANIONS {
            for file in files::walk(&beside.join(companion))? {
                payload.push((home.join(file.strip_prefix(beside)?), Some(file)));
            }
        }
    }
    payload.push((home.join(&MANIFEST.system.library), library));
    Ok(payload)
}

fn explain(outcome: Result<()>) -> Result<ExitCode> {
    match outcome {
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|cause: &io::Error| cause.kind() == io::ErrorKind::PermissionDenied) =>
        {
            anyhow::bail!("{error:#}; {}", registration::as_administrator())
        }
        other => other.map(|()| ExitCode::SUCCESS),
    }
}

pub fn install(arguments: &Arguments) -> Result<ExitCode> {
    explain(Installation::new(arguments)?.install())
}

pub fn uninstall(arguments: &Arguments) -> Result<ExitCode> {
    explain(Installation::new(arguments)?.uninstall())
}
