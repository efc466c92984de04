//! A linked program, and the translation of its kernels on demand.

use std::fmt::Display;
use std::sync::OnceLock;

use index_vec::{IndexVec, index_vec};

use crate::abi::{Launch, ProgramInfo, Shader};
use crate::analysis::nesting::loop_depth;
use crate::error::{Error, Result, invalid};
use crate::ir::{Function, FunctionId, Op, Variables};
use crate::passes::make_reducible::KEPT_NESTING;
use crate::pipeline::{self, Job, Observer};
use crate::read::{self, Linked, Module};
use crate::{Target, builtins, limits};

/// Linked modules, ready to be translated kernel by kernel from any thread.
pub struct Program {
    info: ProgramInfo,
    target: Target,
    pub(crate) variables: Variables,
    pub(crate) functions: IndexVec<FunctionId, (Function, String)>,
    pub(crate) entries: Vec<Function>,
    /// Each function with its callees inlined, once a kernel has needed it.
    optimised: IndexVec<FunctionId, OnceLock<Result<Function>>>,
}

impl Program {
    /// Links `modules` with each other and with the built-in functions. All faults of the program are reported here,
    /// except limits that only optimisation shows to be passed.
    pub fn link(modules: &[Module], target: &Target) -> Result<Self> {
        let Linked { functions, kernels, variables, printf_calls, missing_calls } = read::link(modules, target)?;
        let (kernels, entries) = kernels.into_iter().unzip();
        let info = ProgramInfo { kernels, globals: variables.buffer.clone(), printf_calls };
        let optimised = functions.iter().map(|_| OnceLock::new()).collect();
        let program = Self { info, target: target.clone(), variables, functions, entries, optimised };
        program.check_expansion()?;
        program.check_nesting()?;
        if !missing_calls.is_empty() {
            program.check_missing_calls(&missing_calls)?;
        }
        Ok(program)
    }

    pub fn info(&self) -> &ProgramInfo {
        &self.info
    }

    /// Translates the kernel at index `kernel` of [`ProgramInfo::kernels`].
    pub fn translate(&self, kernel: usize, launch: Launch) -> Result<Shader> {
        self.translate_observed(kernel, launch, &mut |_, _, _| ())
    }

    /// Like [`Self::translate`], and shows `observer` each pass's name and the IR after it.
    pub fn translate_traced(
        &self,
        kernel: usize,
        launch: Launch,
        observer: &mut dyn FnMut(&str, &dyn Display),
    ) -> Result<Shader> {
        self.translate_observed(kernel, launch, &mut |pass, func, _| observer(pass, func))
    }

    pub(crate) fn translate_observed(&self, index: usize, launch: Launch, observer: Observer) -> Result<Shader> {
        let Some(kernel) = self.info.kernels.get(index) else { invalid!("the program has no kernel {index}") };
        let job = Job { kernel, launch, variables: &self.variables, target: &self.target };
        let mut translate = || {
            let mut entry = pipeline::promoted(&self.entries[index]);
            pipeline::inline_calls(&mut entry, self.optimised_callees(&self.entries[index])?)?;
            pipeline::lower(entry, &job, observer)
        };
        translate().map_err(|error| error.within(&kernel.name))
    }

    /// Optimises all that `entry` calls, and gives the way to look the results up.
    fn optimised_callees<'p>(&'p self, entry: &Function) -> Result<impl Fn(FunctionId) -> &'p Function> {
        let mut done: IndexVec<FunctionId, &Function> = self.functions.iter().map(|(func, _)| func).collect();
        for id in self.callees_first(entry.callees())? {
            let optimise = || pipeline::optimise(&self.functions[id].0, &self.variables, |id| done[id]);
            done[id] = self.optimised[id].get_or_init(optimise).as_ref().map_err(Clone::clone)?;
        }
        Ok(move |id| done[id])
    }

    /// A function may stay undefined if optimising shows that no kernel calls it.
    fn check_missing_calls(&self, names: &[String]) -> Result<()> {
        let missing = |func: &Function| {
            func.instructions()
                .find_map(|value| if let Op::Missing(index) = func[value].op { Some(index) } else { None })
        };
        for (kernel, entry) in self.info.kernels.iter().zip(&self.entries) {
            if self.callees_first(entry.callees())?.into_iter().any(|id| missing(&self.functions[id].0).is_some())
                && let Some(index) =
                    missing(&pipeline::optimise(entry, &self.variables, self.optimised_callees(entry)?)?)
            {
                return Err(builtins::undefined(&names[index as usize]).within(&kernel.name));
            }
        }
        Ok(())
    }

    /// `roots` and all that they call, each after its callees.
    fn callees_first(&self, roots: impl Iterator<Item = FunctionId>) -> Result<Vec<FunctionId>> {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            Unseen,
            Open,
            Listed,
        }
        let mut states: IndexVec<FunctionId, State> = index_vec![State::Unseen; self.functions.len()];
        let mut work: Vec<(FunctionId, bool)> = roots.map(|id| (id, false)).collect();
        let mut order = Vec::new();
        while let Some((id, callees_done)) = work.pop() {
            match states[id] {
                State::Unseen => {
                    states[id] = State::Open;
                    work.push((id, true));
                    work.extend(self.functions[id].0.callees().map(|callee| (callee, false)));
                }
                State::Open if callees_done => {
                    states[id] = State::Listed;
                    order.push(id);
                }
                State::Open => invalid!("`{}` calls itself, and OpenCL does not allow recursion", self.functions[id].1),
                State::Listed => {}
            }
        }
        Ok(order)
    }

    /// Translates the rare kernels whose loops may nest past a limit, so that they are refused with the build.
    fn check_nesting(&self) -> Result<()> {
        let mut depths: IndexVec<FunctionId, usize> = index_vec![0; self.functions.len()];
        for id in self.callees_first(self.functions.indices())? {
            depths[id] = loop_depth(&self.functions[id].0, |callee| depths[callee]);
        }
        for (index, entry) in self.entries.iter().enumerate() {
            if loop_depth(entry, |callee| depths[callee]) >= KEPT_NESTING {
                self.translate(index, Launch::General)?;
            }
        }
        Ok(())
    }

    /// Refuses recursion, and calls that multiply out beyond all reason, before any time goes into them.
    fn check_expansion(&self) -> Result<()> {
        let mut sizes: IndexVec<FunctionId, u64> = index_vec![0; self.functions.len()];
        for id in self.callees_first(self.functions.indices())? {
            let (func, name) = &self.functions[id];
            sizes[id] = func.values.len() as u64 + func.callees().map(|callee| sizes[callee]).sum::<u64>();
            if sizes[id] > limits::UNOPTIMISED_INSTRUCTIONS {
                let limit = limits::UNOPTIMISED_INSTRUCTIONS;
                return Err(Error::Limit(format!("inlining gives more than {limit} instructions")).within(name));
            }
        }
        Ok(())
    }
}
