//! Direct3D 10's interfaces.

use std::ffi::c_void;

use windows::Win32::Graphics::Direct3D10::*;
use windows::Win32::Graphics::Dxgi::Common::DXGI_FORMAT;
use windows::core::{IUnknown, Interface, Result};

use super::{Api, Description, Handover, Kind, ONE_SAMPLE, Staging};

const HOST_ACCESS: u32 = (D3D10_CPU_ACCESS_READ.0 | D3D10_CPU_ACCESS_WRITE.0) as u32;

impl Api for ID3D10Device {
    fn unknown(&self) -> &IUnknown {
        self.into()
    }

    fn is_thread_safe(&self) -> bool {
        // SAFETY: the device is live.
        let flags = unsafe { self.GetCreationFlags() };
        flags & D3D10_CREATE_DEVICE_SINGLETHREADED.0 as u32 == 0
    }

    fn describe(&self, kind: Kind, object: &IUnknown) -> Result<(IUnknown, Description)> {
        // SAFETY: the object is live, and each description has room.
        unsafe {
            let description = match kind {
                Kind::Buffer => {
                    let mut it = D3D10_BUFFER_DESC::default();
                    object.cast::<ID3D10Buffer>()?.GetDesc(&mut it);
                    describe!(Buffer, it, D3D10_USAGE_IMMUTABLE)
                }
                Kind::Texture2D => {
                    let mut it = D3D10_TEXTURE2D_DESC::default();
                    object.cast::<ID3D10Texture2D>()?.GetDesc(&mut it);
                    describe!(Texture2D, it, D3D10_USAGE_IMMUTABLE)
                }
                Kind::Texture3D => {
                    let mut it = D3D10_TEXTURE3D_DESC::default();
                    object.cast::<ID3D10Texture3D>()?.GetDesc(&mut it);
                    describe!(Texture3D, it, D3D10_USAGE_IMMUTABLE)
                }
            };
            Ok((object.cast::<ID3D10Resource>()?.GetDevice()?.cast()?, description))
        }
    }

    fn stage(&self, kind: Kind, object: &IUnknown, size: [u32; 3], format: DXGI_FORMAT) -> Result<Box<dyn Staging>> {
        // SAFETY: the device is live, and each description is complete.
        let staging = unsafe {
            match kind {
                Kind::Buffer => {
                    let (wanted, mut made) = (staging!(Buffer, D3D10_BUFFER_DESC, D3D10_USAGE_STAGING, size), None);
                    self.CreateBuffer(&wanted, None, Some(&mut made))?;
                    Mappable::Buffer(super::given(made)?)
                }
                Kind::Texture2D => {
                    let wanted = staging!(Texture2D, D3D10_TEXTURE2D_DESC, D3D10_USAGE_STAGING, size, format);
                    Mappable::Texture2D(self.CreateTexture2D(&wanted, None)?)
                }
                Kind::Texture3D => {
                    let wanted = staging!(Texture3D, D3D10_TEXTURE3D_DESC, D3D10_USAGE_STAGING, size, format);
                    Mappable::Texture3D(self.CreateTexture3D(&wanted, None)?)
                }
            }
        };
        Ok(Box::new(Pair { resource: object.cast()?, staging }))
    }
}

/// Each kind of resource has a `Map` of its own.
enum Mappable {
    Buffer(ID3D10Buffer),
    Texture2D(ID3D10Texture2D),
    Texture3D(ID3D10Texture3D),
}

struct Pair {
    resource: ID3D10Resource,
    staging: Mappable,
}

impl Staging for Pair {
    fn copy(&self, handover: Handover, subresource: u32) -> Result<()> {
        let staging: &ID3D10Resource = match &self.staging {
            Mappable::Buffer(buffer) => buffer,
            Mappable::Texture2D(texture) => texture,
            Mappable::Texture3D(texture) => texture,
        };
        let (from, to) = super::ends(handover, (&self.resource, subresource), (staging, 0));
        // SAFETY: the two subresources are alike, and of this device.
        unsafe { staging.GetDevice()?.CopySubresourceRegion(to.0, to.1, 0, 0, 0, from.0, from.1, None) };
        Ok(())
    }

    fn with_map(&self, handover: Handover, work: &dyn Fn(*mut c_void, [u32; 2])) -> Result<()> {
        let access = if handover == Handover::Acquire { D3D10_MAP_READ } else { D3D10_MAP_WRITE };
        // SAFETY: the resource is live, ours alone, and made for the host's access.
        unsafe {
            match &self.staging {
                Mappable::Buffer(buffer) => {
                    let mut start = std::ptr::null_mut();
                    buffer.Map(access, 0, &mut start)?;
                    work(start, [0; 2]);
                    buffer.Unmap();
                }
                Mappable::Texture2D(texture) => {
                    let map = texture.Map(0, access, 0)?;
                    work(map.pData, [map.RowPitch, 0]);
                    texture.Unmap(0);
                }
                Mappable::Texture3D(texture) => {
                    let map = texture.Map(0, access, 0)?;
                    work(map.pData, [map.RowPitch, map.DepthPitch]);
                    texture.Unmap(0);
                }
            }
        }
        Ok(())
    }
}
