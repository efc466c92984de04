//! The address space functions.

use super::{Call, Context, Expansion};
use crate::ir::{Expr, LOCAL_TAG, PRIVATE_TAG, Space};

pub const LOCAL_FENCE: u64 = 1;
pub const GLOBAL_FENCE: u64 = 2;

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    Ok(Some(vec![match call.name.trim_start_matches("__") {
        "to_global" => cast_or_null(call.scalar(0)?, Space::Global),
        "to_local" => cast_or_null(call.scalar(0)?, Space::Local),
        "to_private" => cast_or_null(call.scalar(0)?, Space::Private),
        "get_fence" => points_into(call.scalar(0)?, Space::Local).select(cx.b.u32(LOCAL_FENCE as u32), GLOBAL_FENCE),
        _ => return Ok(None),
    }]))
}

pub fn points_into(pointer: Expr, space: Space) -> Expr {
    match space {
        Space::Local => pointer.high().eq(LOCAL_TAG),
        Space::Private => pointer.high().eq(PRIVATE_TAG),
        _ => !(points_into(pointer, Space::Local) | points_into(pointer, Space::Private)),
    }
}

pub fn cast_or_null(pointer: Expr, space: Space) -> Expr {
    points_into(pointer, space).select(pointer, 0)
}
