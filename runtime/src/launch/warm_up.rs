//! Compiles a new kernel's likely pipelines before its first launch asks for one.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use clinker_translator::abi::{self, Aliasing, ArgumentKind};

use super::{NdRange, local_memory, local_size};
use crate::compile::cache::Key;
use crate::compile::pool::{self, WARM_UPS};
use crate::device::Connection;
use crate::error::Result;
use crate::object::{Context, Executable};
use crate::vk::Specialisation;

/// What tells a kernel's pipelines apart.
type Variant = (abi::Variant, Specialisation);

/// Per kernel. One that is launched in more ways than this has no likely ones.
const REMEMBERED: usize = 4;

fn history(executable: &Executable, kernel: usize) -> Key {
    Key::new("launches", (executable.linked.key, kernel))
}

/// Notes, for later runs, a pipeline that a launch has had to ask for.
pub(super) fn remember(executable: &Executable, kernel: usize, variant: Variant) {
    let key = history(executable, kernel);
    let mut variants: Vec<Variant> = key.load().unwrap_or_default();
    if !variants.contains(&variant) {
        variants.insert(0, variant);
        variants.truncate(REMEMBERED);
        key.store(&variants);
    }
}

/// Returns at once. A failure is left for the launch to meet and report.
pub(super) fn start(context: &Context, executable: &Arc<Executable>, kernel: usize) {
    if executable.warmed[kernel].swap(true, Relaxed) {
        return;
    }
    let remembered: Option<Vec<Variant>> = history(executable, kernel).load();
    if remembered.is_none() && executable.linked.info.kernels[kernel].required_local_size.is_none() {
        return;
    }
    let Ok(connection) = context.connection(executable.device) else { return };
    // A program that is released meanwhile needs nothing.
    let executable = Arc::downgrade(executable);
    pool::close_driver_first_at_exit();
    WARM_UPS.post(move || {
        let required = || if_alive(&executable, |executable| required_variant(executable, kernel))?;
        for variant in remembered.unwrap_or_else(|| required().into_iter().collect()) {
            if_alive(&executable, |executable| compile(connection, executable, kernel, variant));
        }
    });
}

fn if_alive<T>(executable: &Weak<Executable>, work: impl FnOnce(&Executable) -> T) -> Option<T> {
    let executable = executable.upgrade()?;
    let outcome = work(&executable);
    // This may be the last reference, and what it frees is the driver's too.
    pool::in_driver(move || drop(executable));
    Some(outcome)
}

/// The variant of a kernel that names its local size, unless it depends on the arguments too.
fn required_variant(executable: &Executable, kernel: usize) -> Option<Variant> {
    let info = &executable.linked.info.kernels[kernel];
    if info.arguments.iter().any(|argument| matches!(argument.kind, ArgumentKind::Local { .. })) {
        return None;
    }
    let one_group =
        NdRange { dimensions: 3, offset: [0; 3], global: info.required_local_size?.map(u64::from), local: None };
    let (grid, launch) = local_size::choose(&one_group, executable, kernel).ok()?;
    let (needed, limit) =
        (executable.code(kernel, launch).ok()?.shader.local_bytes, executable.device.caps().local_memory_bytes);
    let local_arena_bytes = local_memory::arena_size(needed.into(), limit);
    (needed <= limit).then_some((
        abi::Variant { launch, aliasing: Aliasing::Absent },
        Specialisation { local_size: grid.local, local_arena_bytes, filters_in_shader: false },
    ))
}

fn compile(
    connection: &Connection,
    executable: &Executable,
    kernel: usize,
    (shader, specialisation): Variant,
) -> Result<()> {
    let code = executable.variant(kernel, shader)?;
    if executable.device.images().is_some_and(|device| code.needs_formats(device)) {
        return Ok(());
    }
    pool::in_driver(|| {
        if let Ok(streams) = connection.streams() {
            let _ = code.pipeline(streams.gpu, specialisation);
        }
    });
    Ok(())
}
