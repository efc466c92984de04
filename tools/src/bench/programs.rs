//! Finding and running other people's programs.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::Absent;

pub fn find(program: &str) -> Result<PathBuf> {
    let (folders, name) = (env::var_os("PATH").unwrap_or_default(), format!("{program}{}", env::consts::EXE_SUFFIX));
    let found = env::split_paths(&folders).map(|folder| folder.join(&name)).find(|path| path.is_file());
    Ok(std::path::absolute(found.ok_or_else(|| Absent(format!("no {program} on PATH")))?)?)
}

pub fn scratch_folder() -> Result<TempDir> {
    Ok(tempfile::Builder::new().prefix("clinker-").tempdir()?)
}

/// What the command prints, if it ends with one of `good_codes`.
pub fn output_of(command: &mut Command, good_codes: &[i32]) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    let [text, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    let is_good = output.status.code().is_some_and(|code| good_codes.contains(&code));
    ensure!(is_good, "{program} failed ({}): {}", output.status, errors.trim());
    Ok(text)
}
