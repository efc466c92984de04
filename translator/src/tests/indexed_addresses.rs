//! Indexed addresses at the far ends of buffers that are too large for the interpreter.

use crate::analysis::bounds::Dispatches;
use crate::ir::parse::parse;
use crate::ir::{Function, Op, Value, eval};
use crate::passes::index_addresses;
use crate::{Target, Tuning};

const ARGUMENT: u64 = 0x1234_8765_4320;

/// With `index` as the function's parameter.
fn value_of(func: &Function, value: Value, index: u64) -> u64 {
    let inst = &func[value];
    let args: Vec<u64> = inst.args.iter().map(|&arg| value_of(func, arg, index)).collect();
    match inst.op {
        Op::Const(bits) => bits,
        Op::Param => index & inst.ty.mask(),
        Op::Argument(_) => ARGUMENT,
        Op::Index(stride) if args[1] * u64::from(stride) >= 1 << 32 => panic!("the index {} is out of reach", args[1]),
        op => eval::evaluate(op, inst.ty, func[inst.args[0]].ty, &args).unwrap(),
    }
}

#[test]
fn an_index_reaches_both_ends_of_the_largest_buffer() {
    for (largest, is_start, extension, ty, bytes, is_indexed) in [
        (1_i64 << 31, false, "sext", "i8", 1, false),
        (1 << 32, false, "sext", "i32", 4, true),
        (1 << 32, false, "zext", "i8", 1, true),
        (1 << 32, false, "zext", "i64", 8, true),
        (1 << 32, false, "sext", "i16", 2, true),
        (1 << 32, false, "sext", "i64", 8, true),
        (1 << 33, false, "zext", "i32", 4, false),
        (1 << 33, false, "sext", "i64", 8, false),
        (1 << 32, true, "sext", "i8", 1, true),
        (1 << 33, true, "sext", "i32", 4, false),
    ] {
        let mut func = parse(&format!(
            "b0(%i i32):\n%root = argument.0 i64\n%wide = {extension} i64 %i\n%offset = mul i64 %wide, i64:{bytes}\n\
             %at = ptradd i64 %root, %offset\n%value = load.global.{bytes} {ty} %at\nreturn %value"
        ));
        let tuning = Tuning { indexed_addresses: 1, computed_bases: 1, ..Tuning::default() };
        let mut target = Target { tuning, ..Target::default() };
        target.features.largest_buffer = Some(largest as u64);
        index_addresses::run(&mut func, &target, Dispatches::default(), &[Op::Argument(0)][..is_start.into()]);
        let address = func[func.instructions().last().unwrap()].args[0];
        assert_eq!(func[address].op == Op::Index(bytes as u32), is_indexed, "{largest} {extension} {ty}");
        let last = largest / bytes - 1;
        for index in [0, 1, last, -1, -last].into_iter().filter(|&index| index >= 0 || extension == "sext" && !is_start)
        {
            let expected = ARGUMENT.wrapping_add_signed(index * bytes);
            assert_eq!(value_of(&func, address, index as u64), expected, "{largest} {extension} {ty} {index}");
        }
    }
}
