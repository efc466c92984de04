//! Whole random kernels, with the functions that they call. They run as `tests/cases/README.md` describes.

mod data;
mod flow;
mod objects;

use crate::Chance;
use crate::marks::statement;
use data::Data;
use flow::{Exits, Flow};

pub const OPTIONS: &str = "-cl-std=CL3.0";

/// The text of a program with one kernel, `test`. It has [marks](crate::marks).
pub fn marked(seed: u64) -> String {
    let chance = &Chance::new(seed);
    let names: Vec<_> = (0..chance.pick(&[0, 0, 0, 0, 0, 0, 0, 1, 1, 2])).map(|at| format!("callee{at}")).collect();
    let functions: String = (0..names.len()).map(|at| statement(function(chance, &names[at], &names[..at]))).collect();
    let callees: Vec<_> = names.last().into_iter().flat_map(|name| [name.clone(), name.clone()]).collect();
    let data = Data::new(chance, true, &callees);
    let flow = Flow::new(&data);
    let mut body: String = (0..chance.pick(&[0, 0, 0, 1, 1, 1, 1, 2])).map(|_| phase(chance, &flow)).collect();
    // No barrier follows, so work-items may return.
    let leaving = Exits::default().within(&["{ trace[1] = x + y; return; }", "return;"]);
    body += &if flow.may_have_large_shape() { flow.large_shape(&leaving) } else { flow.statements(1, &leaving) };
    body.extend(data.take_callee().map(|callee| statement(format!("x += {callee}(in, gid, trace, y);"))));
    body.extend((2..).zip(data.digests()).map(|(at, digest)| statement(format!("trace[{at}] = {digest};"))));
    let prelude: String = include_str!("prelude.cl").lines().map(statement).collect();
    // Each work-item has 4 words from 0 on for `mine`, and 8 from 256 on for its trace and its digests.
    format!(
        "{prelude}{functions}kernel void test(global uint *out, global const uint *in) {{\n\
         {}uint gid = get_global_id(0), lid = get_local_id(0), fuel = 30;\n\
         global uint *trace = out + 256 + gid * 8;\n{}{}{body}}}\n",
        statement("local uint cells[16];"),
        statement("*trace = ~gid;"),
        data.declarations(),
    )
}

/// The program as a file of `tests/cases/`.
pub fn source(seed: u64) -> String {
    format!("// options: {OPTIONS}\n{}", crate::marks::unmarked(&marked(seed)))
}

fn function(chance: &Chance, name: &str, callees: &[String]) -> String {
    let data = Data::new(chance, false, callees);
    let body = Flow::new(&data).statements(2, &Exits::default().within(&["return x;", "return *trace + y;"]));
    format!(
        "uint {name}(global const uint *in, uint gid, uint *trace, uint given) {{\n\
         uint fuel = 9;\n{}x ^= given;\n{body}return {};\n}}",
        data.declarations(),
        data.digests().join(" + ")
    )
}

/// All work-items reach the barriers, between which they only read each other's local memory.
fn phase(chance: &Chance, flow: &Flow) -> String {
    let (round, exits) = (flow.name("round"), &Exits::default());
    let work = chance.choose(&[&|| flow.tangle(exits), &|| flow.statements(2, exits)]);
    let exchange = statement(format!(
        "cells[lid] = x; barrier(CLK_LOCAL_MEM_FENCE);\ny += cells[(lid + {}) % 16]; barrier(CLK_LOCAL_MEM_FENCE);",
        chance.pick(&["y", "1", "9"])
    ));
    let jump = chance.pick(&["break", "continue"]);
    let leave = statement(format!("if (get_group_id(0) == {round} + {}) {jump};", chance.below(3)));
    statement(chance.pick(&[
        work.clone(),
        format!("{work}{exchange}"),
        format!("if (get_group_id(0) != 1) {{\n{work}{exchange}}}"),
        format!("for (uint {round} = 0; {round} < 1 + get_group_id(0) % 3; {round}++) {{\n{work}{leave}{exchange}}}"),
    ]))
}
