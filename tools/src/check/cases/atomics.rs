//! Atomic functions under contention, with results that no order changes.

use clinker_generator::expression::{Kind, Number};

use super::{Exact, cell, usual_input, words_of};
use crate::check::plan::Entry;
use crate::check::worker::{Device, Launch};

const ITEMS: usize = 16_384;
const GROUP: usize = 64;
const START: i128 = 0x7654_3210;

/// A statement on the cell `p` with the value `v`, and what it makes of the cell.
type Update = (&'static str, fn(i128, i128) -> i128);

const UPDATES: [Update; 11] = [
    ("F(add)(p, v)", |cell, v| cell + v),
    ("F(sub)(p, v)", |cell, v| cell - v),
    ("F(inc)(p)", |cell, _| cell + 1),
    ("F(dec)(p)", |cell, _| cell - 1),
    ("F(min)(p, v)", i128::min),
    ("F(max)(p, v)", i128::max),
    ("if (lid < 3) F(and)(p, v)", |cell, v| cell & v),
    ("if (lid < 3) F(or)(p, v)", |cell, v| cell | v),
    ("F(xor)(p, v)", |cell, v| cell ^ v),
    // Each takes all that there is, and gives it back with its own.
    ("F(add)(p, F(xchg)(p, (T)0) + v)", |cell, v| cell + v),
    ("for (T old = 0, seen; (seen = F(cmpxchg)(p, old, old + v)) != old;) old = seen", |cell, v| cell + v),
];

pub fn entries(device: &Device) -> Vec<Entry> {
    let has_longs = device.has("cl_khr_int64_base_atomics") && device.has("cl_khr_int64_extended_atomics");
    let mut entries = vec![Entry::new("atomics/across-groups".into(), |_| Ok(across_groups()))];
    for kind in
        [Kind::Int, Kind::Uint, Kind::Long, Kind::Ulong].into_iter().filter(|kind| kind.bits() == 32 || has_longs)
    {
        let entry = |space| Entry::new(format!("atomics/{space}/{kind}"), move |_| Ok(within_groups(space, kind)));
        entries.extend(["global", "local"].map(entry));
    }
    entries
}

fn within_groups(space: &str, kind: Kind) -> Exact {
    let (count, input) = (UPDATES.len(), usual_input(2 * ITEMS));
    let prelude = match kind.bits() {
        32 => "#define F(name) atomic_##name",
        _ => {
            "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n\
             #pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable\n#define F(name) atom_##name"
        }
    };
    let cells =
        if space == "local" { format!("local ulong cells[{count}]") } else { "global ulong *cells = out".into() };
    let line = |(at, (text, _)): (usize, &Update)| format!("    p = ({space} T *)(cells + {at}); {text};\n");
    let source = format!(
        "{prelude}
typedef {kind} T;
kernel void test(global ulong *out, global const ulong *in) {{
    uint lid = get_local_id(0);
    out += get_group_id(0) * {count};
    {cells};
    volatile {space} T *p;
    T v = in[get_global_id(0)];
    if (lid < {count}) cells[lid] = {START};
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
{}    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (lid < {count}) out[lid] = cells[lid];
}}",
        UPDATES.iter().enumerate().map(line).collect::<String>()
    );
    let result = |group: usize, (text, update): Update| {
        let items = group * GROUP..group * GROUP + if text.starts_with("if") { 3 } else { GROUP };
        let values = items.map(|item| kind.decode(cell(&input, item)).whole());
        kind.encode(Number::Integer(values.fold(START, update)))
    };
    let expected = words_of((0..ITEMS / GROUP).flat_map(|group| UPDATES.map(|update| result(group, update))));
    let output_words = expected.len();
    Exact(Launch { source, items: ITEMS, group: Some(GROUP), input, output_words, ..Launch::default() }, expected)
}

/// Every ticket is given out once, and a float is summed as programs do it, by exchanging its bits.
fn across_groups() -> Exact {
    let source = format!(
        "kernel void test(volatile global uint *out, global const uint *in) {{
    uint gid = get_global_id(0);
    atomic_add(out, in[gid]);
    atomic_inc(out + 3 + atomic_inc(out + 1) % {ITEMS});
    if (gid % 16 == 0) {{
        uint old, seen = out[2];
        do {{
            old = seen;
            seen = atomic_cmpxchg(out + 2, old, as_uint(as_float(old) + 0.5f));
        }} while (seen != old);
    }}
}}"
    );
    let input = usual_input(ITEMS);
    let sum = input.iter().copied().fold(0, u32::wrapping_add);
    let expected = [&[sum, ITEMS as u32, (ITEMS as f32 / 32.).to_bits()][..], &[1; ITEMS]].concat();
    let output_words = expected.len();
    Exact(Launch { source, items: ITEMS, group: Some(GROUP), input, output_words, ..Launch::default() }, expected)
}
