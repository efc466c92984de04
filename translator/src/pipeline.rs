//! The passes, in order.

use crate::abi::{ArgumentKind, KernelInfo, Launch, Shader};
use crate::analysis::bounds::Dispatches;
use crate::analysis::effects::Effects;
use crate::error::{Error, Result};
use crate::ir::{Function, FunctionId, Op, Variables};
use crate::parameters::Parameters;
use crate::passes::*;
use crate::verify::{Stage, verify};
use crate::{Target, limits, write};

/// Bounds the rounds of optimisation: stopping early costs speed, never correctness.
const ROUNDS: usize = 12;
/// In one switch, for a driver that nests them.
const MOST_NESTED_ARMS: usize = 16;

/// Sees the function after each pass. The layout of memory and parameters is final from [`Stage::Lowered`] on.
pub type Observer<'a> = &'a mut dyn FnMut(&str, &Function, &Parameters);

/// Inlines and optimises a function whose callees have been through this.
pub fn optimise<'c>(
    original: &Function,
    variables: &Variables,
    callee: impl Fn(FunctionId) -> &'c Function,
) -> Result<Function> {
    let mut func = promoted(original);
    // Clang wraps each kernel in a function that only passes its arguments on, which leaves nothing new to find.
    let only_forwards = func.instructions().all(|value| match func[value].op {
        Op::Call(_) => func[value].args[..] == func.blocks[Function::ENTRY].params[..],
        op => matches!(op, Op::Extract(_)),
    }) && func.callees().count() == 1;
    inline_calls(&mut func, callee)?;
    if !only_forwards {
        simplify_and_promote(&mut func, variables);
        check("simplify", &func, Stage::Inlined)?;
        func.compact();
    }
    Ok(func)
}

/// Promoting before inlining shows the inliner which arguments are constants.
pub fn promoted(original: &Function) -> Function {
    let mut func = original.clone();
    promote_slots::run(&mut func);
    func.compact();
    func
}

pub fn inline_calls<'c>(func: &mut Function, callee: impl Fn(FunctionId) -> &'c Function) -> Result<()> {
    if func.callees().map(|id| callee(id).values.len()).sum::<usize>() > limits::INSTRUCTIONS {
        return Err(Error::Limit(format!("inlining gives more than {} instructions", limits::INSTRUCTIONS)));
    }
    inline::run(func, callee);
    check("inline", func, Stage::Inlined)
}

fn simplify(func: &mut Function, variables: &Variables) {
    for _ in 0..ROUNDS {
        if func.is_sparse() {
            func.compact();
        }
        let folded = fold_values::run(func, variables);
        dce::run(func);
        if !(clean_branches::run(func) | folded) {
            break;
        }
    }
}

/// Promoting one slot can free another, whose address it held.
fn simplify_and_promote(func: &mut Function, variables: &Variables) {
    simplify(func, variables);
    for _ in 0..ROUNDS {
        if !promote_slots::run(func) {
            break;
        }
        simplify(func, variables);
    }
}

fn check(pass: &str, func: &Function, stage: Stage) -> Result<()> {
    if cfg!(debug_assertions) {
        verify(func, stage).map_err(|fault| Error::Internal(format!("after {pass}: {fault}")))?;
    }
    Ok(())
}

/// What the translation of one kernel depends on.
pub struct Job<'a> {
    pub kernel: &'a KernelInfo,
    pub launch: Launch,
    pub variables: &'a Variables,
    pub target: &'a Target,
}

/// Lowers and emits a kernel's entry function, whose calls are inlined.
pub fn lower(mut func: Function, job: &Job, observer: Observer) -> Result<Shader> {
    let &Job { kernel, variables, target, .. } = job;
    let mut parameters = Parameters::new(kernel.argument_bytes);
    macro_rules! pass {
        ($stage:ident, $name:literal, $run:expr) => {
            let () = $run;
            observer($name, &func, &parameters);
            check($name, &func, Stage::$stage)?;
        };
    }
    pass!(Inlined, "inline", ());
    let asks_about_groups = lower_inputs::asks_about_groups(&func);
    pass!(Inlined, "lower-inputs", lower_inputs::run(&mut func, job, &mut parameters));
    pass!(Inlined, "simplify", simplify_and_promote(&mut func, variables));
    let images;
    pass!(Inlined, "bind-images", images = bind_images::run(&mut func, job, &mut parameters)?);
    pass!(Inlined, "lower-copies", lower_copies::run(&mut func));
    pass!(Inlined, "resolve-generic", resolve_generic::run(&mut func, variables, kernel));
    pass!(Inlined, "simplify-memory", simplify_and_promote(&mut func, variables));
    let effects = Effects::of(&func, kernel.arguments.len(), &images);
    pass!(Inlined, "mark-read-only", mark_read_only::run(&mut func, kernel, &effects));
    pass!(Inlined, "hoist-loads", hoist_loads::run(&mut func));
    pass!(Inlined, "coalesce", coalesce::run(&mut func));
    pass!(Inlined, "overlap-loads", overlap_loads::run(&mut func));
    let local_bytes;
    pass!(
        Inlined,
        "lower-memory",
        local_bytes = lower_memory::run(&mut func, variables, kernel, target, &mut parameters)
    );
    let private_bytes: u64 = func.slots.iter().map(|slot| u64::from(slot.size)).sum();
    if private_bytes > limits::PRIVATE_BYTES || local_bytes > limits::OBJECT_BYTES.into() {
        return Err(Error::Limit(format!(
            "it needs {private_bytes} bytes of private and {local_bytes} of local memory"
        )));
    }
    pass!(Lowered, "widen", widen::run(&mut func));
    pass!(Lowered, "simplify-lowered", simplify(&mut func, variables));
    pass!(Lowered, "narrow", narrow::run(&mut func));
    pass!(Lowered, "simplify-narrowed", simplify(&mut func, variables));
    let dispatches =
        Dispatches { required_local_size: kernel.required_local_size, max_group_count: target.max_group_count };
    let with_bounds = |func: &mut Function, run: fn(&mut Function, Dispatches) -> bool| {
        if run(func, dispatches) {
            simplify(func, variables);
        }
    };
    pass!(Lowered, "fold-bounded", with_bounds(&mut func, fold_bounded::run));
    pass!(Lowered, "split-offsets", with_bounds(&mut func, split_offsets::run));
    pass!(Lowered, "hoist-invariants", hoist_invariants::run(&mut func));
    pass!(Lowered, "hint-unrolling", hint_unrolling::run(&mut func));
    pass!(Lowered, "hide-patterns", hide_patterns::run(&mut func, &mut parameters));
    pass!(Lowered, "isolate-floats", isolate_floats::run(&mut func, target, &mut parameters));
    pass!(Lowered, "make-reducible", make_reducible::run(&mut func));
    let most_arms = if target.keeps_exits_flat { usize::MAX } else { MOST_NESTED_ARMS };
    pass!(Lowered, "split-switches", split_switches::run(&mut func, most_arms));
    if target.loads_when_idle {
        pass!(Lowered, "guard-loads", guard_loads::run(&mut func, &mut parameters));
    }
    pass!(Structured, "structurize", structurize::run(&mut func, target)?);
    pass!(Structured, "dce", dce::run(&mut func));
    let mut shader = Shader {
        spilled: parameters.bytes > target.push_constant_bytes.max(128),
        parameter_bytes: parameters.bytes,
        system_values: parameters.system_values,
        local_bytes: local_bytes as u32,
        private_bytes: private_bytes as u32,
        images,
        sees_work_groups: asks_about_groups
            || local_bytes > 0
            || kernel.arguments.iter().any(|argument| matches!(argument.kind, ArgumentKind::Local { .. })),
        argument_access: effects.arguments,
        globals_access: effects.variables,
        unknown_access: effects.unknown,
        ..Shader::default()
    };
    write::emit(&func, job, &mut shader)?;
    Ok(shader)
}
