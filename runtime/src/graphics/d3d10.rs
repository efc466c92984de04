//! Direct3D 10. Contents pass through a staging resource, which the host can map.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::Arc;

use clinker_translator::abi::ImageShape;
use parking_lot::Mutex;
use windows::Win32::Graphics::Direct3D10::*;
use windows::Win32::Graphics::Dxgi::Common::{DXGI_FORMAT, *};
use windows::Win32::Graphics::Dxgi::{IDXGIAdapter, IDXGIDevice};
use windows::core::{IUnknown, Interface};

use super::{Contents, Handover};
use crate::error::{ClError, Result, ensure, error};
use crate::os::HostSpan;
use crate::sys::cl_d3d10::*;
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
const HOST_ACCESS: u32 = (D3D10_CPU_ACCESS_READ.0 | D3D10_CPU_ACCESS_WRITE.0) as u32;

/// Our own reference to the object, if it is a `T`.
///
/// # Safety
/// `object` is null or a live COM object.
unsafe fn reference<T: Interface>(object: *mut c_void) -> Option<T> {
    // SAFETY: by this function's contract.
    unsafe { IUnknown::from_raw_borrowed(&object) }?.cast().ok()
}

/// The identifier of the adapter that `object` is or, with `is_device`, runs on.
///
/// # Safety
/// As for [`reference`].
pub unsafe fn adapter_luid(object: *mut c_void, is_device: bool) -> Option<[u8; 8]> {
    // SAFETY: by this function's contract.
    let luid = unsafe {
        let adapter: IDXGIAdapter = match is_device {
            true => reference::<ID3D10Device>(object)?.cast::<IDXGIDevice>().ok()?.GetAdapter().ok()?,
            false => reference(object)?,
        };
        adapter.GetDesc().ok()?.AdapterLuid
    };
    Some(bytemuck::cast([luid.LowPart, luid.HighPart as u32]))
}

fn failure(error: windows::core::Error) -> ClError {
    error!(CL_OUT_OF_RESOURCES, format!("Direct3D failed with {:#x}", error.code().0))
}

/// The application's device.
pub struct Device {
    device: ID3D10Device,
    /// The resources and subresources that have a memory object.
    shared: Mutex<BTreeSet<(usize, u32)>>,
}

impl Device {
    /// # Safety
    /// As for [`reference`].
    pub unsafe fn new(device: *mut c_void) -> Result<Self> {
        // SAFETY: by this function's contract.
        let device = unsafe { reference(device) };
        let device = device.ok_or_else(|| ClError::new(CL_INVALID_D3D10_DEVICE_KHR, "not a Direct3D 10 device"))?;
        Ok(Self { device, shared: Mutex::default() })
    }

    /// Whether we may use it while the application does.
    pub fn is_thread_safe(&self) -> bool {
        // SAFETY: the device is live.
        let flags = unsafe { self.device.GetCreationFlags() };
        flags & D3D10_CREATE_DEVICE_SINGLETHREADED.0 as u32 == 0
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    Buffer,
    Texture2D,
    Texture3D,
}

/// One subresource of the application's.
pub struct Shared {
    /// As the application gave it.
    pub address: usize,
    pub subresource: u32,
    pub contents: Contents,
    /// The bytes of a row, the rows and the slices.
    extent: [u64; 3],
    resource: ID3D10Resource,
    staging: Staging,
    device: Arc<Device>,
}

/// It has one subresource, which is like the shared one.
enum Staging {
    Buffer(ID3D10Buffer),
    Texture2D(ID3D10Texture2D),
    Texture3D(ID3D10Texture3D),
}

fn unfit(reason: &'static str) -> ClError {
    ClError::new(CL_INVALID_D3D10_RESOURCE_KHR, reason)
}

/// The contents and the extent of `subresource`, in a texture whose first level has this size.
fn describe_level(
    shape: ImageShape,
    (size, format): ([u32; 3], DXGI_FORMAT),
    [levels, layers]: [u32; 2],
    subresource: u32,
) -> Result<(Contents, [u32; 3], u64)> {
    ensure!(subresource < levels * layers, CL_INVALID_VALUE, "the resource has no such subresource");
    let known = FORMATS.iter().find_map(|&(channel_type, bytes, formats)| {
        let at = formats.iter().position(|&known| known == format)?;
        Some((([CL_R, CL_RG, CL_RGBA][at], channel_type), bytes << at))
    });
    let known = known.or((format == DXGI_FORMAT_B8G8R8A8_UNORM).then_some(((CL_BGRA, CL_UNORM_INT8), 4)));
    let (format, texel_bytes) =
        known.ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the DXGI format has no OpenCL format"))?;
    let size = size.map(|side| (side >> (subresource % levels)).max(1));
    Ok((Contents::Texels { shape, size, format }, size, texel_bytes))
}

impl Staging {
    /// Also gives the subresource's contents, its size, and that of a texel.
    fn new(
        device: &ID3D10Device,
        kind: Kind,
        of: &ID3D10Resource,
        subresource: u32,
    ) -> Result<(Self, Contents, [u32; 3], u64)> {
        let wrong_kind = |_| unfit("the resource is of another kind");
        let check =
            |usage| (usage != D3D10_USAGE_IMMUTABLE).then_some(()).ok_or_else(|| unfit("the resource is immutable"));
        let made = "a call that succeeds gives a resource";
        // SAFETY: the objects are live, and each description is complete.
        unsafe {
            match kind {
                Kind::Buffer => {
                    let (mut theirs, mut staging) = (D3D10_BUFFER_DESC::default(), None);
                    of.cast::<ID3D10Buffer>().map_err(wrong_kind)?.GetDesc(&mut theirs);
                    check(theirs.Usage)?;
                    let ours = D3D10_BUFFER_DESC {
                        ByteWidth: theirs.ByteWidth,
                        Usage: D3D10_USAGE_STAGING,
                        CPUAccessFlags: HOST_ACCESS,
                        ..Default::default()
                    };
                    device.CreateBuffer(&ours, None, Some(&mut staging)).map_err(failure)?;
                    Ok((
                        Self::Buffer(staging.expect(made)),
                        Contents::Bytes(ours.ByteWidth.into()),
                        [ours.ByteWidth, 1, 1],
                        1,
                    ))
                }
                Kind::Texture2D => {
                    let mut theirs = D3D10_TEXTURE2D_DESC::default();
                    of.cast::<ID3D10Texture2D>().map_err(wrong_kind)?.GetDesc(&mut theirs);
                    check(theirs.Usage)?;
                    if theirs.SampleDesc.Count > 1 {
                        return Err(unfit("the texture is multisampled"));
                    }
                    let (first, counts) =
                        (([theirs.Width, theirs.Height, 1], theirs.Format), [theirs.MipLevels, theirs.ArraySize]);
                    let (contents, size, texel_bytes) = describe_level(ImageShape::Plane, first, counts, subresource)?;
                    let ours = D3D10_TEXTURE2D_DESC {
                        Width: size[0],
                        Height: size[1],
                        MipLevels: 1,
                        ArraySize: 1,
                        Usage: D3D10_USAGE_STAGING,
                        BindFlags: 0,
                        CPUAccessFlags: HOST_ACCESS,
                        MiscFlags: 0,
                        ..theirs
                    };
                    Ok((
                        Self::Texture2D(device.CreateTexture2D(&ours, None).map_err(failure)?),
                        contents,
                        size,
                        texel_bytes,
                    ))
                }
                Kind::Texture3D => {
                    let mut theirs = D3D10_TEXTURE3D_DESC::default();
                    of.cast::<ID3D10Texture3D>().map_err(wrong_kind)?.GetDesc(&mut theirs);
                    check(theirs.Usage)?;
                    let (first, counts) =
                        (([theirs.Width, theirs.Height, theirs.Depth], theirs.Format), [theirs.MipLevels, 1]);
                    let (contents, size, texel_bytes) = describe_level(ImageShape::Volume, first, counts, subresource)?;
                    let ours = D3D10_TEXTURE3D_DESC {
                        Width: size[0],
                        Height: size[1],
                        Depth: size[2],
                        MipLevels: 1,
                        Format: theirs.Format,
                        Usage: D3D10_USAGE_STAGING,
                        CPUAccessFlags: HOST_ACCESS,
                        ..Default::default()
                    };
                    Ok((
                        Self::Texture3D(device.CreateTexture3D(&ours, None).map_err(failure)?),
                        contents,
                        size,
                        texel_bytes,
                    ))
                }
            }
        }
    }

    fn resource(&self) -> &ID3D10Resource {
        match self {
            Self::Buffer(buffer) => buffer,
            Self::Texture2D(texture) => texture,
            Self::Texture3D(texture) => texture,
        }
    }

    /// Runs `work` on the mapped memory, with its row and slice pitches. Mapping waits for the device.
    fn with_map(&self, access: D3D10_MAP, work: impl FnOnce(*mut c_void, [u32; 2])) -> windows::core::Result<()> {
        // SAFETY: the resource is live, ours alone, and made for the host's access.
        unsafe {
            match self {
                Self::Buffer(buffer) => {
                    let mut start = std::ptr::null_mut();
                    buffer.Map(access, 0, &mut start)?;
                    work(start, [0; 2]);
                    buffer.Unmap();
                }
                Self::Texture2D(texture) => {
                    let map = texture.Map(0, access, 0)?;
                    work(map.pData, [map.RowPitch, 0]);
                    texture.Unmap(0);
                }
                Self::Texture3D(texture) => {
                    let map = texture.Map(0, access, 0)?;
                    work(map.pData, [map.RowPitch, map.DepthPitch]);
                    texture.Unmap(0);
                }
            }
        }
        Ok(())
    }
}

impl Shared {
    /// # Safety
    /// As for [`reference`].
    pub unsafe fn new(device: &Arc<Device>, kind: Kind, object: *mut c_void, subresource: u32) -> Result<Self> {
        // SAFETY: by this function's contract.
        let (resource, owner) = unsafe {
            let resource: ID3D10Resource = reference(object).ok_or_else(|| unfit("not a Direct3D 10 resource"))?;
            let owner = resource.GetDevice();
            (resource, owner)
        };
        if owner.and_then(|owner| owner.cast::<IUnknown>()).ok() != device.device.cast().ok() {
            return Err(unfit("the resource is of another Direct3D device"));
        }
        let (staging, contents, [width, rows, slices], texel_bytes) =
            Staging::new(&device.device, kind, &resource, subresource)?;
        let (address, extent) =
            (object.expose_provenance(), [u64::from(width) * texel_bytes, rows.into(), slices.into()]);
        if !device.shared.lock().insert((address, subresource)) {
            return Err(unfit("the resource has a memory object already"));
        }
        Ok(Self { address, subresource, contents, extent, resource, staging, device: device.clone() })
    }

    /// The contents lie in `host` without gaps.
    pub fn copy(&self, handover: Handover, host: HostSpan) -> Result<()> {
        let ([row_bytes, rows, slices], acquires) = (self.extent, handover == Handover::Acquire);
        let copy_rows = |start: *mut c_void, [row_pitch, slice_pitch]: [u32; 2]| {
            for row in 0..rows * slices {
                let offset = row / rows * u64::from(slice_pitch) + row % rows * u64::from(row_pitch);
                // SAFETY: the map has each row there.
                let mapped = unsafe { HostSpan::new(start.byte_add(offset as usize), row_bytes as usize) };
                let packed = host.part(row * row_bytes, row_bytes);
                if acquires { packed.copy_from(mapped) } else { mapped.copy_from(packed) }
            }
        };
        let (device, staging) = (&self.device.device, self.staging.resource());
        // SAFETY: the two subresources are alike, and of this device.
        unsafe {
            if acquires {
                device.CopySubresourceRegion(staging, 0, 0, 0, 0, &self.resource, self.subresource, None);
                return self.staging.with_map(D3D10_MAP_READ, copy_rows).map_err(failure);
            }
            self.staging.with_map(D3D10_MAP_WRITE, copy_rows).map_err(failure)?;
            device.CopySubresourceRegion(&self.resource, self.subresource, 0, 0, 0, staging, 0, None);
        }
        Ok(())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.device.shared.lock().remove(&(self.address, self.subresource));
    }
}
