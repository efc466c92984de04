//! Computes OpenCL's work-item functions from Vulkan's built-in variables and the parameter block.
//! Ensures: no `WorkItem`.

use crate::abi::{Launch, SystemValue};
use crate::ir::{Builder, Expr, Function, Input, Op, Ty, WorkItem};
use crate::parameters::Parameters;

pub fn run(func: &mut Function, launch: Launch, required_size: Option<[u32; 3]>, parameters: &mut Parameters) {
    let mut inputs = Inputs { launch, required_size, parameters };
    func.rewrite(|b, _, inst| match inst.op {
        Op::WorkItem(which, dimension) => Some(inputs.work_item(b, which, dimension)),
        _ => None,
    });
}

struct Inputs<'a> {
    launch: Launch,
    required_size: Option<[u32; 3]>,
    parameters: &'a mut Parameters,
}

impl Inputs<'_> {
    fn work_item<'b>(&mut self, b: &'b Builder, which: WorkItem, dimension: u8) -> Expr<'b> {
        use Launch::{General, Plain};
        let input = |input: Input| b.emit(Op::Input(input, dimension), Ty::I32, &[]);
        let wide = |which: Input| input(which).to(Ty::I64);
        let required = self.required_size.map(|size| size[usize::from(dimension)]);
        let mut system = |value: fn(u8) -> SystemValue| self.parameters.system(b, value(dimension));
        match (which, self.launch, required) {
            (WorkItem::WorkDim, ..) => system(|_| SystemValue::WorkDim),
            (WorkItem::LocalId, _, Some(1)) | (WorkItem::GlobalOffset, Plain, _) => b.u64(0),
            (WorkItem::LocalId, ..) => wide(Input::LocalId),
            (WorkItem::EnqueuedLocalSize, _, Some(size)) | (WorkItem::LocalSize, Plain, Some(size)) => {
                b.u64(size.into())
            }
            (WorkItem::LocalSize, ..) | (WorkItem::EnqueuedLocalSize, Plain, _) => wide(Input::LocalSize),
            (WorkItem::GlobalId, Plain, _) => wide(Input::GlobalId),
            (WorkItem::GroupId, Plain, _) => wide(Input::GroupId),
            (WorkItem::GroupCount, Plain, _) => wide(Input::GroupCount),
            (WorkItem::GlobalSize, Plain, _) => (input(Input::GroupCount) * input(Input::LocalSize)).to(Ty::I64),
            (WorkItem::GlobalOffset, General, _) => system(SystemValue::GlobalOffset),
            (WorkItem::GlobalSize, General, _) => system(SystemValue::GlobalSize),
            (WorkItem::GroupCount, General, _) => system(SystemValue::GroupCount),
            (WorkItem::EnqueuedLocalSize, General, _) => system(SystemValue::EnqueuedLocalSize),
            (WorkItem::GroupId, General, _) => system(SystemValue::FirstGroup) + wide(Input::GroupId),
            (WorkItem::GlobalId, General, _) => {
                let parts = [WorkItem::GroupId, WorkItem::EnqueuedLocalSize, WorkItem::LocalId, WorkItem::GlobalOffset];
                let [group, size, local, offset] = parts.map(|part| self.work_item(b, part, dimension));
                group * size + local + offset
            }
        }
    }
}
