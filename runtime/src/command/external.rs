//! Commands that hand work and memory to another program, and take them back.

use std::sync::Arc;

use crate::error::{Result, ensure};
use crate::memory::{Intent, MemoryObject};
use crate::object::Executor;
use crate::stream::{Place, Recorder, Stage, Stream, Use};
use crate::sync::Wait;
use crate::vk::{Handover, SemaphoreExport, SharedSemaphore};

#[derive(Clone, Copy)]
pub enum SemaphoreOperation {
    Signal,
    Wait,
}

#[derive(Clone)]
pub enum External {
    Semaphores { all: Vec<Arc<SharedSemaphore>>, operation: SemaphoreOperation },
    Memory { objects: Vec<MemoryObject>, areas: Vec<super::Area>, handover: Handover },
}

/// A sync file that is signalled once the stream's commands so far have run. The device can export those.
pub fn sync_file_after(stream: &'static Stream) -> Result<i32> {
    let semaphore = Arc::new(SharedSemaphore::to_export(stream.gpu, SemaphoreExport::SyncFile)?);
    let mut recorder = stream.record()?;
    recorder.prepare(Stage::Transfer, &[], 0).signal(&semaphore);
    recorder.keep(semaphore.clone());
    stream.watch(recorder.end());
    // Only a signal that has been submitted can be exported.
    ensure!(!stream.all.is_lost(), CL_OUT_OF_RESOURCES, "the device is lost");
    Ok(semaphore.export()?)
}

impl External {
    /// The other program writes and reads the copy on the executor's device.
    pub(super) fn make_resident(&self, executor: &Executor, wait: Wait) -> Result<bool> {
        let Self::Memory { objects, handover, .. } = self else { return Ok(true) };
        let intent = if *handover == Handover::Acquire { Intent::Overwrite } else { Intent::Read };
        super::all_resident(objects.iter().map(|object| object.make_resident(executor, intent, wait)))
    }

    pub(super) fn encode(&self, recorder: &mut Recorder<'_>) {
        match self {
            Self::Semaphores { all, operation } => {
                let encoder = recorder.prepare(Stage::Transfer, &[], 0);
                for semaphore in all {
                    match operation {
                        SemaphoreOperation::Signal => encoder.signal(semaphore),
                        SemaphoreOperation::Wait => encoder.wait(semaphore),
                    }
                }
                // The other program may use the semaphore as soon as the call returns.
                recorder.close_batch();
            }
            Self::Memory { areas, handover, .. } => {
                let encoder = recorder.prepare(Stage::Transfer, &[Use::write(Use::ANYWHERE)], 0);
                for area in areas {
                    match area.place() {
                        Place::Bytes(memory, _) => encoder.hand_over_memory(memory, *handover),
                        Place::Texels(texture, _) => encoder.hand_over_texture(texture, *handover),
                    }
                }
            }
        }
    }
}
