//! The little of OpenCL that the commands call, from a library chosen at run time.
//!
//! The wrapper crates create an event for every command, which would be most of what a launch benchmark measured.
//! Objects are released only where that is measured: each measurement has a process of its own.

pub mod clblast;
mod command_buffer;
pub mod image;
mod transfer;
mod usm;

use std::ffi::{CString, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use libloading::Library;
use opencl_sys::*;

type Handle = *mut c_void;
type Address = *const c_void;

/// The function in one of `opencl_sys`'s types, which all allow for null.
trait Nullable {
    type Function;
}

impl<F> Nullable for Option<F> {
    type Function = F;
}

macro_rules! api {
    ($($name:ident: $type:ident,)*) => {
        #[allow(non_snake_case)]
        #[derive(Clone, Copy)]
        pub struct Api {
            $($name: <cl_function_types::$type as Nullable>::Function,)*
        }

        impl Api {
            pub fn open(path: &Path) -> Result<Self> {
                // SAFETY: the library is an OpenCL implementation or loader, and stays loaded for good.
                let library = ManuallyDrop::new(unsafe { Library::new(path) }?);
                // SAFETY: the types are the specification's.
                Ok(unsafe { Self { $($name: *library.get(stringify!($name).as_bytes())?,)* } })
            }
        }
    };
}

api! {
    clGetPlatformIDs: clGetPlatformIDs_t,
    clGetPlatformInfo: clGetPlatformInfo_t,
    clGetDeviceIDs: clGetDeviceIDs_t,
    clGetDeviceInfo: clGetDeviceInfo_t,
    clCreateContext: clCreateContext_t,
    clCreateCommandQueue: clCreateCommandQueue_t,
    clCreateBuffer: clCreateBuffer_t,
    clCreateProgramWithSource: clCreateProgramWithSource_t,
    clBuildProgram: clBuildProgram_t,
    clGetProgramBuildInfo: clGetProgramBuildInfo_t,
    clCreateKernel: clCreateKernel_t,
    clSetKernelArg: clSetKernelArg_t,
    clSetKernelExecInfo: clSetKernelExecInfo_t,
    clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t,
    clEnqueueWriteBuffer: clEnqueueWriteBuffer_t,
    clEnqueueReadBuffer: clEnqueueReadBuffer_t,
    clEnqueueMapBuffer: clEnqueueMapBuffer_t,
    clEnqueueUnmapMemObject: clEnqueueUnmapMemObject_t,
    clFlush: clFlush_t,
    clFinish: clFinish_t,
    clReleaseMemObject: clReleaseMemObject_t,
    clGetExtensionFunctionAddressForPlatform: clGetExtensionFunctionAddressForPlatform_t,
    clCreateImage: clCreateImage_t,
    clEnqueueWriteImage: clEnqueueWriteImage_t,
    clEnqueueReadImage: clEnqueueReadImage_t,
    clGetSupportedImageFormats: clGetSupportedImageFormats_t,
    clGetKernelWorkGroupInfo: clGetKernelWorkGroupInfo_t,
    clEnqueueCopyBuffer: clEnqueueCopyBuffer_t,
    clEnqueueCopyBufferRect: clEnqueueCopyBufferRect_t,
    clEnqueueFillBuffer: clEnqueueFillBuffer_t,
}

fn check(call: &str, status: i32) -> Result<()> {
    ensure!(status == 0, "{call} returned {status}");
    Ok(())
}

fn create(call: &str, create: impl FnOnce(*mut i32) -> Handle) -> Result<Handle> {
    let mut status = 0;
    let handle = create(&raw mut status);
    check(call, status).map(|()| handle)
}

/// Runs an info query twice: for its size, then for its bytes.
fn query(get: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Result<Vec<u8>> {
    let mut size = 0;
    check("a query", get(0, null_mut(), &raw mut size))?;
    let mut bytes = vec![0; size];
    check("a query", get(size, bytes.as_mut_ptr().cast(), null_mut()))?;
    Ok(bytes)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').trim().to_owned()
}

/// Gives `name` back if the system can load a library by it.
pub fn can_open(name: &str) -> Result<&str> {
    // SAFETY: the callers name loaders and CLBlast, whose initialisers are harmless.
    Ok(unsafe { Library::new(name) }.map(|_| name)?)
}

#[derive(Clone)]
pub struct Device {
    api: Api,
    platform: Handle,
    handle: Handle,
    pub name: String,
    pub is_cpu: bool,
    pub memory_bytes: u64,
    pub largest_buffer_bytes: u64,
}

impl Api {
    pub fn platform_count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: only the count is asked for.
        match unsafe { (self.clGetPlatformIDs)(0, null_mut(), &raw mut count) } {
            CL_PLATFORM_NOT_FOUND_KHR => Ok(0),
            status => check("clGetPlatformIDs", status).map(|()| count as usize),
        }
    }

    fn platform(&self, index: usize) -> Result<Handle> {
        let mut platforms = vec![null_mut(); self.platform_count()?];
        ensure!(index < platforms.len(), "there is no platform {index}");
        // SAFETY: there is room for as many as it is told.
        let status = unsafe { (self.clGetPlatformIDs)(platforms.len() as u32, platforms.as_mut_ptr(), null_mut()) };
        check("clGetPlatformIDs", status).map(|()| platforms[index])
    }

    pub fn platform_name(&self, index: usize) -> Result<String> {
        let platform = self.platform(index)?;
        // SAFETY: the platform is live, and the call gets room for as much as it is told.
        Ok(text(&query(|size, to, needed| unsafe {
            (self.clGetPlatformInfo)(platform, CL_PLATFORM_NAME, size, to, needed)
        })?))
    }

    pub fn devices(&self, index: usize) -> Result<Vec<Device>> {
        let (platform, mut handles, mut count) = (self.platform(index)?, [null_mut(); 64], 0);
        // SAFETY: the platform is live, and there is room for as many as it is told.
        match unsafe { (self.clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 64, handles.as_mut_ptr(), &raw mut count) } {
            CL_DEVICE_NOT_FOUND => return Ok(Vec::new()),
            status => check("clGetDeviceIDs", status)?,
        }
        let describe = |handle| {
            let number =
                |name| Ok::<_, anyhow::Error>(u64::from_ne_bytes(self.device_info(handle, name)?[..].try_into()?));
            Ok(Device {
                api: *self,
                platform,
                handle,
                name: text(&self.device_info(handle, CL_DEVICE_NAME)?),
                is_cpu: number(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_CPU != 0,
                memory_bytes: number(CL_DEVICE_GLOBAL_MEM_SIZE)?,
                largest_buffer_bytes: number(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
            })
        };
        handles.into_iter().take(count as usize).map(describe).collect()
    }

    fn device_info(&self, device: Handle, name: u32) -> Result<Vec<u8>> {
        // SAFETY: the device is live, and the call gets room for as much as it is told.
        query(|size, to, needed| unsafe { (self.clGetDeviceInfo)(device, name, size, to, needed) })
    }
}

impl Device {
    fn info(&self, name: u32) -> Result<Vec<u8>> {
        self.api.device_info(self.handle, name)
    }

    pub fn text(&self, name: u32) -> Result<String> {
        Ok(text(&self.info(name)?))
    }

    pub fn count(&self, name: u32) -> Result<u32> {
        Ok(u32::from_ne_bytes(self.info(name)?[..].try_into()?))
    }

    pub fn flags(&self, name: u32) -> Result<u64> {
        Ok(u64::from_ne_bytes(self.info(name)?[..].try_into()?))
    }
}

/// A context with one in-order queue.
pub struct Queue {
    pub device: Device,
    context: Handle,
    handle: Handle,
}

pub struct Buffer(Handle);
pub struct Program(Handle);
pub struct Kernel(Handle);

pub enum Argument<'a> {
    Buffer(&'a Buffer),
    Image(&'a image::Image),
    Int(i32),
    Bytes(&'a [u8]),
}

impl Queue {
    /// For a library that makes its own calls: the platform, the device, the context and `buffer`.
    pub fn handles(&self, buffer: &Buffer) -> [u64; 4] {
        [self.device.platform, self.device.handle, self.context, buffer.0].map(|handle| handle as u64)
    }

    pub fn as_raw(&self) -> u64 {
        self.handle as u64
    }

    pub fn new(device: Device) -> Result<Self> {
        let api = device.api;
        // SAFETY: the device is live, and the optional parameters are null.
        let context = create("clCreateContext", |status| unsafe {
            (api.clCreateContext)(null(), 1, &raw const device.handle, None, null_mut(), status)
        })?;
        Self::in_context(device, context)
    }

    /// Another queue of the same context.
    pub fn sibling(&self) -> Result<Self> {
        Self::in_context(self.device.clone(), self.context)
    }

    fn in_context(device: Device, context: Handle) -> Result<Self> {
        // SAFETY: the context is live, and has the device.
        let make = |status| unsafe { (device.api.clCreateCommandQueue)(context, device.handle, 0, status) };
        create("clCreateCommandQueue", make).map(|handle| Self { device, context, handle })
    }

    pub fn empty_buffer(&self, bytes: usize) -> Result<Buffer> {
        self.buffer_with(CL_MEM_READ_WRITE, bytes)
    }

    pub fn buffer_with(&self, flags: cl_mem_flags, bytes: usize) -> Result<Buffer> {
        let make = self.device.api.clCreateBuffer;
        // SAFETY: the context is live, and no host pointer is passed.
        create("clCreateBuffer", |status| unsafe { make(self.context, flags, bytes, null_mut(), status) }).map(Buffer)
    }

    pub fn buffer<T: Pod>(&self, contents: &[T]) -> Result<Buffer> {
        let buffer = self.empty_buffer(size_of_val(contents))?;
        self.write(&buffer, contents)?;
        Ok(buffer)
    }

    pub fn release(&self, buffer: Buffer) -> Result<()> {
        // SAFETY: the buffer is live, and is given up.
        check("clReleaseMemObject", unsafe { (self.device.api.clReleaseMemObject)(buffer.0) })
    }

    pub fn build(&self, source: &str) -> Result<Program> {
        self.build_with(source, "")
    }

    pub fn build_with(&self, source: &str, options: &str) -> Result<Program> {
        let (Device { api, handle: device, .. }, options) = (&self.device, CString::new(options)?);
        let device = *device;
        // SAFETY: the one string comes with its length, and the handles are live.
        unsafe {
            let program = create("clCreateProgramWithSource", |status| {
                (api.clCreateProgramWithSource)(self.context, 1, &mut source.as_ptr().cast(), &source.len(), status)
            })?;
            let status = (api.clBuildProgram)(program, 1, &raw const device, options.as_ptr(), None, null_mut());
            if status != 0 {
                let log = query(|size, to, needed| {
                    (api.clGetProgramBuildInfo)(program, device, CL_PROGRAM_BUILD_LOG, size, to, needed)
                })?;
                bail!("clBuildProgram returned {status}: {}", text(&log));
            }
            Ok(Program(program))
        }
    }

    pub fn kernel(&self, program: &Program, name: &str, arguments: &[Argument<'_>]) -> Result<Kernel> {
        let name = CString::new(name)?;
        // SAFETY: the program is live and the name ends in a NUL.
        let kernel = create("clCreateKernel", |status| unsafe {
            (self.device.api.clCreateKernel)(program.0, name.as_ptr(), status)
        });
        let kernel = Kernel(kernel?);
        for (index, argument) in (0..).zip(arguments) {
            self.set_argument(&kernel, index, argument).with_context(|| format!("argument {index} of {name:?}"))?;
        }
        Ok(kernel)
    }

    pub fn set_argument(&self, kernel: &Kernel, index: u32, argument: &Argument<'_>) -> Result<()> {
        let (size, value): (usize, Address) = match argument {
            Argument::Buffer(buffer) => (size_of::<Handle>(), (&raw const buffer.0).cast()),
            Argument::Image(image) => (size_of::<Handle>(), (&raw const image.handle).cast()),
            Argument::Bytes(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            Argument::Int(number) => (size_of::<i32>(), std::ptr::from_ref(number).cast()),
        };
        // SAFETY: `value` points at `size` bytes, which the call copies.
        check("clSetKernelArg", unsafe { (self.device.api.clSetKernelArg)(kernel.0, index, size, value) })
    }

    pub fn largest_group(&self, kernel: &Kernel) -> Result<usize> {
        let (get, device) = (self.device.api.clGetKernelWorkGroupInfo, self.device.handle);
        // SAFETY: the handles are live, and the call gets room for as much as it is told.
        let size =
            query(|size, to, needed| unsafe { get(kernel.0, device, CL_KERNEL_WORK_GROUP_SIZE, size, to, needed) });
        Ok(usize::from_ne_bytes(size?[..].try_into()?))
    }

    pub fn launch<const N: usize>(&self, kernel: &Kernel, global: [usize; N], local: Option<[usize; N]>) -> Result<()> {
        let launch = self.device.api.clEnqueueNDRangeKernel;
        let local = local.as_ref().map_or(null(), |local| local.as_ptr());
        // SAFETY: both sizes have N dimensions.
        let status =
            unsafe { launch(self.handle, kernel.0, N as u32, null(), global.as_ptr(), local, 0, null(), null_mut()) };
        check("clEnqueueNDRangeKernel", status)
    }

    /// # Safety
    /// `F` must be the function's type.
    unsafe fn function<F>(&self, name: &std::ffi::CStr) -> Result<F> {
        // SAFETY: the platform is live, and the caller vouches for the type.
        unsafe {
            let address =
                (self.device.api.clGetExtensionFunctionAddressForPlatform)(self.device.platform, name.as_ptr());
            ensure!(!address.is_null(), "the platform lacks {name:?}");
            Ok(std::mem::transmute_copy(&address))
        }
    }

    pub fn flush(&self) -> Result<()> {
        // SAFETY: the queue is live.
        check("clFlush", unsafe { (self.device.api.clFlush)(self.handle) })
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        check("clFinish", unsafe { (self.device.api.clFinish)(self.handle) })
    }
}
