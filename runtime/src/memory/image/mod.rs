//! Images.
//!
//! An image's texels live in a texture, unless it was made from a buffer or a dma-buf. Then a buffer holds them, and commands work
//! on its bytes. Kernels reach a 1D image buffer as a texel buffer, and any other through a texture that mirrors the
//! buffer during each launch.

mod geometry;
mod request;
mod textures;

use std::sync::{Arc, OnceLock};

use clinker_translator::abi::{ImageShape, Levels};

pub use crate::device::image_format::Format;
pub use geometry::{Geometry, Origin, Pitches, shape_of};
pub use request::Request;
use request::check_device;
use textures::Textures;

use super::mappings::Mappings;
use super::memory_object::{self, Shadow};
use super::{Buffer, Intent, Link, MemoryObject};
use crate::callbacks::Destructors;
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::header::{Header, Tag};
use crate::object::{Context, Executor};
use crate::os::HostSpan;
use crate::stream::{Direction, Layout, Place, Transfer};
use crate::sync::Lazy;
use crate::sync::Wait;
use crate::sys::*;
use crate::vk::{TexelBox, View};

/// The fields drop in order, as those of a [`Buffer`] do.
#[repr(C)]
pub struct Image {
    pub header: Header,
    pub flags: cl_mem_flags,
    pub properties: Vec<cl_mem_properties>,
    pub imported_on: Option<&'static Device>,
    pub(super) link: OnceLock<Box<Link>>,
    pub format: Format,
    pub geometry: Geometry,
    /// Of the texels in the buffer, in the application's memory, and in maps.
    pub pitches: Pitches,
    /// The memory given with `CL_MEM_USE_HOST_PTR`.
    pub host: Option<HostSpan>,
    /// For each device of the context in turn: one for each level, and if there are several, one for all.
    views: Box<[Lazy<View>]>,
    pub textures: Arc<Textures>,
    shadow: Shadow,
    pub mappings: Mappings<TexelBox>,
    pub destructors: Destructors,
    /// The buffer that holds the texels, from its first byte.
    pub buffer: Option<Arc<Buffer>>,
    pub parent: Option<MemoryObject>,
    pub context: Arc<Context>,
}

fn view_count(geometry: &Geometry) -> usize {
    geometry.levels() as usize + usize::from(geometry.levels() > 1)
}

impl Image {
    /// `host` gives the application's memory, once the image's length in it is known.
    pub fn new(
        context: Arc<Context>,
        request: Request,
        host: Option<impl FnOnce(u64) -> HostSpan>,
    ) -> Result<Arc<Self>> {
        let Request { format, geometry, .. } = request;
        let parents = request.parent.as_ref().map(|parent| match parent {
            MemoryObject::Buffer(buffer) => (buffer.flags, &buffer.context),
            MemoryObject::Image(image) => (image.flags, &image.context),
        });
        memory_object::check_flags(request.flags)?;
        let flags = match parents {
            Some((parents, theirs)) => {
                ensure!(
                    Arc::ptr_eq(theirs, &context),
                    CL_INVALID_IMAGE_DESCRIPTOR,
                    "the memory object is of another context"
                );
                memory_object::inherit_flags(request.flags, parents)?
            }
            None if request.flags == 0 => CL_MEM_READ_WRITE,
            None => request.flags,
        };
        memory_object::check_host_pointer(request.flags, host.is_some())?;
        request.check_levels(host.is_some())?;
        let capable = context.devices.iter().filter(|device| device.images().is_some());
        let verdicts = capable.map(|&device| check_device(device, &format, &geometry, flags).map(|()| device));
        let home =
            verdicts.reduce(Result::or).ok_or_else(|| error!(CL_INVALID_OPERATION, "no device has images"))??;

        if let Some(import) = &request.import {
            ensure!(request.parent.is_none(), CL_INVALID_IMAGE_DESCRIPTOR, "an imported image has no memory object");
            check_device(import.executor.device, &format, &geometry, flags)?;
        }

        context.make_room();
        let fresh = || Arc::new(Textures::new(&context, geometry, format.texel));
        let (pitches, buffer, textures, shared_host) = match &request.parent {
            Some(MemoryObject::Buffer(buffer)) => {
                (request.pitches_in_buffer(buffer)?, Some(buffer.clone()), fresh(), buffer.host)
            }
            Some(MemoryObject::Image(image)) => {
                request.check_view_of(image)?;
                (image.pitches, image.buffer.clone(), image.textures.clone(), image.host)
            }
            None => {
                ensure!(geometry.shape != ImageShape::Buffer, CL_INVALID_IMAGE_DESCRIPTOR, "the image needs a buffer");
                match request.dma_buf() {
                    Some(import) => {
                        let pitches = geometry.buffer_pitches(request.pitches)?;
                        (pitches, Some(Arc::new(Buffer::import(import, flags, geometry.len(pitches))?)), fresh(), None)
                    }
                    None => (request.complete_pitches(host.is_some())?, None, fresh(), None),
                }
            }
        };
        let host_layout = geometry.layout(geometry.whole(), pitches);
        let host = host.map(|span_of| span_of(host_layout.span().end));
        if let Some(import) = request.import.as_ref().filter(|_| buffer.is_none()) {
            textures.import(import)?;
        }
        // With several devices and no contents, the first command decides where memory is needed.
        if request.parent.is_none() && buffer.is_none() && (host.is_some() || context.devices.len() == 1) {
            let executor = context.executor(home)?;
            let place = Place::Texels(textures.texture(&executor)?, geometry.whole());
            if let Some(host) = host {
                let shared = context.pointers.allocation(host.addresses().start);
                shared.iter().try_for_each(|allocation| allocation.bring_to_host(&executor, host))?;
                textures.make_resident(&executor, Intent::Overwrite, Wait::Allowed)?;
                executor.stream.initialise(Transfer { direction: Direction::ToDevice, place, host, host_layout })?;
            }
        }
        Ok(Arc::new(Self {
            header: Header::new(Tag::Image),
            flags,
            properties: request.properties,
            imported_on: request.import.map(|import| import.executor.device),
            link: OnceLock::new(),
            format,
            geometry,
            pitches,
            host: host.filter(|_| flags & CL_MEM_USE_HOST_PTR != 0).or(shared_host),
            views: (0..context.devices.len() * view_count(&geometry)).map(|_| Lazy::new()).collect(),
            textures,
            shadow: Shadow::new(),
            mappings: Mappings::new(),
            destructors: Destructors::default(),
            buffer,
            parent: request.parent,
            context,
        }))
    }

    /// Follows the application's last release.
    pub fn note_release(&self) {
        if !matches!(self.parent, Some(MemoryObject::Image(_))) {
            self.textures.note_release(&self.context);
        }
    }

    /// The buffer that the application gave. The one over a dma-buf is our own.
    pub fn given_buffer(&self) -> Option<&Buffer> {
        match self.parent.as_ref()? {
            MemoryObject::Buffer(buffer) => Some(buffer),
            MemoryObject::Image(image) => image.given_buffer(),
        }
    }

    pub fn has_destructors(&self) -> bool {
        !self.destructors.is_empty() || self.parent.as_ref().is_some_and(MemoryObject::has_destructors)
    }

    pub fn check_executor(&self, executor: &Executor) -> Result<()> {
        ensure!(Arc::ptr_eq(&self.context, &executor.context), CL_INVALID_CONTEXT, "the image is of another context");
        check_device(executor.device, &self.format, &self.geometry, self.flags)
    }

    /// Where `block` lies in the buffer, in the application's memory and in maps.
    pub fn layout(&self, block: TexelBox) -> Layout {
        let (start, pitches) = self.geometry.place_of(block.level, self.pitches);
        let layout = self.geometry.layout(block, pitches);
        Layout { offset: start + layout.offset, ..layout }
    }

    /// `CL_MEM_SIZE`.
    pub fn len(&self) -> u64 {
        self.geometry.len(self.pitches)
    }

    /// As the application is told them.
    pub fn reported_pitches(&self, level: u32) -> Pitches {
        let (_, [row, slice]) = self.geometry.place_of(level, self.pitches);
        [row, if self.geometry.has_slices() { slice } else { 0 }]
    }

    /// How kernels on the executor's device see the image, which has passed [`Self::check_executor`].
    #[inline]
    pub fn view(&self, executor: &Executor, levels: Levels) -> Result<&View> {
        let (count, last) = (view_count(&self.geometry), self.geometry.levels() as u8 - 1);
        let (index, levels) = match levels {
            Levels::All if last > 0 => (count - 1, levels),
            Levels::All => (0, Levels::One(0)),
            Levels::One(level) => (level.min(last).into(), Levels::One(level.min(last))),
        };
        self.views[executor.slot * count + index].get_or_make(|| {
            let Format { texel, read_swizzle, .. } = self.format;
            Ok(match self.buffer.as_ref().filter(|_| self.geometry.shape == ImageShape::Buffer) {
                Some(buffer) => {
                    let offsets = buffer.origin..buffer.origin + self.len();
                    View::of_bytes(executor.stream.gpu, buffer.storage.memory(executor)?, offsets, texel)?
                }
                None => View::of_texture(self.textures.texture(executor)?, texel, read_swizzle, levels)?,
            })
        })
    }

    /// As [`super::storage::Storage::make_resident`], for all of the image.
    pub fn make_resident(&self, executor: &Executor, intent: Intent, wait: Wait) -> Result<bool> {
        let Some(buffer) = &self.buffer else { return self.textures.make_resident(executor, intent, wait) };
        let layout = self.layout(self.geometry.whole());
        // The bytes between the rows are the buffer's own.
        let intent = if intent == Intent::Overwrite && !layout.is_contiguous() { Intent::Modify } else { intent };
        buffer.storage.memory(executor)?;
        buffer.storage.make_resident(executor, buffer.origin..buffer.origin + layout.span().end, intent, wait)
    }

    /// Like [`Self::host_view`], for all levels together.
    pub fn whole_host_view(&self, executor: &Executor, reads: bool) -> Result<HostSpan> {
        match self.geometry.levels() {
            1 => self.host_view(executor, self.geometry.whole(), reads),
            _ => self.shadow.span(executor, self.len(), true),
        }
    }

    /// The host memory that a map of `block` returns, from its first texel to its last. The map `reads`, or only writes.
    pub fn host_view(&self, executor: &Executor, block: TexelBox, reads: bool) -> Result<HostSpan> {
        let span = self.layout(block).span();
        let (offset, len) = (span.start, span.end - span.start);
        match (&self.buffer, self.host) {
            (Some(buffer), _) => buffer.host_view(executor, self.layout(block), reads),
            (None, Some(host)) => Ok(host.part(offset, len)),
            (None, None) => {
                let pin = self.flags & CL_MEM_ALLOC_HOST_PTR != 0 || len >= self.len() / 4;
                Ok(self.shadow.span(executor, self.len(), pin)?.part(offset, len))
            }
        }
    }
}
