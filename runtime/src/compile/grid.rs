//! An index space, and how its description reaches a shader.

use std::sync::atomic::AtomicU32;

use clinker_translator::abi::{Shader, SystemValue};

/// Only a driver that runs on the host asks for this, so host memory serves.
static HARMLESS: Zeros = Zeros([const { AtomicU32::new(0) }; 4]);

#[repr(align(16))]
struct Zeros([AtomicU32; 4]);

/// Unused dimensions have offset 0 and sizes 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: [u32; 3],
}

/// The device addresses that the runtime supplies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Addresses {
    pub globals: u64,
    pub printf: u64,
}

impl Grid {
    /// Counts a last smaller work-group too.
    pub fn group_count(&self, axis: usize) -> u64 {
        self.global[axis].div_ceil(self.local[axis].into())
    }

    /// Completes `parameters` for the dispatch that starts at the work-group `first_group`.
    pub fn describe(&self, shader: &Shader, first_group: [u64; 3], addresses: Addresses, parameters: &mut [u8]) {
        for &(name, offset) in &shader.system_values {
            let value = match name {
                SystemValue::WorkDim => self.dimensions.into(),
                SystemValue::GlobalsAddress => addresses.globals,
                SystemValue::PrintfAddress => addresses.printf,
                SystemValue::HarmlessAddress => HARMLESS.0.as_ptr().addr() as u64,
                SystemValue::Zero => 0,
                SystemValue::GlobalOffset(axis) => self.offset[usize::from(axis)],
                SystemValue::GlobalSize(axis) => self.global[usize::from(axis)],
                SystemValue::GroupCount(axis) => self.group_count(axis.into()),
                SystemValue::FirstGroup(axis) => first_group[usize::from(axis)],
                SystemValue::EnqueuedLocalSize(axis) => self.local[usize::from(axis)].into(),
                SystemValue::LocalSize(axis) => {
                    let (axis, full) = (usize::from(axis), u64::from(self.local[usize::from(axis)]));
                    full.min(self.global[axis] - first_group[axis] * full)
                }
                // These come with the arguments.
                SystemValue::Image(..) | SystemValue::EnqueueArea | SystemValue::LaunchNumber => continue,
                unknown => unreachable!("the runtime does not supply {unknown:?}"),
            };
            let size = name.size() as usize;
            parameters[offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }
}
