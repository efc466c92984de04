//! Checked parts of buffers and of images.

use std::sync::Arc;

use super::{Access, Region};
use crate::error::Result;
use crate::memory::{Image, Intent, MemoryObject};
use crate::object::Executor;
use crate::stream::{Place, Recorder};
use crate::sync::Wait;
use crate::vk::{TexelBox, Texture};

/// What a command reads or writes, on one device.
#[derive(Clone)]
pub enum Area {
    /// In a buffer, or in an image that was made from one.
    Bytes(Region),
    Texels {
        texture: Arc<Texture>,
        image: Arc<Image>,
        block: TexelBox,
    },
}

impl Area {
    /// `block` comes from the image's geometry.
    pub fn of_image(executor: &Executor, image: &Arc<Image>, block: TexelBox) -> Result<Self> {
        image.check_executor(executor)?;
        Ok(match &image.buffer {
            Some(buffer) => Self::Bytes(Region::new(executor, buffer.clone(), image.layout(block))?),
            None => Self::Texels { texture: image.textures.texture(executor)?.clone(), image: image.clone(), block },
        })
    }

    pub fn whole(executor: &Executor, object: &MemoryObject) -> Result<Self> {
        match object {
            MemoryObject::Buffer(buffer) => Region::linear(executor, buffer.clone(), 0, buffer.len).map(Self::Bytes),
            MemoryObject::Image(image) => Self::of_image(executor, image, image.geometry.whole()),
        }
    }

    pub(super) fn place(&self) -> Place<'_> {
        match self {
            Self::Bytes(region) => Place::Bytes(&region.memory, region.layout),
            Self::Texels { texture, block, .. } => Place::Texels(texture, *block),
        }
    }

    pub(super) fn make_resident(&self, executor: &Executor, access: Access, wait: Wait) -> Result<bool> {
        match self {
            Self::Bytes(region) => region.make_resident(executor, access, wait),
            Self::Texels { image, .. } if access == Access::Read => image.make_resident(executor, Intent::Read, wait),
            Self::Texels { image, block, .. } => {
                let all = *block == image.geometry.whole() && image.geometry.levels() == 1;
                image.make_resident(executor, if all { Intent::Overwrite } else { Intent::Modify }, wait)
            }
        }
    }

    pub(super) fn keep_alive(self, recorder: &mut Recorder<'_>) {
        match self {
            Self::Bytes(region) => region.keep_alive(recorder),
            Self::Texels { image, .. } => recorder.keep(image),
        }
    }
}
