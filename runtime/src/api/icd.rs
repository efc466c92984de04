//! The interface to ICD loaders, versions 1 and 2, and the look-up of functions by name.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

#[cfg(windows)]
use super::direct3d::*;
use super::image_requirements::*;
use super::prelude::{Result, c_char, c_void, handle, lists};
use super::{
    buffer::*, command_buffer::*, context::*, device::*, event::*, external::*, gl::*, image::*, image_transfer::*,
    kernel::*, launch::*, pipe::*, platform::*, program::*, queue::*, recording::*, sampler::*, semaphore::*,
    sub_device::*, svm::*, transfer::*, unsupported::*, usm::*,
};
use crate::device::Platform;
use crate::sys::{CL_SUCCESS, cl_int, cl_platform_id};

/// `CL_ICD2_TAG_KHR`.
const ICD2_TAG: usize = if usize::BITS == 32 { 0x434C_3331 } else { 0x4F50_454E_434C_3331_u64 as usize };

#[repr(transparent)]
#[derive(Clone, Copy)]
struct Function(*const c_void);

// SAFETY: it is the address of code, or a constant.
unsafe impl Sync for Function {}

/// A slot holds the function of its name or of a newer one, the tag of version 2,
/// or nothing if its extension is for Windows alone and we lack it here.
macro_rules! dispatch_table {
    ($($slot:tt)*) => {
        static DISPATCH: &[Function] = &[$(slot!($slot)),*];
        static CORE: &[(&str, Function)] = &[$(named!($slot)),*];
    };
}

macro_rules! slot {
    ([tag $name:ident]) => {
        Function(std::ptr::without_provenance(ICD2_TAG))
    };
    ([absent $name:ident]) => {
        Function(std::ptr::null())
    };
    ([windows $name:ident]) => {
        cfg_select! {
            windows => slot!($name),
            _ => slot!([absent $name]),
        }
    };
    ([$name:ident is $newer:ident]) => {
        slot!($newer)
    };
    ($name:ident) => {
        Function($name as *const c_void)
    };
}

macro_rules! named {
    ([tag $name:ident]) => { named!($name) };
    ([absent $name:ident]) => { (stringify!($name), slot!([absent $name])) };
    ([windows $name:ident]) => { (stringify!($name), slot!([windows $name])) };
    ([$name:ident is $newer:ident]) => { (stringify!($name), slot!($newer)) };
    ($name:ident) => { (stringify!($name), slot!($name)) };
}

// In the order of `cl_icd_dispatch`.
dispatch_table! {
    [tag clGetPlatformIDs] clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo clCreateContext clCreateContextFromType
    clRetainContext clReleaseContext clGetContextInfo clCreateCommandQueue clRetainCommandQueue clReleaseCommandQueue
    clGetCommandQueueInfo clSetCommandQueueProperty clCreateBuffer clCreateImage2D clCreateImage3D clRetainMemObject
    clReleaseMemObject clGetSupportedImageFormats clGetMemObjectInfo clGetImageInfo clCreateSampler clRetainSampler
    clReleaseSampler clGetSamplerInfo clCreateProgramWithSource clCreateProgramWithBinary clRetainProgram
    clReleaseProgram clBuildProgram [tag clUnloadCompiler] clGetProgramInfo clGetProgramBuildInfo clCreateKernel
    clCreateKernelsInProgram clRetainKernel clReleaseKernel clSetKernelArg clGetKernelInfo clGetKernelWorkGroupInfo
    clWaitForEvents clGetEventInfo clRetainEvent clReleaseEvent clGetEventProfilingInfo clFlush clFinish
    clEnqueueReadBuffer clEnqueueWriteBuffer clEnqueueCopyBuffer clEnqueueReadImage clEnqueueWriteImage
    clEnqueueCopyImage clEnqueueCopyImageToBuffer clEnqueueCopyBufferToImage clEnqueueMapBuffer clEnqueueMapImage
    clEnqueueUnmapMemObject clEnqueueNDRangeKernel clEnqueueTask clEnqueueNativeKernel clEnqueueMarker
    clEnqueueWaitForEvents clEnqueueBarrier clGetExtensionFunctionAddress clCreateFromGLBuffer clCreateFromGLTexture2D
    clCreateFromGLTexture3D clCreateFromGLRenderbuffer clGetGLObjectInfo clGetGLTextureInfo clEnqueueAcquireGLObjects
    clEnqueueReleaseGLObjects clGetGLContextInfoKHR [windows clGetDeviceIDsFromD3D10KHR]
    [windows clCreateFromD3D10BufferKHR] [windows clCreateFromD3D10Texture2DKHR] [windows clCreateFromD3D10Texture3DKHR]
    [windows clEnqueueAcquireD3D10ObjectsKHR] [windows clEnqueueReleaseD3D10ObjectsKHR] clSetEventCallback
    clCreateSubBuffer clSetMemObjectDestructorCallback clCreateUserEvent clSetUserEventStatus clEnqueueReadBufferRect
    clEnqueueWriteBufferRect clEnqueueCopyBufferRect [clCreateSubDevicesEXT is clCreateSubDevices]
    [clRetainDeviceEXT is clRetainDevice] [clReleaseDeviceEXT is clReleaseDevice] clCreateEventFromGLsyncKHR
    clCreateSubDevices clRetainDevice clReleaseDevice clCreateImage clCreateProgramWithBuiltInKernels clCompileProgram
    clLinkProgram clUnloadPlatformCompiler clGetKernelArgInfo clEnqueueFillBuffer clEnqueueFillImage
    clEnqueueMigrateMemObjects clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList
    clGetExtensionFunctionAddressForPlatform clCreateFromGLTexture [windows clGetDeviceIDsFromD3D11KHR]
    [windows clCreateFromD3D11BufferKHR] [windows clCreateFromD3D11Texture2DKHR] [windows clCreateFromD3D11Texture3DKHR]
    [absent clCreateFromDX9MediaSurfaceKHR] [windows clEnqueueAcquireD3D11ObjectsKHR]
    [windows clEnqueueReleaseD3D11ObjectsKHR] [absent clGetDeviceIDsFromDX9MediaAdapterKHR]
    [absent clEnqueueAcquireDX9MediaSurfacesKHR] [absent clEnqueueReleaseDX9MediaSurfacesKHR] clCreateFromEGLImageKHR
    clEnqueueAcquireEGLObjectsKHR clEnqueueReleaseEGLObjectsKHR clCreateEventFromEGLSyncKHR
    clCreateCommandQueueWithProperties clCreatePipe clGetPipeInfo clSVMAlloc clSVMFree clEnqueueSVMFree
    clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueSVMMap clEnqueueSVMUnmap clCreateSamplerWithProperties
    clSetKernelArgSVMPointer clSetKernelExecInfo [clGetKernelSubGroupInfoKHR is clGetKernelSubGroupInfo] clCloneKernel
    clCreateProgramWithIL clEnqueueSVMMigrateMem clGetDeviceAndHostTimer clGetHostTimer clGetKernelSubGroupInfo
    clSetDefaultDeviceCommandQueue clSetProgramReleaseCallback clSetProgramSpecializationConstant
    clCreateBufferWithProperties clCreateImageWithProperties clSetContextDestructorCallback
    clGetKernelSuggestedLocalWorkSize
}

/// The functions of the extensions that we advertise.
static EXTENSIONS: &[(&str, Function)] = &[
    named!(clIcdGetPlatformIDsKHR),
    named!(clIcdGetFunctionAddressForPlatformKHR),
    named!(clIcdSetPlatformDispatchDataKHR),
    // Loaders ask for this one before they have a platform.
    named!(clGetPlatformInfo),
    named!([clCreateCommandQueueWithPropertiesKHR is clCreateCommandQueueWithProperties]),
    named!([clCreateProgramWithILKHR is clCreateProgramWithIL]),
    named!([clGetKernelSuggestedLocalWorkSizeKHR is clGetKernelSuggestedLocalWorkSize]),
    named!(clCreateCommandBufferKHR),
    named!(clRetainCommandBufferKHR),
    named!(clReleaseCommandBufferKHR),
    named!(clFinalizeCommandBufferKHR),
    named!(clEnqueueCommandBufferKHR),
    named!(clGetCommandBufferInfoKHR),
    named!(clCommandBarrierWithWaitListKHR),
    named!(clCommandCopyBufferKHR),
    named!(clCommandCopyBufferRectKHR),
    named!(clCommandCopyBufferToImageKHR),
    named!(clCommandCopyImageKHR),
    named!(clCommandCopyImageToBufferKHR),
    named!(clCommandFillBufferKHR),
    named!(clCommandFillImageKHR),
    named!(clCommandNDRangeKernelKHR),
    named!(clCommandSVMMemcpyKHR),
    named!(clCommandSVMMemFillKHR),
    named!(clUpdateMutableCommandsKHR),
    named!(clGetMutableCommandInfoKHR),
    named!(clCreateSemaphoreWithPropertiesKHR),
    named!(clRetainSemaphoreKHR),
    named!(clReleaseSemaphoreKHR),
    named!(clEnqueueSignalSemaphoresKHR),
    named!(clEnqueueWaitSemaphoresKHR),
    named!(clGetSemaphoreInfoKHR),
    named!(clGetSemaphoreHandleForTypeKHR),
    named!(clReImportSemaphoreSyncFdKHR),
    named!(clEnqueueAcquireExternalMemObjectsKHR),
    named!(clEnqueueReleaseExternalMemObjectsKHR),
    named!(clGetImageRequirementsInfoEXT),
    named!(clSetKernelArgDevicePointerEXT),
    named!(clHostMemAllocINTEL),
    named!(clDeviceMemAllocINTEL),
    named!(clSharedMemAllocINTEL),
    named!(clMemFreeINTEL),
    named!(clMemBlockingFreeINTEL),
    named!(clGetMemAllocInfoINTEL),
    named!(clSetKernelArgMemPointerINTEL),
    named!(clEnqueueMemFillINTEL),
    named!(clEnqueueMemsetINTEL),
    named!(clEnqueueMemcpyINTEL),
    named!(clEnqueueMigrateMemINTEL),
    named!(clEnqueueMemAdviseINTEL),
    named!(clGetGLContextInfoKHR),
    named!(clCreateFromGLBuffer),
    named!(clCreateFromGLRenderbuffer),
    named!(clCreateFromGLTexture),
    named!(clCreateFromGLTexture2D),
    named!(clCreateFromGLTexture3D),
    named!(clGetGLObjectInfo),
    named!(clGetGLTextureInfo),
    named!(clEnqueueAcquireGLObjects),
    named!(clEnqueueReleaseGLObjects),
    named!([windows clGetDeviceIDsFromD3D10KHR]),
    named!([windows clCreateFromD3D10BufferKHR]),
    named!([windows clCreateFromD3D10Texture2DKHR]),
    named!([windows clCreateFromD3D10Texture3DKHR]),
    named!([windows clEnqueueAcquireD3D10ObjectsKHR]),
    named!([windows clEnqueueReleaseD3D10ObjectsKHR]),
    named!([windows clGetDeviceIDsFromD3D11KHR]),
    named!([windows clCreateFromD3D11BufferKHR]),
    named!([windows clCreateFromD3D11Texture2DKHR]),
    named!([windows clCreateFromD3D11Texture3DKHR]),
    named!([windows clEnqueueAcquireD3D11ObjectsKHR]),
    named!([windows clEnqueueReleaseD3D11ObjectsKHR]),
];

/// Every other object descends from the platform, so the table is known before any is handed out.
pub(super) fn platform() -> &'static Platform {
    static PLATFORM: LazyLock<Platform> = LazyLock::new(|| {
        handle::DISPATCH.store(DISPATCH.as_ptr().cast_mut().cast(), Relaxed);
        Platform::new()
    });
    &PLATFORM
}

fn find(tables: &[&[(&str, Function)]], name: &[u8]) -> *mut c_void {
    let found = tables.iter().copied().flatten().find(|row| row.0.as_bytes() == name);
    found.map_or(std::ptr::null_mut(), |row| row.1.0.cast_mut())
}

entry_points!(
    fn clIcdGetFunctionAddressForPlatformKHR(platform: cl_platform_id, name: *const c_char) -> Address {
        trusted!(handle::borrow::<Platform>(platform))?;
        Ok(find(&[CORE, EXTENSIONS], trusted!(lists::bytes(name))?))
    }

    fn clIcdSetPlatformDispatchDataKHR(platform: cl_platform_id, data: *mut c_void) -> Status {
        let platform = trusted!(handle::borrow::<Platform>(platform))?;
        handle::DISPATCH_DATA.store(data, Relaxed);
        handle::of(platform);
        Ok(())
    }

    fn clGetExtensionFunctionAddress(name: *const c_char) -> Address {
        Ok(find(&[EXTENSIONS], trusted!(lists::bytes(name))?))
    }

    fn clGetExtensionFunctionAddressForPlatform(platform: cl_platform_id, name: *const c_char) -> Address {
        trusted!(handle::borrow::<Platform>(platform))?;
        Ok(find(&[EXTENSIONS], trusted!(lists::bytes(name))?))
    }
);
