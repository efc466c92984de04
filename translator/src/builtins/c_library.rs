//! The functions of C's library that clang calls for a `__builtin_*` that has no intrinsic.

use super::intrinsics::as_int;
use super::{Call, Context, Expansion};
use crate::error::Result;
use crate::ir::{Access, Expr, Ty};

/// Those that OpenCL has under the name that C gives them for `double`.
const MATHS: &str = "acosh asinh atanh cbrt erf erfc expm1 fdim fmod hypot ilogb lgamma log1p logb nextafter \
    remainder remquo tgamma";

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let name = match call.operand_type() {
        Ty::F32 => call.name.strip_suffix('f').unwrap_or_default(),
        _ => call.name,
    };
    match (name, &call.args[..]) {
        ("memcmp" | "bcmp", [_, _, _]) => compare_bytes(cx, call).map(|order| Some(vec![order])),
        ("scalbn" | "scalbln", [x, power]) => {
            Ok(Some(vec![cx.call("ldexp", &[x.lane(0), as_int(&power.integers()?[0])])?]))
        }
        _ if name != call.name && MATHS.split(' ').any(|known| known == name) => {
            cx.try_expand(&Call { name, args: call.args.clone(), ..*call })
        }
        _ => Ok(None),
    }
}

fn compare_bytes<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Result<Expr<'b>> {
    let (b, sides, length) = (cx.b, [call.arg(0)?, call.arg(1)?], call.scalar(2)?.to(Ty::I64));
    let first_difference = || {
        let [_, difference] = b.repeat([b.u64(0), b.u32(0)], |[index, _]| {
            let [x, y] = sides.map(|side| b.load(Access::new(side.space, 1), Ty::I8, side.lane(0).offset(index)));
            (x.eq(y) & (index + 1).ult(length), [index + 1, x.to(Ty::I32) - y.to(Ty::I32)])
        });
        vec![difference]
    };
    Ok(b.choose(length.eq(0), || vec![b.u32(0)], first_difference)[0])
}
