//! The texels behind an image and the images made from it: one texture on each device that uses them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Geometry;
use crate::error::Result;
use crate::memory::storage::MIGRATION_STEP;
use crate::memory::{Import, Intent};
use crate::object::{Context, Executor};
use crate::os::HostBlock;
use crate::stream::{Direction, Layout, Place, Transfer};
use crate::sync::Lazy;
use crate::sync::Wait;
use crate::vk::{TexelBox, TexelFormat, Texture};

pub struct Textures {
    geometry: Geometry,
    format: TexelFormat,
    /// By the device's slot in the context.
    copies: Box<[Lazy<Arc<Texture>>]>,
    /// Per device, whether another has newer texels. Only with several devices.
    stale: Option<Mutex<Vec<bool>>>,
}

impl Textures {
    pub(super) fn new(context: &Context, geometry: Geometry, format: TexelFormat) -> Self {
        let devices = context.devices.len();
        let stale = (devices > 1).then(|| Mutex::new(vec![false; devices]));
        Self { geometry, format, copies: (0..devices).map(|_| Lazy::new()).collect(), stale }
    }

    /// The copy on the executor's device, which is allocated on first use. Every later command finds it ready.
    #[inline]
    pub fn texture(&self, executor: &Executor) -> Result<&Arc<Texture>> {
        self.copies[executor.slot].get_or_make(|| {
            let (Geometry { shape, size, .. }, levels) = (self.geometry, self.geometry.levels());
            let texture = Arc::new(
                executor.stream.all.allocate(|gpu| Texture::new(gpu, shape, self.format, size, levels, None))?,
            );
            executor.stream.adopt(&texture)?;
            Ok(texture)
        })
    }

    pub(super) fn note_release(&self, context: &Context) {
        for (slot, copy) in self.copies.iter().enumerate() {
            if let Some((texture, stream)) = copy.get().zip(context.streams_in_use(slot)) {
                stream.note_release(
                    texture,
                    self.geometry.each_level().map(TexelBox::texels).sum::<u64>() * self.format.bytes(),
                );
            }
        }
    }

    /// The texture keeps its contents and the layout that its exporter gave it.
    pub(super) fn import(&self, Import { executor, handle }: &Import) -> Result<()> {
        let (Geometry { shape, size, .. }, levels) = (self.geometry, self.geometry.levels());
        let import = || Texture::new(executor.stream.gpu, shape, self.format, size, levels, Some(handle)).map(Arc::new);
        self.copies[executor.slot].get_or_make(import).map(drop).map_err(Import::refused)
    }

    /// Like [`crate::memory::storage::Storage::make_resident`], but always for all the texels.
    pub fn make_resident(&self, executor: &Executor, intent: Intent, wait: Wait) -> Result<bool> {
        let Some(stale) = &self.stale else { return Ok(true) };
        let Some(mut stale) = (if wait == Wait::Allowed { Some(stale.lock()) } else { stale.try_lock() }) else {
            return Ok(false);
        };
        if intent != Intent::Overwrite && stale[executor.slot] {
            if wait == Wait::Forbidden {
                return Ok(false);
            }
            self.fetch(executor, stale.iter().position(|stale| !stale).expect("the last writer's copy is current"))?;
        }
        if intent != Intent::Read {
            stale.fill(true);
        }
        stale[executor.slot] = false;
        Ok(true)
    }

    fn fetch(&self, executor: &Executor, source: usize) -> Result<()> {
        let ends = [
            (
                executor.context.stream(source)?,
                Direction::ToHost,
                self.copies[source].get().expect("a writer has a copy"),
            ),
            (executor.stream, Direction::ToDevice, self.texture(executor)?),
        ];
        let texel = self.format.bytes();
        let step = self.geometry.whole().texels().min(MIGRATION_STEP / texel);
        let relay = HostBlock::new(step * texel)?;
        let steps = |whole: TexelBox| (0..whole.texels()).step_by(step as usize).map(move |start| (whole, start));
        for (whole, start) in self.geometry.each_level().flat_map(steps) {
            for (_, part) in whole.parts(start..whole.texels().min(start + step)) {
                let (host, host_layout) = (relay.span(), Layout::linear(0, part.texels() * texel));
                for (stream, direction, texture) in ends {
                    stream.transfer(Transfer { direction, place: Place::Texels(texture, part), host, host_layout })?;
                }
            }
        }
        Ok(())
    }
}
