//! Runs the constructors of a program's variables.

use std::sync::Arc;

use super::Command;
use crate::error::{Result, ensure};
use crate::launch::Snapshot;
use crate::object::{Executable, Executor};
use crate::sync::Wait;

/// Records the initialiser, unless that has been done. It writes the variables, so their users in any stream follow it.
pub fn run_once(executor: &Executor, executable: &Arc<Executable>) -> Result<()> {
    let Some(kernel) = executable.linked.info.initialiser else { return Ok(()) };
    let record = || {
        let (launch, stream) = (Snapshot::of_task(executor, executable, kernel)?, executor.stream);
        ensure!(!launch.plan.code.enqueues, CL_INVALID_OPERATION, "a program-scope constructor uses a device's queue");
        let command = Command::Dispatch(launch);
        let (mut recorder, space) = command.begin(stream, Wait::Allowed)?.expect("a command that may wait begins");
        command.encode(&mut recorder, space);
        command.keep_alive(&mut recorder);
        // What it prints must appear even if no command of this stream is waited for.
        stream.watch(recorder.end());
        Ok(())
    };
    executable.constructed.get_or_make(record).copied()
}
