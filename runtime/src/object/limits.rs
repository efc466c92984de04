//! Tells the build log which kernels are past a limit of the device. The program's other kernels stay usable.

use clinker_translator::Quirk;
use clinker_translator::abi::{ArgumentKind, Excess, KernelInfo, Launch};

use super::Executable;
use crate::device::profile;
use crate::error::Result;

/// With addresses and the driver's own values, a work-item that holds more than this needs over 64 registers.
const UNCROWDED_BYTES: u32 = 192;
/// Private arrays up to this size are far from the limits of any driver's stack.
const HARMLESS_PRIVATE_BYTES: u64 = 64 << 10;

impl Executable {
    pub(super) fn refusals(&self) -> String {
        let refusal = |(index, kernel): (usize, &KernelInfo)| {
            Some(format!("warning: kernel `{}` cannot be launched: {}\n", kernel.name, self.excess(index, kernel)?))
        };
        let finaliser =
            self.linked.info.has_finaliser.then(|| "warning: the program's finalizers are never run\n".into());
        self.linked.info.kernels.iter().enumerate().filter_map(refusal).chain(finaliser).collect()
    }

    /// `CL_KERNEL_WORK_GROUP_SIZE`. Programs launch with it, so it leaves out sizes that would work but be slow.
    pub fn reported_group_items(&self, kernel: usize) -> Result<u32> {
        let (most, crowded) = (self.max_group_items(kernel)?, self.device.target.tuning.crowded_group_items);
        let info = &self.linked.info.kernels[kernel];
        if crowded == 0 || info.required_local_size.is_some() || info.required_sub_groups.is_some() {
            return Ok(most);
        }
        // A kernel that cannot be translated says so when it is launched.
        let held =
            self.code(kernel, Launch::Plain).map_or(0, |code| code.shader.live_bytes + code.shader.private_bytes);
        Ok(if held > UNCROWDED_BYTES { most.min(crowded) } else { most })
    }

    /// The most that a launch may have. The kernel is translated only if the answer depends on it.
    pub fn max_group_items(&self, kernel: usize) -> Result<u32> {
        let caps = self.device.caps();
        let is_lower =
            caps.max_barrier_items < caps.max_group_items && self.code(kernel, Launch::Plain)?.shader.has_barrier;
        Ok(if is_lower { caps.max_barrier_items } else { caps.max_group_items })
    }

    /// The kernel is translated only if its source allows that it is past a limit.
    fn excess(&self, index: usize, kernel: &KernelInfo) -> Option<Excess> {
        let (caps, code) = (self.device.caps(), || self.code(index, Launch::Plain).ok());
        let shader = || Some(&code()?.shader);
        let size = kernel.required_local_size.unwrap_or([1; 3]).map(u64::from);
        let work_group = || {
            let items = size.into_iter().fold(1, u64::saturating_mul);
            let limit = if items > caps.max_barrier_items.into() {
                self.max_group_items(index).unwrap_or(caps.max_group_items)
            } else {
                caps.max_group_items
            };
            Excess::of(items, limit, "work-items in a work-group").or_else(|| {
                (0..3).find_map(|axis| Excess::of(size[axis], caps.max_group_size[axis], "work-items along an axis"))
            })
        };
        let local_memory = || {
            let past = |bytes| Excess::of(bytes, caps.local_memory_bytes, "bytes of local memory");
            past(kernel.declared_local_bytes).and_then(|_| past(shader()?.local_bytes.into()))
        };
        let images = || {
            // An image takes a descriptor for each sampler and kind of colour, which seldom are this many.
            const MOST_PER_IMAGE: u32 = 4;
            let limits = self.device.images()?;
            let count = |is_written: bool| {
                let is_such = |kind| matches!(kind, ArgumentKind::Image { access, .. } if access.writes == is_written);
                MOST_PER_IMAGE * kernel.arguments.iter().filter(|argument| is_such(argument.kind)).count() as u32
            };
            let may_be_past = count(true) > limits.max_stored || count(false) > profile::read_arguments(limits);
            limits.excess(&may_be_past.then(code)??.descriptor_kinds)
        };
        let stack = || {
            let quirks = self.device.target.quirks;
            let is_limited = quirks.has(Quirk::LongArrays) || quirks.has(Quirk::SmallStack);
            let may_be_past = is_limited && kernel.declared_private_bytes > HARMLESS_PRIVATE_BYTES;
            may_be_past.then(shader)??.stack_excess.clone()
        };
        work_group().or_else(local_memory).or_else(images).or_else(stack)
    }
}
