//! Property lists in which some values are lists themselves.

use std::ops::Range;

use crate::error::{Result, ensure};
use crate::sys::cl_properties;

#[derive(Default)]
pub struct Properties {
    /// As the application gave them, with the final zero; empty for null.
    words: Vec<cl_properties>,
    entries: Vec<(cl_properties, Range<usize>)>,
}

impl Properties {
    /// One value follows each of the names in `single`; values and a zero follow those in `listed`.
    ///
    /// # Safety
    /// `list` is null, or is made in that way and ends with a zero in the place of a name.
    pub unsafe fn read(list: *const cl_properties, single: &[u32], listed: &[u32]) -> Result<Self> {
        let mut this = Self::default();
        let next = |words: &mut Vec<cl_properties>| {
            // SAFETY: the final zero has not been passed.
            words.push(unsafe { list.add(words.len()).read() });
            words[words.len() - 1]
        };
        while let Some(name) = (!list.is_null()).then(|| next(&mut this.words)).filter(|&name| name != 0) {
            let among = |names: &[u32]| names.iter().any(|&known| name == u64::from(known));
            let fresh = this.entries.iter().all(|entry| entry.0 != name);
            ensure!(
                fresh && (among(single) || among(listed)),
                CL_INVALID_PROPERTY,
                "a property is unknown or repeated"
            );
            let start = this.words.len();
            while next(&mut this.words) != 0 && among(listed) {}
            this.entries.push((name, start..this.words.len() - usize::from(among(listed))));
        }
        Ok(this)
    }

    pub fn list(&self, name: u32) -> Option<&[cl_properties]> {
        self.entries.iter().find(|entry| entry.0 == u64::from(name)).map(|entry| &self.words[entry.1.clone()])
    }

    pub fn value(&self, name: u32) -> Option<cl_properties> {
        self.list(name)?.first().copied()
    }

    pub fn into_words(self) -> Vec<cl_properties> {
        self.words
    }
}
