//! Direct3D 11's interfaces.

use std::ffi::c_void;

use windows::Win32::Graphics::Direct3D11::*;
use windows::Win32::Graphics::Dxgi::Common::DXGI_FORMAT;
use windows::core::{IUnknown, Interface, Result};

use super::{Api, Description, Handover, Kind, ONE_SAMPLE, Staging, given};

const HOST_ACCESS: u32 = (D3D11_CPU_ACCESS_READ.0 | D3D11_CPU_ACCESS_WRITE.0) as u32;

impl Api for ID3D11Device {
    fn unknown(&self) -> &IUnknown {
        self.into()
    }

    /// Copies go through the immediate context, which has a lock only if the application has asked for one.
    fn is_thread_safe(&self) -> bool {
        // SAFETY: the device is live, and so is its context.
        unsafe {
            let lock = self.GetImmediateContext().and_then(|context| context.cast::<ID3D11Multithread>());
            self.GetCreationFlags() & D3D11_CREATE_DEVICE_SINGLETHREADED.0 == 0
                && lock.is_ok_and(|lock| lock.GetMultithreadProtected().as_bool())
        }
    }

    fn describe(&self, kind: Kind, object: &IUnknown) -> Result<(IUnknown, Description)> {
        // SAFETY: the object is live, and each description has room.
        unsafe {
            let description = match kind {
                Kind::Buffer => {
                    let mut it = D3D11_BUFFER_DESC::default();
                    object.cast::<ID3D11Buffer>()?.GetDesc(&mut it);
                    describe!(Buffer, it, D3D11_USAGE_IMMUTABLE)
                }
                Kind::Texture2D => {
                    let mut it = D3D11_TEXTURE2D_DESC::default();
                    object.cast::<ID3D11Texture2D>()?.GetDesc(&mut it);
                    describe!(Texture2D, it, D3D11_USAGE_IMMUTABLE)
                }
                Kind::Texture3D => {
                    let mut it = D3D11_TEXTURE3D_DESC::default();
                    object.cast::<ID3D11Texture3D>()?.GetDesc(&mut it);
                    describe!(Texture3D, it, D3D11_USAGE_IMMUTABLE)
                }
            };
            Ok((object.cast::<ID3D11Resource>()?.GetDevice()?.cast()?, description))
        }
    }

    fn stage(&self, kind: Kind, object: &IUnknown, size: [u32; 3], format: DXGI_FORMAT) -> Result<Box<dyn Staging>> {
        let (mut buffer, mut plane, mut volume) = (None, None, None);
        // SAFETY: the device is live, and each description is complete.
        let staging = unsafe {
            match kind {
                Kind::Buffer => {
                    let wanted = staging!(Buffer, D3D11_BUFFER_DESC, D3D11_USAGE_STAGING, size);
                    self.CreateBuffer(&wanted, None, Some(&mut buffer))?;
                    given(buffer)?.into()
                }
                Kind::Texture2D => {
                    let wanted = staging!(Texture2D, D3D11_TEXTURE2D_DESC, D3D11_USAGE_STAGING, size, format);
                    self.CreateTexture2D(&wanted, None, Some(&mut plane))?;
                    given(plane)?.into()
                }
                Kind::Texture3D => {
                    let wanted = staging!(Texture3D, D3D11_TEXTURE3D_DESC, D3D11_USAGE_STAGING, size, format);
                    self.CreateTexture3D(&wanted, None, Some(&mut volume))?;
                    given(volume)?.into()
                }
            }
        };
        Ok(Box::new(Pair { resource: object.cast()?, staging }))
    }
}

struct Pair {
    resource: ID3D11Resource,
    staging: ID3D11Resource,
}

impl Pair {
    fn context(&self) -> Result<ID3D11DeviceContext> {
        // SAFETY: the resource is live, and so is its device.
        unsafe { self.staging.GetDevice()?.GetImmediateContext() }
    }
}

impl Staging for Pair {
    fn copy(&self, handover: Handover, subresource: u32) -> Result<()> {
        let (from, to) = super::ends(handover, (&self.resource, subresource), (&self.staging, 0));
        // SAFETY: the two subresources are alike, and of this device. Without a lock, the application is waiting.
        unsafe { self.context()?.CopySubresourceRegion(to.0, to.1, 0, 0, 0, from.0, from.1, None) };
        Ok(())
    }

    fn with_map(&self, handover: Handover, work: &dyn Fn(*mut c_void, [u32; 2])) -> Result<()> {
        let access = if handover == Handover::Acquire { D3D11_MAP_READ } else { D3D11_MAP_WRITE };
        let (context, mut map) = (self.context()?, D3D11_MAPPED_SUBRESOURCE::default());
        // SAFETY: the resource is live, ours alone, and made for the host's access. The context is free, as above.
        unsafe {
            context.Map(&self.staging, 0, access, 0, Some(&mut map))?;
            work(map.pData, [map.RowPitch, map.DepthPitch]);
            context.Unmap(&self.staging, 0);
        }
        Ok(())
    }
}
