//! The texels behind an image and the images made from it: one texture on each device that uses them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Geometry;
use crate::sync::Wait;
use crate::error::Result;
use crate::object::storage::MIGRATION_STEP;
use crate::object::{Context, Import, Intent, Site};
use crate::stream::{Direction, Layout, Place, Transfer};
use crate::sync::Lazy;
use crate::os::{HostBlock};
use crate::vk::{TexelFormat, Texture};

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

    /// The copy on the site's device, which is allocated on first use. Every later command finds it ready.
    #[inline]
    pub fn texture(&self, site: &Site) -> Result<&Arc<Texture>> {
        self.copies[site.slot].get_or_make(|| {
            let Geometry { shape, size, .. } = self.geometry;
            let texture = Arc::new(site.stream.all.allocate(|gpu| Texture::new(gpu, shape, self.format, size, None))?);
            site.stream.adopt(&texture)?;
            Ok(texture)
        })
    }

    pub(super) fn note_release(&self, context: &Context) {
        for (slot, copy) in self.copies.iter().enumerate() {
            if let Some((texture, stream)) = copy.get().zip(context.streams_in_use(slot)) {
                stream.note_release(texture, self.geometry.whole().texels() * self.format.bytes());
            }
        }
    }

    /// The texture keeps its contents and the layout that its exporter gave it.
    pub(super) fn import(&self, Import { site, descriptor }: &Import) -> Result<()> {
        let Geometry { shape, size, .. } = self.geometry;
        let import = || Texture::new(site.stream.gpu, shape, self.format, size, Some(*descriptor)).map(Arc::new);
        self.copies[site.slot].get_or_make(import).map(drop).map_err(Import::refused)
    }

    /// Like [`crate::object::storage::Storage::claim`], but always for all the texels.
    pub fn claim(&self, site: &Site, intent: Intent, wait: Wait) -> Result<bool> {
        let Some(stale) = &self.stale else { return Ok(true) };
        let Some(mut stale) = (if wait == Wait::Allowed { Some(stale.lock()) } else { stale.try_lock() }) else { return Ok(false) };
        if intent != Intent::Overwrite && stale[site.slot] {
            if wait == Wait::Forbidden {
                return Ok(false);
            }
            self.fetch(site, stale.iter().position(|stale| !stale).expect("the last writer's copy is current"))?;
        }
        if intent != Intent::Read {
            stale.fill(true);
        }
        stale[site.slot] = false;
        Ok(true)
    }

    fn fetch(&self, site: &Site, source: usize) -> Result<()> {
        let ends = [
            (site.context.stream(source)?, Direction::ToHost, self.copies[source].get().expect("a writer has a copy")),
            (site.stream, Direction::ToDevice, self.texture(site)?),
        ];
        let (whole, texel) = (self.geometry.whole(), self.format.bytes());
        let step = whole.texels().min(MIGRATION_STEP / texel);
        let relay = HostBlock::new(step * texel)?;
        for start in (0..whole.texels()).step_by(step as usize) {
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
