//! What, besides its arguments, decides the result of a compilation.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Options;

/// A source that names one of these may compile differently next time, though no file that it read has changed.
const UNREPEATABLE: [&str; 4] = ["__DATE__", "__TIME__", "__TIMESTAMP__", "__has_include"];

fn is_repeatable(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    !UNREPEATABLE.iter().any(|name| text.contains(name))
}

/// The paths whose contents, or absence, decided a compilation of `texts` that began at `started`. None if the same
/// files would not ensure the same result.
pub(crate) fn inputs<'a>(
    texts: impl Iterator<Item = &'a [u8]>,
    options: &'a Options,
    included: &[PathBuf],
    started: SystemTime,
) -> Option<Vec<PathBuf>> {
    let is_as_clang_saw_it = |file: &PathBuf| {
        let since_start = started..=SystemTime::now();
        fs::read(file).is_ok_and(|text| is_repeatable(&text))
            && file.metadata().and_then(|file| file.modified()).is_ok_and(|at| !since_start.contains(&at))
    };
    let mut texts = texts.chain(options.clang_arguments().iter().map(String::as_bytes));
    let search_path: Vec<&Path> = options.search_path().collect();
    (texts.all(is_repeatable) && included.iter().all(is_as_clang_saw_it))
        .then(|| possible_places(included, &search_path))
}

/// Every path at which a new file could take the place of one of `included`, and those files themselves.
///
/// Clang reports where it found a file, not how the source spelled it, so this tries each possible spelling in each
/// folder that a search can start from.
fn possible_places(included: &[PathBuf], search_path: &[&Path]) -> Vec<PathBuf> {
    let beside_a_file = included.iter().filter_map(|file| file.parent());
    let mut folders: Vec<&Path> = beside_a_file.chain([Path::new(".")]).chain(search_path.iter().copied()).collect();
    folders.sort();
    folders.dedup();
    let spellings = included.iter().flat_map(|file| folders.iter().filter_map(|folder| file.strip_prefix(folder).ok()));
    let places = spellings.flat_map(|spelling| folders.iter().map(move |folder| folder.join(spelling)));
    let mut places: Vec<PathBuf> = places.chain(included.iter().cloned()).collect();
    places.sort();
    places.dedup();
    places
}
