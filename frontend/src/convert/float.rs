//! Floating-point literals, in the spellings of LLVM 22 and of LLVM 23.

use half::f16;

use super::Result;
use super::cursor::Cursor;

/// Reads a literal of a type `bits` wide and returns its encoding.
pub(super) fn parse(at: &mut Cursor<'_>, bits: u32) -> Result<u64> {
    let before = *at;
    let word = at.word();
    let payload = if word.ends_with("nan") && at.eat("(") {
        let payload = at.word();
        at.expect(")")?;
        payload.strip_prefix("0x").and_then(hexadecimal)
    } else {
        None
    };
    encode(word, payload.unwrap_or(0), bits).ok_or_else(|| before.unexpected("a floating-point number"))
}

fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

fn encode(word: &str, payload: u64, bits: u32) -> Option<u64> {
    if let Some(digits) = word.strip_prefix("0xH").or_else(|| word.strip_prefix("f0x")) {
        return hexadecimal(digits);
    }
    let fraction_bits = match bits {
        16 => 10,
        32 => 23,
        _ => 52,
    };
    let sign_bit = 1 << (bits - 1);
    let infinity = sign_bit - (1 << fraction_bits);
    let narrow = |value: f64| match bits {
        16 => f16::from_f64(value).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    };
    if let Some(digits) = word.strip_prefix("0x") {
        // The bits of the double with the same value. A cast might alter a NaN's.
        let wide = hexadecimal(digits)?;
        let value = f64::from_bits(wide);
        let nan = ((wide >> 63) * sign_bit) | infinity | ((wide & ((1 << 52) - 1)) >> (52 - fraction_bits));
        return Some(if value.is_nan() { nan } else { narrow(value) });
    }
    let sign = if word.starts_with('-') { sign_bit } else { 0 };
    match word.trim_start_matches(['+', '-']) {
        "inf" => Some(sign | infinity),
        "qnan" | "nan" => Some(sign | infinity | 1 << (fraction_bits - 1) | payload),
        "snan" => Some(sign | infinity | payload),
        _ if bits == 32 => Some(word.parse::<f32>().ok()?.to_bits().into()),
        _ => word.parse().ok().map(narrow),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_keeps_its_bits() {
        let cases = [
            ("0x3FF19999A0000000", 32, 0x3F8C_CCCD),
            ("1.100000e+00", 32, 0x3F8C_CCCD),
            ("f0x3F8CCCCD", 32, 0x3F8C_CCCD),
            ("0x36A0000000000000", 32, 1),
            ("0xFFF0000020000000", 32, 0xFF80_0001),
            ("-snan(0x1)", 32, 0xFF80_0001),
            ("+nan(0x3FFFFF)", 32, 0x7FFF_FFFF),
            ("+qnan", 64, 0x7FF8 << 48),
            ("-inf", 16, 0xFC00),
            ("0xH3E00", 16, 0x3E00),
            ("1.500000e+00", 16, 0x3E00),
            ("-0.000000e+00", 64, 1 << 63),
        ];
        for (text, bits, encoding) in cases {
            assert_eq!(parse(&mut Cursor::new(text), bits), Ok(encoding), "{text}");
        }
    }
}
