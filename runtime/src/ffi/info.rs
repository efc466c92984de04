//! The protocol of the `clGet*Info` calls.

use std::ffi::c_void;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::handle::{self, Object};
use super::lists;
use crate::error::{ClError, Result, ensure, error};
use crate::sys::CL_NAME_VERSION_MAX_NAME_SIZE;

/// The bytes of an answer.
pub struct Info(SmallVec<[u8; 32]>);

pub fn array<T: Pod>(items: &[T]) -> Info {
    Info(SmallVec::from_slice(bytemuck::cast_slice(items)))
}

pub fn int(value: i32) -> Info {
    array(&[value])
}

pub fn uint(value: u32) -> Info {
    array(&[value])
}

pub fn boolean(value: bool) -> Info {
    uint(value.into())
}

/// A `cl_ulong` or a bit field.
pub fn ulong(value: u64) -> Info {
    array(&[value])
}

pub fn size(value: u64) -> Info {
    array(&[value as usize])
}

pub fn sizes(values: impl IntoIterator<Item = impl Into<u64>>) -> Info {
    array(&values.into_iter().map(|value| value.into() as usize).collect::<Vec<_>>())
}

pub fn string(text: impl AsRef<[u8]>) -> Info {
    Info(SmallVec::from_vec([text.as_ref(), &[0]].concat()))
}

pub fn pointer(address: *mut c_void) -> Info {
    array(&[address.expose_provenance()])
}

pub fn objects<'a, T: Object>(objects: impl IntoIterator<Item = &'a T>) -> Info {
    array(&objects.into_iter().map(|object| handle::of(object).expose_provenance()).collect::<Vec<_>>())
}

pub fn object<T: Object>(object: Option<&T>) -> Info {
    pointer(object.map_or(std::ptr::null_mut(), handle::of))
}

/// Names separated by spaces.
pub fn names<'a>(rows: impl IntoIterator<Item = (&'a str, u32)>) -> Info {
    string(rows.into_iter().map(|row| row.0).collect::<Vec<_>>().join(" "))
}

/// An array of `cl_name_version`.
pub fn name_versions<'a>(rows: impl IntoIterator<Item = (&'a str, u32)>) -> Info {
    let encode = |(name, version): (&'a str, u32)| {
        version
            .to_ne_bytes()
            .into_iter()
            .chain(name.bytes().chain(std::iter::repeat(0)).take(CL_NAME_VERSION_MAX_NAME_SIZE))
    };
    Info(rows.into_iter().flat_map(encode).collect())
}

pub fn unknown(name: u32) -> ClError {
    error!(CL_INVALID_VALUE, format!("unknown query {name:#x}"))
}

impl Info {
    /// # Safety
    /// `value` is null or has room for `capacity` bytes, and `size_ret` is null or writable.
    pub unsafe fn write(&self, capacity: usize, value: *mut c_void, size_ret: *mut usize) -> Result<()> {
        ensure!(value.is_null() || capacity >= self.0.len(), CL_INVALID_VALUE, "the answer does not fit");
        // SAFETY: by this function's contract and the check above.
        unsafe {
            if !value.is_null() {
                std::ptr::copy_nonoverlapping(self.0.as_ptr(), value.cast(), self.0.len());
            }
            lists::store(size_ret, self.0.len());
        }
        Ok(())
    }
}
