//! VkFFT's OpenCL back end. It calls the ICD loader, so the queue must come from there too.

use std::path::Path;

use anyhow::Result;

use super::{Plan, Transforms};
use crate::opencl::{Buffer, Queue};

pub struct OpenClTransforms<'a> {
    queue: &'a Queue,
    buffer: Buffer,
    plan: Plan,
}

impl<'a> OpenClTransforms<'a> {
    pub fn new(queue: &'a Queue, library: &Path, shape: [usize; 3], bytes: usize) -> Result<Self> {
        let buffer = queue.empty_buffer(bytes)?;
        // SAFETY: the handles are in the order of the OpenCL back end, and live as long as this does.
        let plan = unsafe { Plan::new(library, &queue.handles(&buffer), shape) }?;
        Ok(Self { queue, buffer, plan })
    }
}

impl Transforms for OpenClTransforms<'_> {
    fn write(&self, values: &[f32]) -> Result<()> {
        self.queue.write(&self.buffer, values)
    }

    fn read(&self, length: usize) -> Result<Vec<f32>> {
        self.queue.contents(&self.buffer, length)
    }

    fn sequence(&self, inverses: Vec<bool>) -> Result<impl Fn() -> Result<()>> {
        // SAFETY: the queue is of the plan's context.
        let append = move |&inverse: &bool| unsafe { self.plan.append(self.queue.as_raw(), inverse) };
        Ok(move || inverses.iter().try_for_each(append).and_then(|()| self.queue.finish()))
    }
}
