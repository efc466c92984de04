//! Host memory that Rust does not own: the application's, and mapped device memory.

use std::alloc::Layout;
use std::ffi::c_void;

use crate::ranges::Span;

/// Bytes that others may also point at, so they are only ever copied, never borrowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostSpan {
    address: usize,
    len: usize,
}

impl HostSpan {
    /// # Safety
    /// The bytes must stay valid for whatever is done through the span and its copies. OpenCL demands that of the
    /// application until a command completes; for our own memory, a command keeps the owner alive.
    pub unsafe fn new(start: *const c_void, len: usize) -> Self {
        Self { address: start.expose_provenance(), len }
    }

    pub fn pointer(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    pub fn len(self) -> u64 {
        self.len as u64
    }

    pub fn addresses(self) -> Span {
        self.address as u64..(self.address as u64).saturating_add(self.len())
    }

    pub fn part(self, offset: u64, len: u64) -> Self {
        assert!(offset <= self.len() && len <= self.len() - offset, "a part lies inside its span");
        Self { address: self.address + offset as usize, len: len as usize }
    }

    pub fn copy_from(self, source: Self) {
        assert_eq!(self.len, source.len);
        // SAFETY: both spans are valid for `len` bytes by the contract of `new`.
        unsafe { std::ptr::copy(source.pointer().cast::<u8>(), self.pointer().cast(), self.len) }
    }

    /// Like [`Self::copy_from`], for bytes that are too many to stay in the caches.
    pub fn stream_from(self, source: Self) {
        #[cfg(target_arch = "x86_64")]
        super::streaming::copy_past_caches(self, source);
        #[cfg(not(target_arch = "x86_64"))]
        self.copy_from(source);
    }

    pub fn write(self, offset: u64, bytes: &[u8]) {
        let target = self.part(offset, bytes.len() as u64);
        // SAFETY: the part is valid for that many bytes, and no span covers a borrowed slice.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), target.pointer().cast(), bytes.len()) }
    }

    pub fn to_vec(self) -> Vec<u8> {
        // SAFETY: the span is valid by the contract of `new`, and the borrow ends here.
        unsafe { std::slice::from_raw_parts(self.pointer().cast::<u8>(), self.len) }.to_vec()
    }
}

#[derive(Debug)]
pub struct OutOfMemory;

/// Heap memory that is used through a [`HostSpan`].
pub struct HostBlock {
    span: HostSpan,
    layout: Layout,
}

impl HostBlock {
    /// Allocates `len` bytes, aligned for every OpenCL type. Large blocks cost nothing until they are touched.
    pub fn new(len: u64) -> Result<Self, OutOfMemory> {
        let layout = Layout::from_size_align(len.max(1) as usize, 128).map_err(|_| OutOfMemory)?;
        // SAFETY: the layout's size is not zero.
        let start = unsafe { std::alloc::alloc(layout) };
        if start.is_null() {
            return Err(OutOfMemory);
        }
        Ok(Self { span: HostSpan { address: start.expose_provenance(), len: len as usize }, layout })
    }

    pub fn span(&self) -> HostSpan {
        self.span
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this pointer with this layout.
        unsafe { std::alloc::dealloc(self.span.pointer().cast(), self.layout) }
    }
}
