//! The clocks of `cl_khr_kernel_clock`.

use super::{Call, Context, Expansion};
use crate::error::{Result, invalid, unsupported};
use crate::ir::{Expr, Op, Scope, Ty};

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let scope = match call.name.strip_prefix("clock_read_").map(|rest| rest.trim_start_matches("hilo_")) {
        Some("device") => Scope::Device,
        Some("work_group") => Scope::WorkGroup,
        Some("sub_group") => Scope::SubGroup,
        _ => return Ok(None),
    };
    read(cx, scope, call).map(Some)
}

/// Gives the result of `call`: a `ulong` or its two words. The device's clock serves every scope.
pub fn read<'b>(cx: Context<'b>, scope: Scope, call: &Call<'_, 'b>) -> Result<Vec<Expr<'b>>> {
    let scope = match scope {
        Scope::WorkItem | Scope::SubGroup if cx.target.features.sub_group_clock => Scope::SubGroup,
        _ if cx.target.features.device_clock => Scope::Device,
        _ => unsupported!("a clock of {scope} scope on this device"),
    };
    let ticks = cx.b.emit(Op::Clock(scope), Ty::Tuple, &[]);
    let [low, high] = [0, 1].map(|word| ticks.extract(word, Ty::I32));
    match (call.ty, call.lanes) {
        (Ty::I64, 1) => Ok(vec![low.concat(high)]),
        (Ty::I32, 2) => Ok(vec![low, high]),
        _ => invalid!("a clock gives a `ulong` or a `uint2`"),
    }
}
