//! A linked program, and the translation of its kernels on demand.

use std::fmt::Display;

use index_vec::IndexVec;
use rustc_hash::FxHashSet;

use crate::abi::{Aliasing, Launch, ProgramInfo, Shader, Variant};
use crate::analysis::calls::CallGraph;
use crate::error::{Error, Result, invalid};
use crate::inliner::{Forms, Inliner};
use crate::ir::{Function, FunctionId, Op, Space, Variables};
use crate::job::Job;
use crate::passes::make_reducible::KEPT_NESTING;
use crate::pipeline::{self, Observer};
use crate::read::{self, Linked, Module};
use crate::simplify::simplify_and_promote;
use crate::{Target, builtins, limits};

/// Linked modules, ready to be translated kernel by kernel from any thread.
pub struct Program {
    info: ProgramInfo,
    target: Target,
    pub(crate) variables: Variables,
    pub(crate) functions: IndexVec<FunctionId, (Function, String)>,
    pub(crate) entries: Vec<Function>,
    graph: CallGraph,
    forms: IndexVec<FunctionId, Forms>,
}

impl Program {
    /// Links `modules` with each other and with the built-in functions. All faults of the program are reported here.
    pub fn link(modules: &[Module], target: &Target) -> Result<Self> {
        let Linked { functions, kernels, initialiser, has_finaliser, variables, printf_calls, missing_calls } =
            read::link(modules, target)?;
        let (kernels, entries) = kernels.into_iter().unzip();
        let info = ProgramInfo { kernels, initialiser, has_finaliser, globals: variables.buffer.clone(), printf_calls };
        let (graph, forms) = (CallGraph::of(&functions)?, functions.iter().map(|_| Forms::default()).collect());
        let mut program = Self { info, target: target.clone(), variables, functions, entries, graph, forms };
        program.count_local_bytes();
        program.check_limits()?;
        if !missing_calls.is_empty() {
            program.check_missing_calls(&missing_calls)?;
        }
        Ok(program)
    }

    pub fn info(&self) -> &ProgramInfo {
        &self.info
    }

    /// Translates the kernel at index `kernel` of [`ProgramInfo::kernels`].
    pub fn translate(&self, kernel: usize, variant: impl Into<Variant>) -> Result<Shader> {
        self.translate_observed(kernel, variant, &mut |_, _, _| ())
    }

    /// Like [`Self::translate`], and shows `observer` each pass's name and the IR after it.
    pub fn translate_traced(
        &self,
        kernel: usize,
        variant: impl Into<Variant>,
        observer: &mut dyn FnMut(&str, &dyn Display),
    ) -> Result<Shader> {
        self.translate_observed(kernel, variant, &mut |pass, func, _| observer(pass, func))
    }

    pub(crate) fn translate_observed(
        &self,
        index: usize,
        variant: impl Into<Variant>,
        observer: Observer,
    ) -> Result<Shader> {
        let Some(kernel) = self.info.kernels.get(index) else { invalid!("the program has no kernel {index}") };
        let Variant { launch, aliasing } = variant.into();
        let aliasing = if self.target.tuning.separate_arguments > 0 { aliasing } else { Aliasing::Possible };
        let job = Job { kernel, launch, aliasing, variables: &self.variables, target: &self.target };
        let lowered = self.flatten(&self.entries[index]).and_then(|entry| pipeline::lower(entry, &job, observer));
        lowered.map_err(|error| error.within(&kernel.name))
    }

    fn flatten(&self, entry: &Function) -> Result<Function> {
        let Self { functions, forms, graph, variables, target, .. } = self;
        Inliner { functions, forms, graph, variables, tuning: &target.tuning }.flatten(entry)
    }

    fn count_local_bytes(&mut self) {
        let locals = |func: &Function| {
            let variables =
                func.values.iter().filter_map(|inst| if let Op::Variable(id) = inst.op { Some(id) } else { None });
            variables.filter(|&id| self.variables.list[id].space == Space::Local).collect::<Vec<_>>()
        };
        if self.variables.list.iter().all(|variable| variable.space != Space::Local) {
            return;
        }
        let of_functions: IndexVec<FunctionId, _> = self.functions.iter().map(|(func, _)| locals(func)).collect();
        for (kernel, entry) in self.info.kernels.iter_mut().zip(&self.entries) {
            let of_callees = self.graph.callees_first(entry.callees()).into_iter().flat_map(|id| &of_functions[id]);
            let all: FxHashSet<_> = of_callees.copied().chain(locals(entry)).collect();
            let padded = all
                .into_iter()
                .map(|id| &self.variables.list[id])
                .map(|one| u64::from(one.size) + u64::from(one.align.max(16)));
            kernel.declared_local_bytes = padded.sum();
        }
    }

    /// A function may stay undefined if optimising shows that no kernel calls it.
    fn check_missing_calls(&self, names: &[String]) -> Result<()> {
        let missing = |func: &Function| {
            func.instructions()
                .find_map(|value| if let Op::Missing(index) = func[value].op { Some(index) } else { None })
        };
        for (kernel, entry) in self.info.kernels.iter().zip(&self.entries) {
            if self.graph.callees_first(entry.callees()).into_iter().any(|id| missing(&self.functions[id].0).is_some())
            {
                let mut whole = self.flatten(entry)?;
                simplify_and_promote(&mut whole, &self.variables);
                if let Some(index) = missing(&whole) {
                    return Err(builtins::undefined(&names[index as usize]).within(&kernel.name));
                }
            }
        }
        Ok(())
    }

    /// Translates the rare kernels that may be past a limit, so that they are refused with the build. Notes their
    /// private bytes, by which the runtime does the same for its own limits.
    fn check_limits(&mut self) -> Result<()> {
        for index in 0..self.entries.len() {
            let summary = self.graph.summarise(&self.entries[index], |id| self.functions[id].0.noinline);
            let kernel = &mut self.info.kernels[index];
            kernel.declared_private_bytes = summary.array_bytes;
            if summary.least_size > limits::UNOPTIMISED_INSTRUCTIONS {
                let limit = limits::UNOPTIMISED_INSTRUCTIONS;
                let cause =
                    format!("inlining the functions with barriers or images gives more than {limit} instructions");
                return Err(Error::Limit(cause).within(&kernel.name));
            }
            if summary.least_size > limits::INSTRUCTIONS as u64
                || summary.array_bytes > limits::PRIVATE_BYTES
                || summary.loop_depth >= KEPT_NESTING
            {
                self.translate(index, Launch::General)?;
            }
        }
        Ok(())
    }
}
