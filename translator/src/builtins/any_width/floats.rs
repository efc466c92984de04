//! Conversions to and from floats.

use super::{Integer, limb_type};
use crate::builtins::Context;
use crate::builtins::convert::{Conversion, Rounding, bias, round_to_whole, widen_half};
use crate::builtins::relational::magnitude;
use crate::error::{Result, invalid, unsupported};
use crate::ir::{Expr, Ty};

impl<'b> Integer<'b> {
    pub fn to_float(&self, cx: Context<'b>, conversion: &Conversion) -> Result<Expr<'b>> {
        let to = conversion.to;
        if let [only] = self.extended(conversion.from_signed)[..] {
            return conversion.apply(cx, only);
        }
        if self.bits > 128 && conversion.rounding.is_some_and(|mode| mode != Rounding::Nearest) {
            unsupported!("directed rounding of integers of more than 128 bits");
        }
        // The highest 63 bits round as the whole does, if the lowest of them stands for all that are dropped.
        let (size, negative) = self.magnitude(conversion.from_signed);
        let dropped = (size.highest_bit() - 62).max(0, true);
        let kept = size.shift_right(dropped, false).low() | size.lowest_bit().ult(dropped).to(Ty::I64);
        let rounded = Conversion { from_signed: true, ..*conversion }.apply(cx, negative.select(-kept, kept))?;
        if to == Ty::F16 {
            // If any bits were dropped, the rest are out of range already.
            return Ok(rounded);
        }
        let exponent = (dropped.min(bias(to), false) + bias(to)).to(to.as_int());
        Ok(rounded * (exponent << to.fraction_bits()).bitcast(to))
    }

    /// `bits` takes the place of the conversion's type.
    pub fn from_float(cx: Context<'b>, x: Expr<'b>, bits: u32, conversion: &Conversion) -> Result<Self> {
        let signed = conversion.to_signed;
        if !x.ty().is_float() {
            invalid!("an operand is not a float");
        }
        if bits <= 64 {
            let whole = Self::from(Conversion { to: limb_type(bits), ..*conversion }.apply(cx, x)?);
            return Ok(if conversion.saturate {
                whole.saturate(signed, bits, signed)
            } else {
                whole.resize(bits, signed)
            });
        }
        let x = round_to_whole(widen_half(x), conversion.rounding);
        let (ty, size, negative) = (x.ty(), magnitude(x).to(Ty::I64), x.bits().lt(0));
        let one = 1_u64 << ty.fraction_bits();
        let exponent = (size >> ty.fraction_bits()) - bias(ty);
        let scale = exponent - ty.fraction_bits();
        let truncated = (size & (one - 1) | one) >> (-scale).max(0, true).min(63, true);
        let value = Self::from(truncated).resize(bits, false).shift_left(scale.max(0, true)).negate_if(negative);
        if !conversion.saturate {
            return Ok(value);
        }
        let [least, greatest] = Self::limits(cx.b, bits, signed);
        let is_beyond = exponent.ge(bits - u32::from(signed)) | size.eq(ty.infinity()) | negative & u32::from(!signed);
        let bounded = Self::select(is_beyond, &Self::select(negative, &least, &greatest), &value);
        Ok(Self::select(size.ugt(ty.infinity()), &value.lit(0), &bounded))
    }
}
