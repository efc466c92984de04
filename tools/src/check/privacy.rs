//! Takes the folders out of a driver's or a compiler's message, since they may name the user.

use std::env;
use std::path::{Path, PathBuf};

pub struct Folders(Vec<String>);

impl Folders {
    /// The user's usual folders and those of `files` are known whole, so they may hold spaces.
    pub fn new(files: &[&Path]) -> Self {
        let usual = [dirs::home_dir(), Some(env::temp_dir()), env::current_dir().ok()].into_iter().flatten();
        let deepest: Vec<PathBuf> = usual.chain(files.iter().filter_map(|file| Some(file.parent()?.into()))).collect();
        let all = deepest.iter().flat_map(|folder| folder.ancestors()).filter(|folder| folder.parent().is_some());
        let mut folders: Vec<String> = all.map(|folder| folder.to_string_lossy().into()).collect();
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
        Self(folders)
    }

    /// `text`, with only the last part of each path.
    pub fn hidden_in(&self, text: &str) -> String {
        let text = self.0.iter().fold(text.to_owned(), |text, folder| text.replace(folder, "~"));
        let last_part = |word: &'_ str| match word.rsplit_once(['/', '\\']) {
            Some((folder, name)) if folder.contains(char::is_alphabetic) || folder.contains('~') => name.to_owned(),
            _ => word.to_owned(),
        };
        text.split_inclusive(char::is_whitespace).map(last_part).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_loses_its_folders_and_keeps_its_arithmetic() {
        let folders = Folders::new(&[Path::new("/mnt/Ada Lovelace/lib/libclinker.so")]);
        let message = r"at /media/ada/src/nir.c:7, /mnt/Ada Lovelace/x.h and C:\Users\ada\a.dll: x / y";
        assert_eq!(folders.hidden_in(message), "at nir.c:7, x.h and a.dll: x / y");
    }
}
