//! Small copies as kernels. Where a GPU has an engine for Vulkan's copies, going over to it and back takes far longer
//! than one more kernel does.

use crate::device::InternalKernel;
use crate::object::Executor;
use crate::stream::{Layout, Recorder, Use};
use crate::vk::Memory;

#[derive(Clone, Copy)]
pub(super) struct Copier(&'static InternalKernel);

fn is_words(layout: Layout) -> bool {
    layout.is_contiguous() && (layout.offset | layout.packed_len()).is_multiple_of(4)
}

impl Copier {
    /// If it pays for a copy that has `layout` at one end.
    pub fn for_copy(executor: &Executor, layout: Layout) -> Option<Self> {
        let pays = layout.packed_len() <= executor.device.target.tuning.kernel_copy_bytes.into() && is_words(layout);
        pays.then(|| executor.copy_kernel()).flatten().map(Self)
    }

    pub fn copy(this: Option<Self>, recorder: &mut Recorder<'_>, source: (&Memory, Layout), target: (&Memory, Layout)) {
        let fits =
            [source, target].iter().all(|&(memory, layout)| is_words(layout) && memory.address().is_multiple_of(4));
        let Some(Self(kernel)) = this.filter(|_| fits) else { return recorder.copy(source, target) };
        let [from, to] = [source, target].map(|(memory, layout)| memory.addresses(layout.span()));
        let words = source.1.packed_len() / 4;
        let arguments = [to.start, from.start, words, u32::MAX.into(), kernel.work_items(words)];
        kernel.record(recorder, words, &arguments, &[Use::read(from), Use::write(to)]);
    }
}
