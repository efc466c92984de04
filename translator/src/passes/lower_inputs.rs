//! Computes OpenCL's work-item functions from Vulkan's built-in variables and the parameter block.
//! Requires: no calls.
//! Ensures:  no `WorkItem`, `EnqueueArea` or `LaunchNumber`.

use crate::abi::{Launch, SystemValue};
use crate::ir::{Builder, Expr, Function, Input, Op, Scan, Terminator, Ty, WorkItem};
use crate::job::Job;
use crate::parameters::Parameters;

pub fn run(func: &mut Function, job: &Job, parameters: &mut Parameters) {
    let (launch, required_size) = (job.launch, job.kernel.required_local_size);
    match launch {
        Launch::Padded => return_unless(func, is_in_range),
        Launch::Flexible => return_unless(func, is_in_group),
        Launch::Plain | Launch::General => {}
    }
    let (device_width, narrow_width) = (job.target.features.sub_group_size, job.kernel.narrow_sub_group_size);
    // Kernels that choose their width also count on its lanes being consecutive work-items.
    let has_chosen = narrow_width.or(job.kernel.required_sub_group_size).is_some();
    let is_ordered =
        has_chosen && func.instructions().any(|value| matches!(func[value].op, Op::Input(Input::SubGroupLocalId, _)));
    let ordering_width = device_width.filter(|_| is_ordered || scans_across_sub_groups(func));
    let width = narrow_width.or(device_width).unwrap_or(1);
    let mut inputs = Inputs { launch, required_size, ordering_width, width, parameters };
    func.rewrite(|b, _, inst| match inst.op {
        Op::WorkItem(which, dimension) => Some(inputs.work_item(b, which, dimension)),
        // Of unknown origin from here on, so a kernel that enqueues counts as touching all that its blocks may.
        Op::EnqueueArea => Some(inputs.parameters.system(b, SystemValue::EnqueueArea)),
        Op::LaunchNumber => Some(inputs.parameters.system(b, SystemValue::LaunchNumber)),
        _ => None,
    });
}

/// Whether a work-item asks about its work-group or sub-group, or acts together with it.
pub fn asks_about_groups(func: &Function) -> bool {
    use WorkItem::{GlobalId, GlobalOffset, GlobalSize, WorkDim};
    func.instructions().any(|value| match func[value].op {
        Op::WorkItem(which, _) => !matches!(which, WorkDim | GlobalId | GlobalOffset | GlobalSize),
        Op::Input(..) | Op::Barrier(_) | Op::Elect | Op::Ballot | Op::BroadcastFirst | Op::Shuffle | Op::Reduce(..) => {
            true
        }
        _ => false,
    })
}

/// A work-group's scan goes by sub-group and lane, and OpenCL wants it to go by local id.
fn scans_across_sub_groups(func: &Function) -> bool {
    let has = |wanted: fn(Op) -> bool| func.instructions().any(|value| wanted(func[value].op));
    has(|op| matches!(op, Op::Reduce(_, Scan::Inclusive | Scan::Exclusive, _)))
        && has(|op| op == Op::Input(Input::SubGroupId, 0))
}

/// The local id that puts work-items in the order of their sub-groups and lanes. Vulkan's own ids may be in another.
fn local_id_by_sub_group(b: &Builder, dimension: u8, width: u32) -> Expr<'_> {
    let input = |input: Input, dimension| b.emit(Op::Input(input, dimension), Ty::I32, &[]);
    let linear = input(Input::SubGroupId, 0) * width + input(Input::SubGroupLocalId, 0);
    local_id_at(linear, [0, 1, 2].map(|dimension| input(Input::LocalSize, dimension)), dimension)
}

/// That of the work-item at the position `linear` in a work-group with these sizes.
fn local_id_at<'b>(linear: Expr<'b>, [x, y, z]: [Expr<'b>; 3], dimension: u8) -> Expr<'b> {
    match dimension {
        // Where the sizes are constants to the driver, a row costs no division.
        0 => (y * z).eq(1).select(linear, linear.binary(Op::URem, x)),
        1 => linear.binary(Op::UDiv, x).binary(Op::URem, y),
        _ => linear.binary(Op::UDiv, x * y),
    }
}

/// Makes the invocations that stand for no work-item return at once.
fn return_unless(func: &mut Function, is_work_item: fn(&Builder) -> Expr<'_>) {
    let b = Builder::new(std::mem::take(func));
    let [body, outside] = [(); 2].map(|()| b.add_block());
    b.func_mut().blocks.swap(Function::ENTRY, body);
    b.terminate(Terminator::Branch(is_work_item(&b).id, [body.into(), outside.into()]));
    b.switch_to(outside);
    b.terminate(Terminator::Return(Vec::new()));
    *func = b.finish();
}

fn word(b: &Builder, which: WorkItem, dimension: u8) -> Expr<'_> {
    b.emit(Op::WorkItem(which, dimension), Ty::I64, &[]).to(Ty::I32)
}

fn is_in_range(b: &Builder) -> Expr<'_> {
    let within = |dimension| word(b, WorkItem::GlobalId, dimension).ult(word(b, WorkItem::GlobalSize, dimension));
    within(0) & within(1) & within(2)
}

fn is_in_group(b: &Builder) -> Expr<'_> {
    let [x, y, z] = [0, 1, 2].map(|dimension| word(b, WorkItem::LocalSize, dimension));
    b.emit(Op::Input(Input::LocalId, 0), Ty::I32, &[]).ult(x * y * z)
}

struct Inputs<'a> {
    launch: Launch,
    required_size: Option<[u32; 3]>,
    /// The size of the sub-groups, if local ids must follow their order.
    ordering_width: Option<u32>,
    /// That of the kernel's own sub-groups.
    width: u32,
    parameters: &'a mut Parameters,
}

impl Inputs<'_> {
    fn work_item<'b>(&mut self, b: &'b Builder, which: WorkItem, dimension: u8) -> Expr<'b> {
        use Launch::{Flexible, General, Padded, Plain};
        let input = |input: Input| b.emit(Op::Input(input, dimension), Ty::I32, &[]);
        let wide = |which: Input| input(which).to(Ty::I64);
        let required = self.required_size.map(|size| size[usize::from(dimension)]);
        let mut system = |value: fn(u8) -> SystemValue| self.parameters.system(b, value(dimension));
        match (which, self.launch, required) {
            (WorkItem::WorkDim, ..) => system(|_| SystemValue::WorkDim),
            (WorkItem::SubGroupWidth, ..) => b.u64(self.width.into()),
            (WorkItem::LocalSize, Flexible, _) => system(SystemValue::LocalSize),
            (WorkItem::LocalId, Flexible, _) => {
                let sizes = [0, 1, 2].map(|axis| self.parameters.system(b, SystemValue::LocalSize(axis)).to(Ty::I32));
                local_id_at(b.emit(Op::Input(Input::LocalId, 0), Ty::I32, &[]), sizes, dimension).to(Ty::I64)
            }
            (WorkItem::LocalId, _, Some(1)) | (WorkItem::GlobalOffset, Plain | Padded, _) => b.u64(0),
            (WorkItem::LocalId, ..) => match self.ordering_width {
                Some(width) => local_id_by_sub_group(b, dimension, width).to(Ty::I64),
                None => wide(Input::LocalId),
            },
            (WorkItem::EnqueuedLocalSize, _, Some(size)) | (WorkItem::LocalSize, Plain, Some(size)) => {
                b.u64(size.into())
            }
            (WorkItem::LocalSize, ..) | (WorkItem::EnqueuedLocalSize, Plain | Padded, _) => wide(Input::LocalSize),
            (WorkItem::GlobalId, Plain | Padded, _) if self.ordering_width.is_none() => wide(Input::GlobalId),
            (WorkItem::GroupId, Plain | Padded, _) => wide(Input::GroupId),
            (WorkItem::GroupCount, Plain | Padded, _) => wide(Input::GroupCount),
            (WorkItem::GlobalSize, Plain, _) => (input(Input::GroupCount) * input(Input::LocalSize)).to(Ty::I64),
            (WorkItem::GlobalSize, Padded, _) => system(SystemValue::GlobalSize).to(Ty::I32).to(Ty::I64),
            (WorkItem::GlobalOffset, General | Flexible, _) => system(SystemValue::GlobalOffset),
            (WorkItem::GlobalSize, General | Flexible, _) => system(SystemValue::GlobalSize),
            (WorkItem::GroupCount, General | Flexible, _) => system(SystemValue::GroupCount),
            (WorkItem::EnqueuedLocalSize, General | Flexible, _) => system(SystemValue::EnqueuedLocalSize),
            (WorkItem::GroupId, General | Flexible, _) => system(SystemValue::FirstGroup) + wide(Input::GroupId),
            (WorkItem::GlobalId, ..) => {
                let parts = [WorkItem::GroupId, WorkItem::EnqueuedLocalSize, WorkItem::LocalId, WorkItem::GlobalOffset];
                let [group, size, local, offset] = parts.map(|part| self.work_item(b, part, dimension));
                group * size + local + offset
            }
        }
    }
}
