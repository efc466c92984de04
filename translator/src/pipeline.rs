//! The passes that take a kernel without calls to a shader, in order.

use crate::abi::{Aliasing, ArgumentKind, ImageBinding, Shader};
use crate::analysis::bounds::Dispatches;
use crate::analysis::effects::Effects;
use crate::analysis::{frame, pressure, steering};
use crate::error::{Error, Result};
use crate::ir::{Function, Op};
use crate::job::Job;
use crate::parameters::Parameters;
use crate::passes::*;
use crate::simplify::{simplify, simplify_and_promote};
use crate::verify::{Stage, check};
use crate::{Quirk, limits, write};

/// Sees the function after each pass. The layout of memory and parameters is final from [`Stage::Lowered`] on.
pub type Observer<'a> = &'a mut dyn FnMut(&str, &Function, &Parameters);

pub struct Pass {
    pub name: &'static str,
    /// What the verifier may demand afterwards.
    stage: Stage,
    pub run: fn(&mut Kernel) -> Result<()>,
}

macro_rules! passes {
    ($($stage:ident $name:literal: |$kernel:pat_param| $run:expr;)*) => {
        &[$(Pass {
            name: $name,
            stage: Stage::$stage,
            run: |$kernel| {
                $run;
                Ok(())
            },
        }),*]
    };
}

pub const PASSES: &[Pass] = passes! {
    Inlined "lower-inputs": |k| lower_inputs::run(&mut k.func, k.job, &mut k.parameters);
    Inlined "simplify": |k| simplify_and_promote(&mut k.func, k.job.variables);
    Inlined "bind-images": |k| k.images = bind_images::run(&mut k.func, k.job, &mut k.parameters)?;
    Inlined "lower-copies": |k| lower_copies::run(&mut k.func);
    Inlined "resolve-generic": |k| resolve_generic::run(&mut k.func, k.job.variables, k.job.kernel);
    Inlined "simplify-memory": |k| simplify_and_promote(&mut k.func, k.job.variables);
    Inlined "expand-loops": |k| k.expand_loops();
    Inlined "mark-read-only": |k| k.mark_read_only();
    Inlined "merge-loads": |k| if k.job.target.tuning.expanded_instructions > 0 {
        merge_loads::run(&mut k.func)
    };
    Inlined "free-divisors": |k| if k.job.target.tuning.free_divisors > 0 {
        free_divisors::run(&mut k.func)
    };
    Inlined "hoist-loads": |k| hoist_loads::run(&mut k.func);
    Inlined "float-atomics": |k| if k.job.target.features.float32_atomic_add && float_atomics::run(&mut k.func) {
        simplify(&mut k.func, k.job.variables)
    };
    Inlined "carry-sums": |k| if carry_sums::run(&mut k.func, k.job.aliasing, k.job.target.tuning.hoisted_values as usize) {
        simplify(&mut k.func, k.job.variables)
    };
    Inlined "coalesce": |k| coalesce::run(&mut k.func);
    Inlined "overlap-loads": |k| overlap_loads::run(&mut k.func, &k.job.target.tuning);
    Inlined "index-addresses": |k| k.index_addresses();
    Inlined "lower-memory": |k| k.lower_memory()?;
    Lowered "widen": |k| widen::run(&mut k.func);
    Lowered "lock-atomics": |k| if !k.job.target.features.has_local_long_atomics() {
        k.local_bytes = lock_atomics::run(&mut k.func, k.local_bytes)
    };
    Lowered "simplify-lowered": |k| simplify(&mut k.func, k.job.variables);
    Lowered "narrow": |k| narrow::run(&mut k.func);
    Lowered "simplify-narrowed": |k| simplify(&mut k.func, k.job.variables);
    Lowered "fold-bounded": |k| k.with_bounds(fold_bounded::run);
    Lowered "split-offsets": |k| k.with_bounds(split_offsets::run);
    Lowered "hoist-invariants": |k| hoist_invariants::run(&mut k.func, &k.job.target.tuning);
    Lowered "hint-unrolling": |k| hint_unrolling::run(&mut k.func, &k.job.target.tuning);
    Lowered "split-longs": |k| if k.split_longs() {
        simplify(&mut k.func, k.job.variables)
    };
    Lowered "rotate-words": |k| if k.job.target.tuning.funnel_shifts > 0 {
        rotate_words::run(&mut k.func)
    };
    Lowered "hide-patterns": |k| hide_patterns::run(&mut k.func, k.job.target.quirks, &mut k.parameters);
    Lowered "keep-rolled": |k| if k.job.target.quirks.has(Quirk::ScatteredLoads) {
        keep_rolled::run(&mut k.func, &k.job.target.tuning, &mut k.parameters)
    };
    Lowered "isolate-floats": |k| isolate_floats::run(&mut k.func, &k.job.target.features, &mut k.parameters);
    Lowered "hide-constants": |k| if k.job.target.quirks.has(Quirk::UnfoldedConstants) {
        hide_patterns::in_extended_instructions(&mut k.func, &mut k.parameters)
    };
    Lowered "make-reducible": |k| make_reducible::run(&mut k.func);
    Lowered "split-switches": |k| split_switches::run(&mut k.func, k.job.target.quirks);
    Lowered "guard-loads": |k| if k.job.target.quirks.has(Quirk::InactiveLoads) {
        guard_loads::run(&mut k.func, &k.job.target.features, &mut k.parameters)
    };
    Lowered "split-hidden-longs": |k| k.split_longs();
    Structured "structurize": |k| structurize::run(&mut k.func, k.job.target.quirks)?;
    Structured "dce": |k| dce::run(&mut k.func);
    Structured "close-loops": |k| if k.job.target.quirks.has(Quirk::ValuesAfterLoops) {
        close_loops::run(&mut k.func);
        add_bypasses::around_loops(&mut k.func, &mut k.parameters)
    };
    Structured "bypass-choices": |k| if k.job.target.quirks.has(Quirk::SlowPathSearch) {
        add_bypasses::around_choices(&mut k.func, &mut k.parameters)
    };
};

/// A kernel on its way through the passes, with what they have found.
pub struct Kernel<'a> {
    pub func: Function,
    pub parameters: Parameters,
    job: &'a Job<'a>,
    asks_about_groups: bool,
    images: Vec<ImageBinding>,
    effects: Effects,
    local_bytes: u32,
    private_bytes: u32,
}

pub fn lower(func: Function, job: &Job, observer: Observer) -> Result<Shader> {
    let mut kernel = Kernel::new(func, job);
    observer("inline", &kernel.func, &kernel.parameters);
    for pass in PASSES {
        (pass.run)(&mut kernel)?;
        observer(pass.name, &kernel.func, &kernel.parameters);
        check(pass.name, &kernel.func, pass.stage)?;
    }
    kernel.emit()
}

impl<'a> Kernel<'a> {
    pub fn new(func: Function, job: &'a Job<'a>) -> Self {
        Self {
            asks_about_groups: lower_inputs::asks_about_groups(&func),
            parameters: Parameters::new(job.kernel.argument_bytes),
            images: Vec::new(),
            effects: Effects::default(),
            local_bytes: 0,
            private_bytes: 0,
            func,
            job,
        }
    }

    fn expand_loops(&mut self) {
        for _ in 0..expand_loops::LEVELS {
            if !expand_loops::run(&mut self.func, &self.job.target.tuning) {
                break;
            }
            simplify_and_promote(&mut self.func, self.job.variables);
        }
    }

    fn mark_read_only(&mut self) {
        self.effects = Effects::of(&self.func, self.job.kernel, &self.images);
        self.effects.add_image_bytes(self.job.kernel, &self.parameters.system_values);
        mark_read_only::run(&mut self.func, self.job, &self.effects);
    }

    fn index_addresses(&mut self) {
        let (target, dispatches) = (self.job.target, self.dispatches());
        if target.features.int64 && target.tuning.indexed_addresses > 0 {
            let is_start = |kind| {
                self.job.aliasing == Aliasing::Absent && matches!(kind, ArgumentKind::Global | ArgumentKind::Constant)
            };
            let arguments = self.job.kernel.arguments.iter().zip(0..).filter(|(argument, _)| is_start(argument.kind));
            let starts: Vec<_> = arguments.map(|(_, index)| Op::Argument(index)).collect();
            index_addresses::run(&mut self.func, target, dispatches, &starts);
        }
    }

    fn lower_memory(&mut self) -> Result<()> {
        let &Job { variables, kernel, target, .. } = self.job;
        let local = lower_memory::run(&mut self.func, variables, kernel, target, &mut self.parameters);
        let private: u64 = self.func.slots.iter().map(|slot| u64::from(slot.size)).sum();
        if private > limits::PRIVATE_BYTES || local > limits::OBJECT_BYTES.into() {
            return Err(Error::Limit(format!("it needs {private} bytes of private and {local} of local memory")));
        }
        (self.local_bytes, self.private_bytes) = (local as u32, private as u32);
        Ok(())
    }

    fn dispatches(&self) -> Dispatches {
        let Job { kernel, target, .. } = self.job;
        Dispatches { required_local_size: kernel.required_local_size, max_group_count: target.features.max_group_count }
    }

    fn with_bounds(&mut self, run: fn(&mut Function, Dispatches) -> bool) {
        let dispatches = self.dispatches();
        if run(&mut self.func, dispatches) {
            simplify(&mut self.func, self.job.variables);
        }
    }

    /// Tells whether the device needs it.
    fn split_longs(&mut self) -> bool {
        let (is_needed, dispatches) = (!self.job.target.features.int64, self.dispatches());
        if is_needed {
            split_longs::run(&mut self.func, dispatches);
        }
        is_needed
    }

    fn emit(self) -> Result<Shader> {
        let Self { func, parameters, job, asks_about_groups, images, effects, local_bytes, private_bytes } = self;
        let takes_local = job.kernel.arguments.iter().any(|one| matches!(one.kind, ArgumentKind::Local { .. }));
        let mut shader = Shader {
            spilled: parameters.bytes > job.target.features.push_constant_bytes.max(128),
            parameter_bytes: parameters.bytes,
            system_values: parameters.system_values,
            local_bytes,
            private_bytes,
            live_bytes: pressure::live_bytes(&func),
            images,
            sees_work_groups: asks_about_groups || local_bytes > 0 || takes_local,
            loops_on_memory: steering::loops_on_memory(&func),
            argument_access: effects.arguments,
            embedded_access: effects.embedded.into_iter().collect(),
            globals_access: effects.variables,
            unknown_access: effects.unknown,
            ..Shader::default()
        };
        shader.stack_excess = frame::excess(&func, &shader, job.target.quirks);
        write::emit(&func, job, &mut shader)?;
        Ok(shader)
    }
}
