//! Tells the build log which kernels are past a limit of the device. The program's other kernels stay usable.

use clinker_translator::abi::{ArgumentKind, ImageUsage, KernelInfo, Launch};

use super::Executable;

impl Executable {
    pub(super) fn refusals(&self) -> String {
        let refusal = |(index, kernel): (usize, &KernelInfo)| {
            let (needed, limit, what) = self.excess(index, kernel)?;
            Some(format!(
                "warning: kernel `{}` cannot be launched: it needs {needed} {what}, and the device's limit is {limit}\n",
                kernel.name
            ))
        };
        self.linked.info.kernels.iter().enumerate().filter_map(refusal).collect()
    }

    /// The kernel is translated only if its source allows that it is past a limit.
    fn excess(&self, index: usize, kernel: &KernelInfo) -> Option<(u64, u32, &'static str)> {
        let (caps, shader) = (self.device.caps(), || Some(&self.code(index, Launch::Plain).ok()?.shader));
        let past = |needed: u64, limit: u32, what| (needed > limit.into()).then_some((needed, limit, what));
        let size = kernel.required_local_size.unwrap_or([1; 3]).map(u64::from);
        let work_group = || {
            let items = size.into_iter().fold(1, u64::saturating_mul);
            let has_barrier =
                items > caps.max_barrier_items.into() && shader().is_some_and(|shader| shader.has_barrier);
            let limit = if has_barrier { caps.max_barrier_items } else { caps.max_group_items };
            past(items, limit, "work-items in a work-group").or_else(|| {
                (0..3).find_map(|axis| past(size[axis], caps.max_group_size[axis], "work-items along an axis"))
            })
        };
        let local_memory = || {
            let past = |bytes| past(bytes, caps.local_memory_bytes, "bytes of local memory");
            past(kernel.declared_local_bytes).and_then(|_| past(shader()?.local_bytes.into()))
        };
        let images = |is_written: bool| {
            let (limit, what) = match is_written {
                true => (self.device.images()?.max_stored, "images to write"),
                false => (self.device.images()?.max_sampled, "images to read"),
            };
            let is_such = |kind| matches!(kind, ArgumentKind::Image { access, .. } if access.writes == is_written);
            past(kernel.arguments.iter().filter(|argument| is_such(argument.kind)).count() as u64, limit, what)?;
            let used = shader()?.images.iter().filter(|binding| (binding.usage == ImageUsage::Stored) == is_written);
            past(used.count() as u64, limit, what)
        };
        work_group().or_else(local_memory).or_else(|| images(true)).or_else(|| images(false))
    }
}
