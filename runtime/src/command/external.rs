//! Commands that hand work and memory to another program, and take them back.

use std::sync::Arc;

use crate::sync::Wait;
use crate::error::Result;
use crate::object::{Intent, MemoryObject, Site};
use crate::stream::{Place, Recorder, Stage, Use};
use crate::vk::SharedSemaphore;

#[derive(Clone)]
pub enum External {
    Semaphores { all: Vec<Arc<SharedSemaphore>>, signals: bool },
    Memory { objects: Vec<MemoryObject>, areas: Vec<super::Area>, acquires: bool },
}

impl External {
    /// The other program writes and reads the copy on the site's device.
    pub(super) fn claim(&self, site: &Site, wait: Wait) -> Result<bool> {
        let Self::Memory { objects, acquires, .. } = self else { return Ok(true) };
        let intent = if *acquires { Intent::Overwrite } else { Intent::Read };
        super::all_claimed(objects.iter().map(|object| object.claim(site, intent, wait)))
    }

    pub(super) fn encode(&self, recorder: &mut Recorder<'_>) {
        match self {
            Self::Semaphores { all, signals } => {
                let encoder = recorder.prepare(Stage::Transfer, &[], 0);
                for semaphore in all {
 if *signals { encoder.signal(semaphore) } else { encoder.wait(semaphore) }
}
                // The other program may use the semaphore as soon as the call returns.
                recorder.close_batch();
            }
            Self::Memory { areas, acquires, .. } => {
                let encoder = recorder.prepare(Stage::Transfer, &[Use::write(Use::ANYWHERE)], 0);
                for area in areas {
                    match area.place() {
                        Place::Bytes(memory, _) => encoder.hand_over_memory(memory, *acquires),
                        Place::Texels(texture, _) => encoder.hand_over_texture(texture, *acquires),
                    }
                }
            }
        }
    }
}
