//! What a kernel does to global memory and images, for the runtime's hazard tracking.

use std::collections::BTreeMap;

use super::origins::{Origin, Origins};
use crate::abi::{Access, ArgumentKind, ImageBinding, ImageValue, KernelInfo, SystemValue};
use crate::ir::{AtomicOp, Function, ImageOp, Op, Space};

#[derive(Default)]
pub struct Effects {
    pub arguments: Vec<Access>,
    /// By the offset of the pointer among the by-value arguments.
    pub embedded: BTreeMap<u32, Access>,
    pub variables: Access,
    pub unknown: Access,
}

impl Effects {
    /// `func` has no calls, copies, fills or generic accesses.
    pub fn of(func: &Function, kernel: &KernelInfo, images: &[ImageBinding]) -> Self {
        let mut effects = Self { arguments: vec![Access::default(); kernel.arguments.len()], ..Self::default() };
        let mut origins = Origins::new(func);
        for inst in func.instructions().map(|value| &func[value]) {
            let (reads, writes) = match inst.op {
                Op::Texel(op, _, descriptor) => {
                    let access = &mut effects.arguments[images[descriptor as usize].argument as usize];
                    access.reads |= op != ImageOp::Write;
                    access.writes |= op == ImageOp::Write;
                    continue;
                }
                _ if !matches!(inst.op.space(), Some(Space::Global | Space::Constant)) => continue,
                Op::Atomic(atomic) => (atomic.op != AtomicOp::Store, atomic.op != AtomicOp::Load),
                op => (matches!(op, Op::Load(_)), matches!(op, Op::Store(_))),
            };
            for &origin in origins.of(inst.args[0]).iter() {
                let access = match origin {
                    Origin::Argument(index) => &mut effects.arguments[index as usize],
                    Origin::Variable(_) => &mut effects.variables,
                    Origin::Parameter(offset) if offset + 8 <= kernel.argument_bytes => {
                        effects.embedded.entry(offset).or_default()
                    }
                    Origin::Parameter(_) | Origin::Unknown => &mut effects.unknown,
                    Origin::Slot(_) | Origin::PrintfBuffer => continue,
                };
                *access |= Access { reads, writes };
            }
        }
        effects
    }

    /// A kernel that has the address of an image's bytes may do to them all that the argument allows.
    pub fn add_image_bytes(&mut self, kernel: &KernelInfo, system_values: &[(SystemValue, u32)]) {
        for &(value, _) in system_values {
            if let SystemValue::Image(index, ImageValue::AddressLow) = value
                && let ArgumentKind::Image { access, .. } = kernel.arguments[index as usize].kind
            {
                self.arguments[index as usize] |= access;
            }
        }
    }

    /// Whether the kernel writes through a pointer that may reach the memory of an argument.
    pub fn writes_unseen(&self) -> bool {
        self.unknown.writes || self.embedded.values().any(|access| access.writes)
    }
}
