//! Checked parts of buffers and of images.

use std::sync::Arc;

use super::Region;
use crate::sync::Wait;
use crate::error::Result;
use crate::object::{Image, Intent, MemoryObject, Site};
use crate::stream::{Place, Recorder};
use crate::vk::{Block, Texture};

/// What a command reads or writes, on one device.
#[derive(Clone)]
pub enum Area {
    /// In a buffer, or in an image that was made from one.
    Bytes(Region),
    Texels {
        texture: Arc<Texture>,
        image: Arc<Image>,
        block: Block,
    },
}

impl Area {
    /// `block` comes from the image's geometry.
    pub fn of_image(site: &Site, image: &Arc<Image>, block: Block) -> Result<Self> {
        image.check_site(site)?;
        Ok(match &image.buffer {
            Some(buffer) => Self::Bytes(Region::new(site, buffer.clone(), image.layout(block))?),
            None => Self::Texels { texture: image.textures.texture(site)?.clone(), image: image.clone(), block },
        })
    }

    pub fn whole(site: &Site, object: &MemoryObject) -> Result<Self> {
        match object {
            MemoryObject::Buffer(buffer) => Region::linear(site, buffer.clone(), 0, buffer.len).map(Self::Bytes),
            MemoryObject::Image(image) => Self::of_image(site, image, image.geometry.whole()),
        }
    }

    pub(super) fn place(&self) -> Place<'_> {
        match self {
            Self::Bytes(region) => Place::Bytes(&region.memory, region.layout),
            Self::Texels { texture, block, .. } => Place::Texels(texture, *block),
        }
    }

    pub(super) fn claim(&self, site: &Site, writes: bool, wait: Wait) -> Result<bool> {
        match self {
            Self::Bytes(region) => region.claim(site, writes, wait),
            Self::Texels { image, .. } if !writes => image.claim(site, Intent::Read, wait),
            Self::Texels { image, block, .. } => {
                let all = *block == image.geometry.whole();
                image.claim(site, if all { Intent::Overwrite } else { Intent::Modify }, wait)
            }
        }
    }

    pub(super) fn leave_with(self, recorder: &mut Recorder<'_>) {
        match self {
            Self::Bytes(region) => region.leave_with(recorder),
            Self::Texels { image, .. } => recorder.keep(image),
        }
    }
}
