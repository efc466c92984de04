//! For each known quirk, a case that brings its fault out. Where the quirk only costs time, takes a reset of the device,
//! or has kernels refused, the case shows no more than that the workaround keeps the results.

use anyhow::Context;
use clinker_generator::expression::{Expression, Kind};
use clinker_generator::marks::statement;
use clinker_translator::Quirk::{self, *};
use clinker_translator::Quirks;

use super::barriers::{Exchange, SUB_GROUPS};
use super::expressions::Expressions;
use super::kernels::Interpreted;
use super::transfers::Transfers;
use super::{images, maths};
use crate::check::plan::Entry;
use crate::check::worker::Device;

/// Those that the device gets come first, and NVIDIA's many last, since a slow device may not reach them all.
pub fn entries(device: &Device, workarounds: Quirks) -> Vec<Entry> {
    let mut quirks: Vec<_> = Quirk::all().collect();
    quirks.reverse();
    quirks.sort_by_key(|&quirk| !workarounds.has(quirk));
    quirks.into_iter().filter_map(|quirk| Some(Entry { quirk: Some(quirk), ..entry(quirk, device)? })).collect()
}

/// None if the device lacks what it needs.
fn entry(quirk: Quirk, device: &Device) -> Option<Entry> {
    let name = || format!("quirks/{quirk}");
    // In the notation of `Expression::parse`, with a `;` between them.
    let expressions = |texts: &'static str| {
        let is_offered =
            |text: &&str| Kind::all().all(|kind| device.computes_in(kind) || !text.contains(&kind.to_string()));
        let texts: Vec<_> = texts.split(';').filter(is_offered).collect();
        (!texts.is_empty()).then(|| {
            Entry::new(name(), move |_| {
                let list = texts.iter().map(|&text| Expression::parse(text).context(text));
                Ok(Expressions::new(list.collect::<Result<_, _>>()?, 0))
            })
        })
    };
    let kernel =
        |body: String| Some(Entry::new(name(), move |tools| Interpreted::new(in_kernel(&body), &tools.compiler)));
    let exchange = |which: &'static str| {
        Exchange::named(which, None, device).map(|exchange| Entry::new(name(), move |_| Ok(exchange)))
    };
    match quirk {
        NegationInMinMax => expressions("max(min(neg(a_int), b_int), 2); max(b_int, abs(a_int))"),
        FloatToUlong => expressions("uint(ulong(mul(a_float, 1048576))); ulong(mul(a_float, 1048576))"),
        ChosenNegativeZero => {
            expressions("lt(a_int, b_int, -0, a_float); ge(a_float, 3, -0, -1); neg(ge(a_float, 3, 1, 0))")
        }
        NegatedConversion => expressions("neg(float(a_int)); neg(float(a_uchar)); neg(float(and(a_int, 3))); neg(half(a_char)); neg(double(a_int))"),
        LongSaturation => expressions("gt(a_ulong, b_ulong, sub(a_ulong, b_ulong), 0); add_sat(add_sat(b_ulong, 8), a_ulong)"),
        LongLowestBit => expressions("mul(and(a_ulong, 1), b_ulong); mul(and(a_long, 1), popcount(a_long));
             shl(4294967297, mul(and(a_ulong, 4294967297), sub(1, b_ulong))); rotate(a_ulong, mul(a_ulong, bitselect(1, b_ulong, 16777217)))"),
        LongTruthValue => expressions(
            "and(ulong(lt(a_int, b_int)), a_ulong); bitselect(a_ulong, ne(b_ulong, 0), ge(b_ulong, 256));
             and(gt(b_ulong, 256), or(a_ulong, le(a_ulong, 9223372036854775808)))",
        ),
        LongTimesSignBit => expressions("shl(long(a_int), 31); shl(a_ulong, 31)"),
        OverflowTestByQuotient => {
            expressions("lt(div(4294967295, a_uint), b_uint); ge(div(4294967295, a_uint), a_uint, 3, a_uint)")
        }
        OverflowTestByProduct => expressions(
            "uint(gt(mul(ulong(a_uint), ulong(b_uint)), 4294967295)); eq(mul_hi(a_uint, b_uint), 0, 3, 5);
             gt(mul(uint(a_ushort), uint(b_ushort)), 65535, 3, 5)",
        ),
        LongMultipleComparison => {
            expressions("lt(mul(a_long, 6), 7); le(add(a_long, a_long), 17); ge(shl(a_long, 7), 1);
             le(or(8, mul(65536, neg(a_long))), 8); lt(shl(a_long, 1), le(-9223372036854775808, a_long), a_long, 5)")
        }
        // The second goes wrong only behind the first.
        NarrowCarry => expressions(
            "lt(long(c_float), b_long, add_sat(b_long, -9223372036854775807), 33);
             ge(abs(not(a_ushort)), c_ushort, c_ushort, add_sat(not(a_ushort), b_ushort))",
        ),
        NarrowSignExtension => expressions("int(neg(a_char)); int(sub(31, add(a_short, 31)))"),
        SignedRotation => expressions("or(shl(a_int, 5), shr(a_int, 27)); add(shl(a_long, 16), shr(a_long, 48))"),
        SubtractedRotation => {
            expressions("sub(shl(a_uint, 5), shr(a_uint, 27)); sub(shl(a_ulong, 1), shr(a_ulong, 63))")
        }
        SwappedBytes => {
            expressions("le(rotate(a_ushort, 8), 17, 32768, rotate(a_ushort, 8)); uint(rotate(a_ushort, 8))")
        }
        ShortStore => {
            expressions("rotate(a_ushort, 8); rotate(ushort(a_ulong), 8); or(shl(a_ushort, 8), shr(a_ushort, 8))")
        }
        NarrowPopcount => expressions("float(popcount(a_uchar)); xor(popcount(a_uchar), 31); rem(a_char, popcount(b_char))"),
        NanMagnitude => {
            expressions("ge(fabs(a_float), 0); gt(fabs(a_float), -1, 1, 0); ge(fabs(a_float), -0, fabs(a_float), -0)")
        }
        NanSaturation => expressions("fmax(fmin(a_float, 1), 0); fmin(fmax(lt(a_float, 1, a_float, 1), 0), 1)"),
        HalfRoundTrip => expressions("float(half(a_float)); div(a_half, half(bitselect(4294967296, 2147483648, a_ulong)))"),
        LongQuotient => expressions(
            "sub(a_ulong, sub(b_ulong, div(a_ulong, 24))); sub(256, neg(div(a_ulong, 15))); rem(div(a_long, 24), 33)",
        ),
        FastMathModes => expressions(
            "div(a_float, a_float); floor(a_float); neg(mul(a_float, mul(a_float, 255))); double(float(a_double))",
        ),
        SlowRoundingMode => expressions("float(a_uint); add(a_float, b_float); mul(a_float, b_float)"),
        SlowLogicOrder => expressions("or(and(a_uint, b_uint), and(c_uint, xor(a_uint, b_uint)))"),
        AddedZero => expressions("add(a_float, 0); sub(0, a_float); mad(a_float, b_float, 0); add(a_float, ge(nan, b_float))"),
        MagnitudeOfZero => expressions("fabs(sqrt(a_float)); fabs(eq(a_float, a_float, 0, -0))"),
        MinMaxZeroSign => expressions("fmin(a_float, 2); fmin(a_float, -0); fmax(a_float, -0)"),
        SignBitLogic => expressions(
            "sqrt(copysign(sqrt(a_float), -1)); sqrt(copysign(sqrt(a_float), 1)); mul(copysign(sqrt(a_float), 1), b_float)",
        ),
        ZeroOrInfiniteOperand => expressions("mul(a_float, 0); div(a_float, 0); copysign(1, sub(a_float, inf))"),
        LongThroughDouble => expressions("float(double(add(long(a_uchar), 4611686293305294849)))"),
        ChosenLogic => expressions(
            "bitselect(bitselect(uint(c_int), 0, neg(b_uint)),
                 lt(sub_sat(bitselect(uint(c_int), 0, neg(b_uint)), c_uint), bitselect(65537, a_uint, a_uint),
                    bitselect(c_uint, a_uint, 17), a_uint),
                 bitselect(b_uint, 1, a_uint))",
        ),
        DoubleRounding => expressions(
            "rint(a_double); trunc(a_double); rint(mul(a_double, 0.3))",
        ),
        UnsignedToFloat => expressions("float(a_uint); float(or(a_uint, 3221225472))"),
        DoubleMagnitude => expressions("mul(fabs(a_double), double(a_float))"),

        DeepDivergence => kernel(format!(
            "local uint cells[16];\nfor (uint round = 0; round < 1 + get_group_id(0) % 3; round++) {{\n\
             key = (in[gid + 410 + (y & 1)] >> 8) % 20;\n{}cells[lid] = x; barrier(CLK_LOCAL_MEM_FENCE);\n\
             y += cells[(lid + 1) % 16]; barrier(CLK_LOCAL_MEM_FENCE);\n}}",
            nest(16)
        )),
        NestingLimit => kernel(format!(
            "#pragma unroll\nfor (uint i = 0; i < 100; i++) {{ if (key == i) {{ out[64 + gid] = x; break; }} {STEP} }}"
        )),
        NestedExits => {
            kernel(row(100, |at| format!("if (key == {at}) {{ out[64 + gid] = x + {at}; return; }} {STEP}")))
        }
        ScatteredLoads => kernel(
            "uint16 sum = 0;\nfor (uint i = 0; i < 16; i++) sum += ((global const uint16 *)in)[(gid * i) % 64];\n\
             x += sum.s0 ^ sum.s5 ^ sum.sa ^ sum.sf;"
                .into(),
        ),
        InactiveLoads => {
            kernel("global const uint *none = (global const uint *)(ulong)in[0];\nif (key > in[1]) x += *none;".into())
        }
        ValuesAfterLoops => kernel("do x = in[x >> 22] + y++; while (x % 5 && y < 200);".into()),
        UnfoldedConstants => {
            kernel("uint fuel = 30;\ndo fuel = max(fuel, 1u) - 1; while (x++ % 3);\ny += fuel;".into())
        }
        LongArrays | SmallStack => {
            kernel("uint cells[256];\nfor (uint i = 0; i < 256; i++) cells[(i + x) % 256] = i;\nx += cells[key];".into())
        }
        SlowPathSearch => kernel(format!(
            "for (uint i = 0; i < key % 4; i++) {{\n{}}}",
            row(10, |at| format!("if (x >> {at} & 1) out[64 + gid] = x; {STEP}"))
        )),

        SubGroupBarrier => exchange(SUB_GROUPS),
        LargeBarrierGroups => exchange("reduction"),
        LogarithmOfZero => Some(Entry::new(name(), |_| Ok(maths::native_logarithm_of_zero()))),
        CoarseFiltering => {
            images::BLENDED_BYTES.fits(device).then(|| Entry::new(name(), |_| Ok(images::BLENDED_BYTES)))
        }
        RestingClock | SilentReset => Some(Entry::new(name(), |_| Ok(Transfers::random(1)))),
    }
}

/// Too much work to be done without a branch.
const STEP: &str = "x = (x ^ x >> 3) * 5 + y;";

fn in_kernel(body: &str) -> String {
    format!(
        "kernel void test(global uint *out, global const uint *in) {{\n\
         uint gid = get_global_id(0), lid = get_local_id(0), x = in[gid], y = gid, key = (x >> 8) % 110;\n\
         {body}\nout[gid] = x * 7 + y;\n}}"
    )
}

fn row(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(|at| statement(line(at))).collect()
}

fn nest(depth: u32) -> String {
    (0..depth).rev().fold(statement("x += gid % (x | 1);"), |inner, at| {
        let store = if at % 3 == 1 { "out[64 + gid] = x;" } else { "" };
        statement(format!("if (key > {at}) {{ x = (x ^ x >> 3) * 5 + y + {at}; {store}\n{inner}y += 3; }}"))
    })
}
