//! What a kernel does to global memory and images, for the runtime's hazard tracking.

use super::origins::{Origin, Origins};
use crate::abi::{Access, ImageBinding};
use crate::ir::{AtomicOp, Function, ImageOp, Op, Space};

#[derive(Default)]
pub struct Effects {
    pub arguments: Vec<Access>,
    pub variables: Access,
    pub unknown: Access,
}

impl Effects {
    /// `func` has no calls, copies, fills or generic accesses.
    pub fn of(func: &Function, argument_count: usize, images: &[ImageBinding]) -> Self {
        let none = Access::default();
        let mut effects = Self { arguments: vec![none; argument_count], variables: none, unknown: none };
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
                    Origin::Unknown => &mut effects.unknown,
                    Origin::Slot(_) | Origin::PrintfBuffer => continue,
                };
                access.reads |= reads;
                access.writes |= writes;
            }
        }
        effects
    }
}
