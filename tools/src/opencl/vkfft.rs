//! VkFFT's OpenCL back end. It calls the ICD loader, so the queue must come from there too.

use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use libloading::Library;

use super::{Buffer, Handle, Queue, check, create};

type MakePlan = unsafe extern "C" fn(Handle, Handle, Handle, Handle, usize, usize, usize, *mut i32) -> Handle;
type Enqueue = unsafe extern "C" fn(Handle, Handle, i32) -> i32;

/// Builds the library in `folder`. Gives nothing without a C compiler or the headers.
pub fn build(folder: &Path) -> Result<Option<PathBuf>> {
    let (source, library) = (folder.join("vkfft.c"), folder.join(format!("vkfft{DLL_SUFFIX}")));
    fs::write(&source, include_str!("vkfft.c"))?;
    let compile = |options: &[&str]| Command::new("cc").arg(&source).args(options).arg("-o").arg(&library).output();
    if !compile(&["-E"]).is_ok_and(|output| output.status.success()) {
        return Ok(None);
    }
    let output = compile(&["-w", "-shared", "-fPIC", "-lOpenCL", "-lm"])?;
    ensure!(output.status.success(), "cannot compile VkFFT: {}", String::from_utf8_lossy(&output.stderr));
    Ok(Some(library))
}

/// Transforms that fill one buffer.
pub struct Transforms<'a> {
    queue: &'a Queue,
    plan: Handle,
    enqueue: Enqueue,
}

impl<'a> Transforms<'a> {
    /// `shape` is the width and height of one transform, and their number.
    pub fn new(library: &Path, queue: &'a Queue, buffer: &Buffer, shape: [usize; 3]) -> Result<Self> {
        let (device, [width, height, count]) = (&queue.device, shape);
        // SAFETY: the library stays loaded for good, the types are those of `vkfft.c`, and the handles are live.
        unsafe {
            let library = ManuallyDrop::new(Library::new(library)?);
            let make: MakePlan = *library.get(b"plan_transforms")?;
            let plan = create("initializeVkFFT", |status| {
                make(device.platform, device.handle, queue.context, buffer.0, width, height, count, status)
            })?;
            Ok(Self { queue, plan, enqueue: *library.get(b"enqueue_transforms")? })
        }
    }

    pub fn enqueue(&self, inverse: bool) -> Result<()> {
        // SAFETY: the plan and the queue are live.
        check("VkFFTAppend", unsafe { (self.enqueue)(self.plan, self.queue.handle, inverse.into()) })
    }
}
