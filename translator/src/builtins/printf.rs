//! `printf` appends its arguments to a buffer, which the host formats. [`crate::abi::PRINTF_HEADER_BYTES`] has the layout.

use super::{Argument, Call, Context, Expansion};
use crate::abi::{PRINTF_HEADER_BYTES, PrintfArgument};
use crate::error::invalid;
use crate::ir::{Access, Atomic, AtomicOp, Expr, Op, Scope, Space, Ty};

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    if call.name != "printf" {
        return Ok(None);
    }
    let b = cx.b;
    let (mut described, mut fields, mut size) = (Vec::new(), Vec::new(), 8);
    for arg in &call.args {
        // No conversion asks for more than 64 bits.
        let arg = &match arg.odd_bits {
            Some(_) => Argument::new(arg.integers()?.iter().map(|element| element.low()).collect()),
            None => arg.clone(),
        };
        let ty = arg.lane(0).ty();
        if arg.lanes.len() > 16 || arg.lanes.iter().any(|lane| lane.ty() != ty) {
            invalid!("`printf` takes only scalars, vectors and pointers");
        }
        described.push(PrintfArgument {
            float: ty.is_float(),
            lane_bytes: ty.bytes() as u8,
            lanes: arg.lanes.len() as u8,
        });
        fields.extend(arg.lanes.iter().zip(0..).map(|(&lane, index)| (size + index * ty.bytes(), lane)));
        size += (arg.lanes.len() as u32 * ty.bytes()).next_multiple_of(8);
    }
    fields.push((0, b.u64(u64::from(cx.linker.add_printf_call(described)) + 1)));
    let (buffer, access) = (b.emit(Op::PrintfBuffer, Ty::I64, &[]), Access::new(Space::Global, 8));
    let cursor = |op, operands: &[Expr<'b>]| {
        b.emit(
            Op::Atomic(Atomic { op, space: Space::Global, scope: Scope::Device }),
            Ty::I32,
            &[&[buffer], operands].concat(),
        )
    };
    let capacity = b.load(access.at(4), Ty::I32, buffer.offset(4));
    // A full buffer's cursor stops, so that it cannot wrap round.
    let has_room = cursor(AtomicOp::Load, &[]).ult(capacity);
    let start = b.choose(has_room, || vec![cursor(AtomicOp::Add, &[b.u32(size)])], || vec![capacity])[0];
    let record = buffer.offset(start.to(Ty::I64)).offset(PRINTF_HEADER_BYTES);
    let fits = |bytes: u32| !(start + bytes).ugt(capacity);
    b.when(fits(size), || {
        fields.iter().for_each(|&(at, value)| b.store(access.at(at.into()), record.offset(at), value))
    });
    b.when(!fits(size) & fits(8), || b.store(access, record, b.u64(0)));
    Ok(Some(vec![fits(size).select(b.u32(0), -1)]))
}
