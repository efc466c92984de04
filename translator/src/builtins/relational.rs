//! The relational functions.

use super::{Call, Context, Expansion};
use crate::ir::Expr;

pub fn expand<'b>(_: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    if let "any" | "all" = call.name {
        let join = |x: Expr<'b>, y| if call.name == "any" { x | y } else { x & y };
        return Ok(call.arg(0)?.lanes.iter().copied().reduce(join).map(|bits| vec![bits.lt(0).to(call.ty)]));
    }
    let is_vector = call.lanes > 1;
    call.lanewise(|args| {
        Ok(match (call.name, args) {
            ("select", &[no, yes, choice]) => Some(if is_vector { choice.lt(0) } else { choice.ne(0) }.select(yes, no)),
            ("bitselect", &[no, yes, mask]) => {
                Some((no.bits() ^ (no.bits() ^ yes.bits()) & mask.bits()).bitcast(no.ty()))
            }
            // True is 1 in a scalar and -1 in a vector.
            _ => test(call.name, args).map(|truth| truth.resize(call.ty, is_vector)),
        })
    })
}

/// The bits of `|x|`. Tests on them hold even where a driver assumes that floats are finite.
pub fn magnitude(x: Expr) -> Expr {
    x.bits() & (x.ty().mask() >> 1)
}

fn test<'b>(name: &str, args: &[Expr<'b>]) -> Option<Expr<'b>> {
    let ty = args.first()?.ty();
    let is_nan = |x: Expr<'b>| magnitude(x).ugt(ty.infinity());
    Some(match (name, args) {
        ("isequal", &[x, y]) => x.eq(y),
        ("isnotequal", &[x, y]) => x.ne(y),
        ("isgreater", &[x, y]) => x.gt(y),
        ("isgreaterequal", &[x, y]) => x.ge(y),
        ("isless", &[x, y]) => x.lt(y),
        ("islessequal", &[x, y]) => x.le(y),
        ("islessgreater", &[x, y]) => x.lt(y) | x.gt(y),
        ("isordered", &[x, y]) => !(is_nan(x) | is_nan(y)),
        ("isunordered", &[x, y]) => is_nan(x) | is_nan(y),
        ("isnan", &[x]) => is_nan(x),
        ("isinf", &[x]) => magnitude(x).eq(ty.infinity()),
        ("isfinite", &[x]) => magnitude(x).ult(ty.infinity()),
        ("isnormal", &[x]) => magnitude(x).ult(ty.infinity()) & (x.bits() & ty.infinity()).ne(0),
        ("signbit", &[x]) => x.bits().lt(0),
        _ => return None,
    })
}
