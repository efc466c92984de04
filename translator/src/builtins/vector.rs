//! Vector loads and stores, their `half` forms, and shuffles.

use super::convert::{Rounding, float_from_half_bits, half_bits};
use super::{Call, Context, Expansion};
use crate::error::{Result, invalid};
use crate::ir::{Access, Expr, Op, Ty};

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let (b, name) = (cx.b, call.name);
    let is_half = name.contains("_half");
    if name.starts_with("vload") && call.ty.is_scalar() {
        let ty = if is_half { Ty::I16 } else { call.ty };
        let lanes = places(call, 0, ty, call.lanes)?.into_iter().map(|(access, pointer)| b.load(access, ty, pointer));
        let widen = |lane| if is_half { float_from_half_bits(cx, lane).cast(Op::FConvert, call.ty) } else { lane };
        return Ok(Some(lanes.map(widen).collect()));
    }
    if name.starts_with("vstore") {
        let (data, rounding) = (&call.arg(0)?.lanes, Rounding::of_name(name).unwrap_or(Rounding::Nearest));
        if is_half && data.iter().any(|lane| !matches!(lane.ty(), Ty::F32 | Ty::F64)) {
            invalid!("`{name}` takes float or double");
        }
        let data: Vec<_> =
            data.iter().map(|&lane| if is_half { half_bits(cx, lane, rounding) } else { lane }).collect();
        for ((access, pointer), &lane) in places(call, 1, data[0].ty(), data.len())?.into_iter().zip(&data) {
            b.store(access, pointer, lane);
        }
        return Ok(Some(Vec::new()));
    }
    let (choices, mask) = match name {
        "shuffle" => (call.arg(0)?.lanes.clone(), call.arg(1)?),
        "shuffle2" => ([&call.arg(0)?.lanes[..], &call.arg(1)?.lanes].concat(), call.arg(2)?),
        _ => return Ok(None),
    };
    Ok(Some(mask.lanes.iter().map(|index| (index.to(Ty::I32) & (choices.len() as u32 - 1)).pick(&choices)).collect()))
}

/// Where each lane lies, given the offset at argument `first` and the pointer after it. Only the `vloada` and `vstorea`
/// forms promise more than a lane's alignment, and only they pad three lanes to four.
fn places<'b>(call: &Call<'_, 'b>, first: usize, ty: Ty, lanes: usize) -> Result<Vec<(Access, Expr<'b>)>> {
    let aligned = call.name.starts_with("vloada") || call.name.starts_with("vstorea");
    let stride = ty.bytes() * if aligned { lanes.next_power_of_two() } else { lanes } as u32;
    let pointer = call.arg(first + 1)?;
    let start = pointer.lane(0).offset(call.scalar(first)?.to(Ty::I64) * stride);
    let access = Access::new(pointer.space, if aligned { stride } else { ty.bytes() });
    Ok((0..lanes as u32).map(|lane| lane * ty.bytes()).map(|at| (access.at(at.into()), start.offset(at))).collect())
}
