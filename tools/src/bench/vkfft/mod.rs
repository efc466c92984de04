//! VkFFT, built on the spot.

mod opencl;

use std::env::consts::DLL_SUFFIX;
use std::ffi::c_void;
use std::fs;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use libloading::Library;

use super::Absent;
pub use opencl::OpenClTransforms;

type MakePlan = unsafe extern "C" fn(*const u64, usize, usize, usize, *mut i32) -> *mut c_void;
type Append = unsafe extern "C" fn(*mut c_void, u64, bool) -> i32;

/// VkFFT's own numbers.
#[derive(Clone, Copy)]
pub enum BackEnd {
    Vulkan = 0,
    OpenCl = 3,
}

impl BackEnd {
    /// Builds the library in `folder`.
    pub fn build(self, folder: &Path) -> Result<PathBuf> {
        let (source, library) = (folder.join("vkfft.cpp"), folder.join(format!("vkfft{DLL_SUFFIX}")));
        fs::write(&source, include_str!("library.cpp"))?;
        let compile = |options: &[&str]| {
            let back_end = format!("-DVKFFT_BACKEND={}", self as u8);
            Command::new("c++").arg(back_end).arg(&source).args(options).arg("-o").arg(&library).output()
        };
        let (needs, linked) = match self {
            Self::OpenCl => ("no c++, vkFFT.h or CL/cl.h", Some("-lOpenCL".into())),
            Self::Vulkan => ("no c++, vkFFT.h, pkg-config or glslang", vulkan_libraries()),
        };
        let has_headers = compile(&["-E"]).is_ok_and(|output| output.status.success());
        let linked = linked.filter(|_| has_headers).ok_or(Absent(needs.into()))?;
        let options = ["-w", "-shared", "-fPIC"].into_iter().chain(linked.split_whitespace());
        let output = compile(&options.collect::<Vec<_>>())?;
        ensure!(output.status.success(), "cannot compile VkFFT: {}", String::from_utf8_lossy(&output.stderr));
        Ok(library)
    }
}

/// glslang's libraries differ between its versions.
fn vulkan_libraries() -> Option<String> {
    let output = Command::new("pkg-config").args(["--libs", "glslang", "spirv", "vulkan"]).output().ok()?;
    let listed = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| format!("-lglslang-default-resource-limits {listed}"))
}

/// A plan with its buffer.
pub trait Transforms {
    fn write(&self, values: &[f32]) -> Result<()>;
    fn read(&self, length: usize) -> Result<Vec<f32>>;
    /// Gives what runs a forward or an inverse transform for each of `inverses`, and waits for them.
    fn sequence(&self, inverses: Vec<bool>) -> Result<impl Fn() -> Result<()>>;
}

/// Transforms that fill one buffer.
pub struct Plan {
    plan: *mut c_void,
    append: Append,
}

impl Plan {
    /// `shape` is the width and height of one transform, and their number.
    ///
    /// # Safety
    /// `handles` are those of the library's `Handles`, and outlive the plan.
    pub unsafe fn new(library: &Path, handles: &[u64], [width, height, count]: [usize; 3]) -> Result<Self> {
        let mut status = 0;
        // SAFETY: the library stays loaded for good, and the types are those of `library.cpp`.
        unsafe {
            let library = ManuallyDrop::new(Library::new(library)?);
            let make: MakePlan = *library.get(b"plan_transforms")?;
            let plan = make(handles.as_ptr(), width, height, count, &raw mut status);
            ensure!(status == 0, "initializeVkFFT returned {status}");
            Ok(Self { plan, append: *library.get(b"append_transforms")? })
        }
    }

    /// # Safety
    /// `target` is a queue of the plan's OpenCL context, or an open command buffer of its Vulkan device.
    pub unsafe fn append(&self, target: u64, inverse: bool) -> Result<()> {
        // SAFETY: the plan and the target are live.
        let status = unsafe { (self.append)(self.plan, target, inverse) };
        ensure!(status == 0, "VkFFTAppend returned {status}");
        Ok(())
    }
}
