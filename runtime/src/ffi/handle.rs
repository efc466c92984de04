//! Handles. A handle is the address of an object that starts with a [`Header`].

use std::any::Any;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use crate::callbacks;
use crate::device::{Device, Platform};
use crate::error::{ClError, Result};
use crate::header::{Header, Tag};
use crate::launch::Kernel;
use crate::memory::{Buffer, Image, MemoryObject, Pipe};
use crate::object::{Context, DeviceQueue, Notify, Program, Sampler};
use crate::queue::{CommandBuffer, Event, MutableCommand, Queue, Semaphore};
use crate::sys::*;

/// What the loader's two fields hold in every object.
pub static DISPATCH: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
pub static DISPATCH_DATA: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

pub trait Object: Sized + 'static {
    const TAG: Tag;
    /// The error for a bad handle.
    const INVALID: cl_int;
    fn header(&self) -> &Header;
}

/// An object that lives in an `Arc`.
pub trait Counted: Object {}

macro_rules! objects {
    ($($name:ident => $invalid:ident $(, $counted:ident)?;)*) => {$(
        const _: () = assert!(std::mem::offset_of!($name, header) == 0);
        impl Object for $name {
            const TAG: Tag = Tag::$name;
            const INVALID: cl_int = $invalid;
            fn header(&self) -> &Header {
                &self.header
            }
        }
        $(impl $counted for $name {})?
    )*};
}

objects! {
    Platform => CL_INVALID_PLATFORM;
    Device => CL_INVALID_DEVICE;
    Context => CL_INVALID_CONTEXT, Counted;
    Queue => CL_INVALID_COMMAND_QUEUE, Counted;
    Buffer => CL_INVALID_MEM_OBJECT, Counted;
    Image => CL_INVALID_MEM_OBJECT, Counted;
    Pipe => CL_INVALID_MEM_OBJECT, Counted;
    DeviceQueue => CL_INVALID_DEVICE_QUEUE, Counted;
    Sampler => CL_INVALID_SAMPLER, Counted;
    Program => CL_INVALID_PROGRAM, Counted;
    Kernel => CL_INVALID_KERNEL, Counted;
    Event => CL_INVALID_EVENT, Counted;
    CommandBuffer => CL_INVALID_COMMAND_BUFFER_KHR, Counted;
    MutableCommand => CL_INVALID_MUTABLE_COMMAND_KHR;
    Semaphore => CL_INVALID_SEMAPHORE_KHR, Counted;
}

/// The handle of an object, without a new reference.
pub fn of<T: Object>(object: &T) -> *mut c_void {
    object.header().dispatch.store(DISPATCH.load(Relaxed), Relaxed);
    object.header().dispatch_data.store(DISPATCH_DATA.load(Relaxed), Relaxed);
    std::ptr::from_ref(object).cast_mut().cast()
}

/// Turns `object` into a reference that the application owns.
pub fn publish<T: Counted>(object: Arc<T>) -> *mut c_void {
    of(&*object);
    object.header().references.fetch_add(1, Relaxed);
    Arc::into_raw(object).cast_mut().cast()
}

/// # Safety
/// `handle` is null or the handle of an object, of any type, that outlives `'a`.
#[inline]
pub unsafe fn borrow<'a, T: Object>(handle: *mut c_void) -> Result<&'a T> {
    // SAFETY: by this function's contract.
    unsafe { find(handle) }.ok_or_else(invalid::<T>)
}

/// The error callback of the context that `argument` belongs to, if it is a handle.
///
/// # Safety
/// An `argument` of a handle's type is as for [`borrow`].
#[inline]
pub unsafe fn listener(argument: &dyn Any) -> Option<Notify> {
    let handle = *argument.downcast_ref()?;
    // SAFETY: by this function's contract.
    let context: &Context = unsafe {
        find(handle)
            .or_else(|| find(handle).map(|queue: &Queue| &*queue.executor.context))
            .or_else(|| find(handle).map(|kernel: &Kernel| &*kernel.program.context))
            .or_else(|| find(handle).map(|buffer: &Buffer| &*buffer.context))
            .or_else(|| find(handle).map(|event: &Event| &*event.context))
            .or_else(|| find(handle).map(|program: &Program| &*program.context))
            .or_else(|| find(handle).map(|image: &Image| &*image.context))
            .or_else(|| find(handle).map(|pipe: &Pipe| &*pipe.buffer.context))
            .or_else(|| find(handle).map(|queue: &DeviceQueue| &*queue.context))
            .or_else(|| find(handle).map(|sampler: &Sampler| &*sampler.context))
            .or_else(|| find(handle).map(|buffer: &CommandBuffer| &*buffer.queue.executor.context))
            .or_else(|| find(handle).map(|semaphore: &Semaphore| &*semaphore.executor.context))
    }?;
    context.notify.clone()
}

/// The object, if it is a `T`.
///
/// # Safety
/// As for [`borrow`].
#[inline]
pub unsafe fn find<'a, T: Object>(handle: *mut c_void) -> Option<&'a T> {
    let header = handle.cast::<Header>();
    // SAFETY: every object starts with a header, and only a `T` has this tag.
    unsafe {
        let tagged = header.is_aligned() && !header.is_null() && (*header).tag.load(Relaxed) == T::TAG as u32;
        tagged.then(|| &*handle.cast())
    }
}

#[cold]
fn invalid<T: Object>() -> ClError {
    ClError::new(T::INVALID, format!("not a valid {:?}", T::TAG))
}

/// The application's reference, seen as an `Arc` without touching the count.
///
/// # Safety
/// As for [`borrow`].
#[inline]
pub unsafe fn shared<T: Counted>(handle: *mut c_void) -> Result<ManuallyDrop<Arc<T>>> {
    // SAFETY: the handle of a live counted object points into an `Arc`.
    unsafe { borrow::<T>(handle).map(|_| ManuallyDrop::new(Arc::from_raw(handle.cast()))) }
}

/// A reference of our own.
///
/// # Safety
/// As for [`borrow`].
pub unsafe fn owned<T: Counted>(handle: *mut c_void) -> Result<Arc<T>> {
    // SAFETY: by this function's contract.
    unsafe { shared::<T>(handle) }.map(|object| Arc::clone(&object))
}

/// A reference of our own to a buffer or an image. A pipe is neither.
///
/// # Safety
/// As for [`borrow`].
pub unsafe fn memory_object(handle: *mut c_void) -> Result<MemoryObject> {
    // SAFETY: by this function's contract.
    unsafe {
        match find::<Image>(handle) {
            Some(_) => owned(handle).map(MemoryObject::Image),
            None => owned(handle).map(MemoryObject::Buffer),
        }
    }
}

/// # Safety
/// As for [`borrow`].
pub unsafe fn retain<T: Counted>(handle: *mut c_void) -> Result<()> {
    // SAFETY: by this function's contract.
    publish(unsafe { owned::<T>(handle) }?);
    Ok(())
}

/// Gives up one of the application's references. `on_last` sees the object if that was the last of them.
///
/// # Safety
/// As for [`borrow`].
pub unsafe fn release<T: Counted>(handle: *mut c_void, on_last: impl FnOnce(&Arc<T>)) -> Result<()> {
    // SAFETY: by this function's contract.
    let object = unsafe { shared::<T>(handle) }?;
    let before = object.header().references.fetch_update(AcqRel, Relaxed, |count| count.checked_sub(1));
    if before.map_err(|_| invalid::<T>())? == 1 {
        on_last(&object);
    }
    callbacks::release(ManuallyDrop::into_inner(object));
    Ok(())
}
