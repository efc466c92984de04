//! The program's call graph, and what each function would come to with its callees.

use index_vec::{IndexVec, index_vec};

use super::nesting::loop_depth;
use crate::error::{Result, invalid};
use crate::ir::{Barrier, Function, FunctionId, Op, Scope};

/// Up to this size, private variables become values.
const SCALAR_BYTES: u32 = 16;

/// Sizes count instructions as they were read.
#[derive(Clone, Default)]
pub struct Summary {
    /// One entry per call.
    pub callees: Vec<FunctionId>,
    /// Whether each call needs a copy of its own: work-items meet in it, or it must know which image it has.
    pub must_inline: bool,
    pub size: u64,
    /// With all the callees inlined that are not `noinline`.
    pub wanted_size: u64,
    /// A bound on the size when calls share their callees wherever they can.
    pub least_size: u64,
    /// With all callees inlined, and no memory shared.
    pub array_bytes: u64,
    pub loop_depth: usize,
}

pub struct CallGraph {
    pub summaries: IndexVec<FunctionId, Summary>,
    /// How many calls of each function the program has.
    pub call_counts: IndexVec<FunctionId, u64>,
    program_size: u64,
}

impl CallGraph {
    /// Refuses recursion.
    pub fn of(functions: &IndexVec<FunctionId, (Function, String)>) -> Result<Self> {
        let listed = |(func, _): &(Function, _)| Summary { callees: func.callees().collect(), ..Summary::default() };
        let mut graph = Self {
            summaries: functions.iter().map(listed).collect(),
            call_counts: index_vec![0; functions.len()],
            program_size: functions.iter().map(|(func, _)| func.values.len() as u64).sum(),
        };
        let order = match graph.sort(functions.indices()) {
            Ok(order) => order,
            Err(id) => invalid!("`{}` calls itself, and OpenCL does not allow recursion", functions[id].1),
        };
        for id in order {
            graph.summaries[id] = graph.summarise(&functions[id].0, |callee| functions[callee].0.noinline);
            graph.summaries[id].callees.iter().for_each(|&callee| graph.call_counts[callee] += 1);
        }
        Ok(graph)
    }

    /// The callees of `func` have their summaries.
    pub fn summarise(&self, func: &Function, is_noinline: impl Fn(FunctionId) -> bool) -> Summary {
        let (callees, size): (Vec<_>, _) = (func.callees().collect(), func.values.len() as u64);
        let add = |own: u64, part: &dyn Fn(FunctionId, &Summary) -> u64| {
            callees.iter().fold(own, |sum, &id| sum.saturating_add(part(id, &self.summaries[id])))
        };
        let must_inline = func.instructions().any(|value| match func[value].op {
            Op::Call(id) => self.summaries[id].must_inline,
            Op::Barrier(Barrier { execution, .. }) => execution != Scope::WorkItem,
            op => op.is_convergent() || matches!(op, Op::Image(..) | Op::ImageValue(_)),
        });
        let least_size = add(size, &|_, callee| callee.least_size);
        let arrays = func.slots.iter().filter(|slot| slot.size > SCALAR_BYTES).map(|slot| u64::from(slot.size));
        Summary {
            must_inline,
            size,
            wanted_size: add(size, &|id, callee| if is_noinline(id) { 0 } else { callee.wanted_size }),
            least_size: if must_inline { least_size } else { least_size.min(size + self.program_size) },
            array_bytes: add(arrays.sum(), &|_, callee| callee.array_bytes),
            loop_depth: loop_depth(func, |id| self.summaries[id].loop_depth),
            callees,
        }
    }

    /// `roots` and all that they call, each after its callees.
    pub fn callees_first(&self, roots: impl Iterator<Item = FunctionId>) -> Vec<FunctionId> {
        self.sort(roots).expect("recursion was refused")
    }

    /// Fails with a function that calls itself.
    fn sort(&self, roots: impl Iterator<Item = FunctionId>) -> std::result::Result<Vec<FunctionId>, FunctionId> {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            Unseen,
            Open,
            Listed,
        }
        let mut states: IndexVec<FunctionId, State> = index_vec![State::Unseen; self.summaries.len()];
        let mut work: Vec<(FunctionId, bool)> = roots.map(|id| (id, false)).collect();
        let mut order = Vec::new();
        while let Some((id, callees_done)) = work.pop() {
            match states[id] {
                State::Unseen => {
                    states[id] = State::Open;
                    work.push((id, true));
                    work.extend(self.summaries[id].callees.iter().map(|&callee| (callee, false)));
                }
                State::Open if callees_done => {
                    states[id] = State::Listed;
                    order.push(id);
                }
                State::Open => return Err(id),
                State::Listed => {}
            }
        }
        Ok(order)
    }
}
