//! Arrays, strings and property lists from the application.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};

use smallvec::SmallVec;

use super::handle::{self, Object};
use crate::error::{ClError, Result, ensure, error};
use crate::queue::Event;
use crate::sys::*;

/// Writes an optional result.
///
/// # Safety
/// `out` is null or writable.
pub unsafe fn store<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: by this function's contract.
        unsafe { out.write_unaligned(value) }
    }
}

/// An array that may be empty, in which case its pointer must be null.
///
/// # Safety
/// `items` is null or points at `count` items.
#[inline]
pub unsafe fn optional<'a, T>(count: impl TryInto<usize>, items: *const T) -> Result<&'a [T]> {
    let count = count.try_into().unwrap_or(0);
    ensure!((count == 0) == items.is_null(), CL_INVALID_VALUE, "a count and its pointer disagree");
    ensure!(count <= isize::MAX as usize / size_of::<T>(), CL_INVALID_VALUE, "a count is impossibly large");
    // SAFETY: by this function's contract.
    Ok(if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } })
}

/// # Safety
/// As for [`optional`].
pub unsafe fn required<'a, T>(count: impl TryInto<usize>, items: *const T) -> Result<&'a [T]> {
    ensure!(!items.is_null(), CL_INVALID_VALUE, "a required pointer is null");
    // SAFETY: by this function's contract.
    unsafe { optional(count, items) }
}

/// # Safety
/// Each of `handles` is as for [`handle::borrow`].
#[inline]
pub unsafe fn objects<'a, T: Object>(handles: &[*mut c_void]) -> Result<SmallVec<[&'a T; 4]>> {
    // SAFETY: by this function's contract.
    handles.iter().map(|&one| unsafe { handle::borrow(one) }).collect()
}

/// # Safety
/// As for [`optional`] and [`objects`].
#[inline]
pub unsafe fn wait_list<'a>(count: cl_uint, events: *const cl_event) -> Result<SmallVec<[&'a Event; 4]>> {
    if count == 0 && events.is_null() {
        return Ok(SmallVec::new());
    }
    // SAFETY: by this function's contract.
    let events = unsafe { optional(count, events).and_then(|handles| objects(handles)) };
    events.map_err(|error| error.with_code(CL_INVALID_EVENT_WAIT_LIST))
}

/// # Safety
/// `text` is null or a C string.
pub unsafe fn bytes<'a>(text: *const c_char) -> Result<&'a [u8]> {
    ensure!(!text.is_null(), CL_INVALID_VALUE, "a required string is null");
    // SAFETY: by this function's contract.
    Ok(unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// Null counts as empty.
///
/// # Safety
/// As for [`bytes`].
pub unsafe fn text<'a>(text: *const c_char) -> Cow<'a, str> {
    // SAFETY: by this function's contract.
    String::from_utf8_lossy(if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() })
}

/// Three sizes.
///
/// # Safety
/// `sizes` is null or points at three.
pub unsafe fn triple(sizes: *const usize) -> Result<[u64; 3]> {
    // SAFETY: by this function's contract.
    let sizes = unsafe { sizes.cast::<[usize; 3]>().as_ref() };
    Ok(sizes.ok_or_else(|| error!(CL_INVALID_VALUE, "an origin or a region is null"))?.map(|size| size as u64))
}

/// A copy of a list of names and values, with its final zero; empty for null. A name that is not `known`, or that
/// comes twice, gets the error `code`.
///
/// # Safety
/// `list` is null or ends with a zero in the place of a name.
pub unsafe fn properties<T: Copy + Default + PartialEq>(list: *const T, known: &[T], code: cl_int) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    if list.is_null() {
        return Ok(copy);
    }
    loop {
        // SAFETY: the final zero has not been passed.
        let name = unsafe { list.add(copy.len()).read() };
        if name == T::default() {
            copy.push(name);
            return Ok(copy);
        }
        if !known.contains(&name) || property(&copy, name).is_some() {
            return Err(ClError::new(code, "a property is unknown or repeated"));
        }
        // SAFETY: a value follows each name.
        copy.extend([name, unsafe { list.add(copy.len() + 1).read() }]);
    }
}

pub fn property<T: Copy + PartialEq>(list: &[T], name: T) -> Option<T> {
    list.chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1])
}
