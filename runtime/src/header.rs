//! What every object that the application can name begins with.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

/// Arbitrary values that other memory is unlikely to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Tag {
    Platform = 0xC11A_7E01,
    Device,
    Context,
    Queue,
    Buffer,
    Program,
    Kernel,
    Event,
    CommandBuffer,
    MutableCommand,
    Semaphore,
    Image,
    Sampler,
    Pipe,
    DeviceQueue,
}

#[repr(C)]
pub struct Header {
    /// The ICD loader's two fields, which are set when the object is handed out.
    pub dispatch: AtomicPtr<c_void>,
    pub dispatch_data: AtomicPtr<c_void>,
    pub tag: AtomicU32,
    /// The application's references. Each also owns one count of the object's `Arc`.
    pub references: AtomicU32,
}

impl Header {
    pub fn new(tag: Tag) -> Self {
        let (dispatch, dispatch_data, references) = Default::default();
        Self { dispatch, dispatch_data, tag: AtomicU32::new(tag as u32), references }
    }

    pub fn reference_count(&self) -> u32 {
        self.references.load(Relaxed)
    }
}

impl Drop for Header {
    /// Gives a stale handle a chance of being refused.
    fn drop(&mut self) {
        self.tag.store(0, Relaxed);
    }
}
