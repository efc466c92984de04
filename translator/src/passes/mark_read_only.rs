//! Marks the loads whose memory nothing writes while the kernel runs, so that the driver may cache and move them.
//! Requires: no generic accesses.
//! Ensures:  constant memory is accessed as global memory.

use crate::abi::Aliasing;
use crate::analysis::effects::Effects;
use crate::analysis::origins::{Origin, Origins};
use crate::ir::{Function, Mutability, Op, Space, Value};
use crate::job::Job;

pub fn run(func: &mut Function, job: &Job, effects: &Effects) {
    let unwritten = |origin: &Origin| match *origin {
        Origin::Argument(index) => {
            let restrict = job.kernel.arguments[index as usize].qualifiers.contains("restrict");
            (restrict || job.aliasing == Aliasing::Absent)
                && !effects.arguments[index as usize].writes
                && !effects.writes_unseen()
        }
        _ => false,
    };
    let mut origins = Origins::new(func);
    let mut changes: Vec<(Value, Op)> = Vec::new();
    for value in func.instructions() {
        let mut op = func[value].op;
        if let Op::Load(access) = &mut op
            && access.mutability == Mutability::Plain
            && (access.space == Space::Constant
                || access.space == Space::Global && origins.of(func[value].args[0]).iter().all(unwritten))
        {
            access.mutability = Mutability::ReadOnly;
        }
        op.space_mut().filter(|space| **space == Space::Constant).into_iter().for_each(|space| *space = Space::Global);
        changes.extend((op != func[value].op).then_some((value, op)));
    }
    changes.into_iter().for_each(|(value, op)| func.values[value].op = op);
}
