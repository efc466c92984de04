//! Direct3D 10 and 11. Contents pass through a staging resource, which the host can map.

#[macro_use]
mod descriptions;

mod d3d10;
mod d3d11;

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::Arc;

use clinker_translator::abi::ImageShape;
use descriptions::{Description, ONE_SAMPLE};
use parking_lot::Mutex;
use windows::Win32::Graphics::Direct3D10::ID3D10Device;
use windows::Win32::Graphics::Direct3D11::ID3D11Device;
use windows::Win32::Graphics::Dxgi::Common::{DXGI_FORMAT, *};
use windows::Win32::Graphics::Dxgi::{IDXGIAdapter, IDXGIDevice};
use windows::core::{self as com, IUnknown, Interface};

use super::{Contents, Handover};
use crate::error::{ClError, Result, ensure, error};
use crate::os::HostSpan;
use crate::sys::cl_d3d10::{CL_INVALID_D3D10_DEVICE_KHR, CL_INVALID_D3D10_RESOURCE_KHR};
use crate::sys::cl_d3d11::{CL_INVALID_D3D11_DEVICE_KHR, CL_INVALID_D3D11_RESOURCE_KHR};
use crate::sys::*;

/// Each channel type with its size, and the formats of one, two and four such channels.
const FORMATS: [(cl_channel_type, u64, [DXGI_FORMAT; 3]); 12] = [
    (CL_UNORM_INT8, 1, [DXGI_FORMAT_R8_UNORM, DXGI_FORMAT_R8G8_UNORM, DXGI_FORMAT_R8G8B8A8_UNORM]),
    (CL_SNORM_INT8, 1, [DXGI_FORMAT_R8_SNORM, DXGI_FORMAT_R8G8_SNORM, DXGI_FORMAT_R8G8B8A8_SNORM]),
    (CL_UNSIGNED_INT8, 1, [DXGI_FORMAT_R8_UINT, DXGI_FORMAT_R8G8_UINT, DXGI_FORMAT_R8G8B8A8_UINT]),
    (CL_SIGNED_INT8, 1, [DXGI_FORMAT_R8_SINT, DXGI_FORMAT_R8G8_SINT, DXGI_FORMAT_R8G8B8A8_SINT]),
    (CL_UNORM_INT16, 2, [DXGI_FORMAT_R16_UNORM, DXGI_FORMAT_R16G16_UNORM, DXGI_FORMAT_R16G16B16A16_UNORM]),
    (CL_SNORM_INT16, 2, [DXGI_FORMAT_R16_SNORM, DXGI_FORMAT_R16G16_SNORM, DXGI_FORMAT_R16G16B16A16_SNORM]),
    (CL_UNSIGNED_INT16, 2, [DXGI_FORMAT_R16_UINT, DXGI_FORMAT_R16G16_UINT, DXGI_FORMAT_R16G16B16A16_UINT]),
    (CL_SIGNED_INT16, 2, [DXGI_FORMAT_R16_SINT, DXGI_FORMAT_R16G16_SINT, DXGI_FORMAT_R16G16B16A16_SINT]),
    (CL_HALF_FLOAT, 2, [DXGI_FORMAT_R16_FLOAT, DXGI_FORMAT_R16G16_FLOAT, DXGI_FORMAT_R16G16B16A16_FLOAT]),
    (CL_UNSIGNED_INT32, 4, [DXGI_FORMAT_R32_UINT, DXGI_FORMAT_R32G32_UINT, DXGI_FORMAT_R32G32B32A32_UINT]),
    (CL_SIGNED_INT32, 4, [DXGI_FORMAT_R32_SINT, DXGI_FORMAT_R32G32_SINT, DXGI_FORMAT_R32G32B32A32_SINT]),
    (CL_FLOAT, 4, [DXGI_FORMAT_R32_FLOAT, DXGI_FORMAT_R32G32_FLOAT, DXGI_FORMAT_R32G32B32A32_FLOAT]),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Ten,
    Eleven,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Buffer,
    Texture2D,
    Texture3D,
}

/// A device, as one version has it.
trait Api: Send + Sync {
    fn unknown(&self) -> &IUnknown;
    /// Whether we may use it while the application does.
    fn is_thread_safe(&self) -> bool;
    /// Also gives the resource's own device. It fails if `object` is no resource of this kind and version.
    fn describe(&self, kind: Kind, object: &IUnknown) -> com::Result<(IUnknown, Description)>;
    /// `size` is that of the subresource to be shared.
    fn stage(
        &self,
        kind: Kind,
        object: &IUnknown,
        size: [u32; 3],
        format: DXGI_FORMAT,
    ) -> com::Result<Box<dyn Staging>>;
}

/// The application's resource, and one of ours whose only subresource is like the shared one.
trait Staging: Send + Sync {
    /// An acquisition copies to ours, and a release from it.
    fn copy(&self, handover: Handover, subresource: u32) -> com::Result<()>;
    /// Runs `work` on the mapped memory of ours, with its row and slice pitches. Mapping waits for the device.
    fn with_map(&self, handover: Handover, work: &dyn Fn(*mut c_void, [u32; 2])) -> com::Result<()>;
}

/// The source and the target of a copy.
fn ends<T>(handover: Handover, theirs: T, ours: T) -> (T, T) {
    if handover == Handover::Acquire { (theirs, ours) } else { (ours, theirs) }
}

/// What a call that has succeeded has made.
fn given<T>(made: Option<T>) -> com::Result<T> {
    made.ok_or_else(com::Error::empty)
}

fn failure(error: com::Error) -> ClError {
    error!(CL_OUT_OF_RESOURCES, format!("Direct3D failed with {:#x}", error.code().0))
}

/// Our own reference to the object, if it is a `T`.
///
/// # Safety
/// `object` is null or a live COM object.
unsafe fn reference<T: Interface>(object: *mut c_void) -> Option<T> {
    // SAFETY: by this function's contract.
    unsafe { IUnknown::from_raw_borrowed(&object) }?.cast().ok()
}

impl Version {
    /// The extension's error for a resource that it cannot share.
    pub fn unfit(self, reason: &'static str) -> ClError {
        ClError::new(
            if self == Self::Ten { CL_INVALID_D3D10_RESOURCE_KHR } else { CL_INVALID_D3D11_RESOURCE_KHR },
            reason,
        )
    }

    /// # Safety
    /// As for [`reference`].
    unsafe fn device(self, object: *mut c_void) -> Option<Box<dyn Api>> {
        // SAFETY: by this function's contract.
        Some(unsafe {
            match self {
                Self::Ten => Box::new(reference::<ID3D10Device>(object)?),
                Self::Eleven => Box::new(reference::<ID3D11Device>(object)?),
            }
        })
    }

    /// The identifier of the adapter that `object` is or, with `is_device`, runs on.
    ///
    /// # Safety
    /// As for [`reference`].
    pub unsafe fn adapter_luid(self, object: *mut c_void, is_device: bool) -> Option<[u8; 8]> {
        // SAFETY: by this function's contract.
        let luid = unsafe {
            let adapter: IDXGIAdapter = match is_device {
                true => self.device(object)?.unknown().cast::<IDXGIDevice>().ok()?.GetAdapter().ok()?,
                false => reference(object)?,
            };
            adapter.GetDesc().ok()?.AdapterLuid
        };
        Some(bytemuck::cast([luid.LowPart, luid.HighPart as u32]))
    }
}

/// The application's device.
pub struct Device {
    pub version: Version,
    api: Box<dyn Api>,
    /// The resources and subresources that have a memory object.
    shared: Mutex<BTreeSet<(usize, u32)>>,
    /// Queues on several threads may copy at once, and the device may have no lock of its own.
    copying: Mutex<()>,
}

impl Device {
    /// # Safety
    /// As for [`reference`].
    pub unsafe fn new(version: Version, device: *mut c_void) -> Result<Self> {
        let code = if version == Version::Ten { CL_INVALID_D3D10_DEVICE_KHR } else { CL_INVALID_D3D11_DEVICE_KHR };
        // SAFETY: by this function's contract.
        let api = unsafe { version.device(device) };
        let api = api.ok_or_else(|| ClError::new(code, "not a device of that version of Direct3D"))?;
        Ok(Self { version, api, shared: Mutex::default(), copying: Mutex::default() })
    }

    /// Whether we may use it while the application does.
    pub fn is_thread_safe(&self) -> bool {
        self.api.is_thread_safe()
    }
}

/// One subresource of the application's.
pub struct Shared {
    /// As the application gave it.
    pub address: usize,
    pub subresource: u32,
    pub contents: Contents,
    /// The bytes of a row, the rows and the slices.
    extent: [u64; 3],
    staging: Box<dyn Staging>,
    pub device: Arc<Device>,
}

/// What a subresource of this size holds, and the bytes of a texel.
fn contents(kind: Kind, size: [u32; 3], format: DXGI_FORMAT) -> Result<(Contents, u64)> {
    let shape = match kind {
        Kind::Buffer => return Ok((Contents::Bytes(size[0].into()), 1)),
        Kind::Texture2D => ImageShape::Plane,
        Kind::Texture3D => ImageShape::Volume,
    };
    let known = FORMATS.iter().find_map(|&(channel_type, bytes, formats)| {
        let at = formats.iter().position(|&known| known == format)?;
        Some((([CL_R, CL_RG, CL_RGBA][at], channel_type), bytes << at))
    });
    let known = known.or((format == DXGI_FORMAT_B8G8R8A8_UNORM).then_some(((CL_BGRA, CL_UNORM_INT8), 4)));
    let (format, texel_bytes) =
        known.ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the DXGI format has no OpenCL format"))?;
    Ok((Contents::Texels { shape, size, format }, texel_bytes))
}

impl Shared {
    /// # Safety
    /// As for [`reference`].
    pub unsafe fn new(device: &Arc<Device>, kind: Kind, object: *mut c_void, subresource: u32) -> Result<Self> {
        let unfit = |reason| device.version.unfit(reason);
        // SAFETY: by this function's contract.
        let resource: IUnknown = unsafe { reference(object) }.ok_or_else(|| unfit("the resource is null"))?;
        let (owner, Description { is_immutable, size, format, levels, layers, samples }) =
            device.api.describe(kind, &resource).map_err(|_| unfit("the resource is of another kind or version"))?;
        let faults = [
            (Some(owner) != device.api.unknown().cast().ok(), "the resource is of another Direct3D device"),
            (is_immutable, "the resource is immutable"),
            (samples > 1, "the texture is multisampled"),
        ];
        if let Some((_, reason)) = faults.into_iter().find(|&(holds, _)| holds) {
            return Err(unfit(reason));
        }
        ensure!(subresource < levels * layers, CL_INVALID_VALUE, "the resource has no such subresource");
        let size = size.map(|side| (side >> (subresource % levels)).max(1));
        let (contents, texel_bytes) = contents(kind, size, format)?;
        let staging = device.api.stage(kind, &resource, size, format).map_err(failure)?;
        let (address, extent) =
            (object.expose_provenance(), [u64::from(size[0]) * texel_bytes, size[1].into(), size[2].into()]);
        if !device.shared.lock().insert((address, subresource)) {
            return Err(unfit("the resource has a memory object already"));
        }
        Ok(Self { address, subresource, contents, extent, staging, device: device.clone() })
    }

    /// The contents lie in `host` without gaps.
    pub fn copy(&self, handover: Handover, host: HostSpan) -> Result<()> {
        let [row_bytes, rows, slices] = self.extent;
        let copy_rows = |start: *mut c_void, [row_pitch, slice_pitch]: [u32; 2]| {
            for row in 0..rows * slices {
                let offset = row / rows * u64::from(slice_pitch) + row % rows * u64::from(row_pitch);
                // SAFETY: the map has each row there.
                let mapped = unsafe { HostSpan::new(start.byte_add(offset as usize), row_bytes as usize) };
                let (from, to) = ends(handover, mapped, host.part(row * row_bytes, row_bytes));
                to.copy_from(from);
            }
        };
        let (on_device, on_host) =
            (|| self.staging.copy(handover, self.subresource), || self.staging.with_map(handover, &copy_rows));
        let _alone = self.device.copying.lock();
        match handover {
            Handover::Acquire => on_device().and_then(|()| on_host()),
            Handover::Release => on_host().and_then(|()| on_device()),
        }
        .map_err(failure)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.device.shared.lock().remove(&(self.address, self.subresource));
    }
}
