"""Whole random kernels, with the functions that they call."""

import random

from . import marks
from .data import OBJECTS, PRELUDE, SHARED_OBJECTS, Data
from .flow import Exits, Flow

# Each work-item has 4 words from 0 on for `mine`, and 8 from 256 on for its trace and its digests.
OWN_WORDS = "out + 256 + gid * 8"


def function(chance: random.Random, name: str, callees: list[str]) -> str:
    data = Data(chance, OBJECTS, callees)
    flow = Flow(data)
    body = flow.statements(2, Exits(jumps=("return x;", "return *trace + y;")))
    return f"""uint {name}(global const uint *in, uint gid, uint *trace, uint given) {{
uint fuel = 9;
{data.declarations()}x ^= given;
{body}return {" + ".join(data.digests())};
}}
"""


def phase(flow: Flow) -> str:
    """All work-items reach the barriers, between which they only read each other's local memory."""
    chance, rounds = flow.random, flow.name("round")
    work = flow.choose(lambda: flow.tangle(Exits()), lambda: flow.statements(2, Exits()))
    exchange = marks.statement(
        f"cells[lid] = x; barrier(CLK_LOCAL_MEM_FENCE);\n"
        f"y += cells[(lid + {chance.choice(['y', '1', '9'])}) % 16]; barrier(CLK_LOCAL_MEM_FENCE);"
    )
    leave = marks.statement(
        f"if (get_group_id(0) == {rounds} + {chance.randrange(3)}) {chance.choice(['break', 'continue'])};"
    )
    text = chance.choice(
        [
            work,
            work + exchange,
            f"if (get_group_id(0) != 1) {{\n{work}{exchange}}}",
            f"for (uint {rounds} = 0; {rounds} < 1 + get_group_id(0) % 3; {rounds}++) {{\n{work}{leave}{exchange}}}",
        ]
    )
    return marks.statement(text)


def kernel(seed: int, name: str = "test") -> str:
    """Marked text, which needs the prelude before it."""
    chance = random.Random(seed)
    names = [f"{name}_callee{at}" for at in range(chance.choice([0] * 7 + [1, 1, 2]))]
    functions = [marks.statement(function(chance, callee, names[:at])) for at, callee in enumerate(names)]
    data = Data(chance, OBJECTS | SHARED_OBJECTS, names[-1:] * 2)
    flow = Flow(data)
    phases = [phase(flow) for _ in range(chance.choice([0, 0, 0, 1, 1, 1, 1, 2]))]
    # No barrier follows, so work-items may return.
    leaving = Exits(jumps=("{ trace[1] = x + y; return; }", "return;"))
    phases.append(flow.large_shape(leaving) if flow.large_shapes else flow.statements(1, leaving))
    phases += [marks.statement(f"x += {callee}(in, gid, trace, y);") for callee in data.callees[:1]]
    digests = "".join(f"trace[{at}] = {digest};\n" for at, digest in enumerate(data.digests(), 2))
    return f"""{"".join(functions)}kernel void {name}(global uint *out, global const uint *in) {{
local uint cells[16];
uint gid = get_global_id(0), lid = get_local_id(0), fuel = 30;
global uint *trace = {OWN_WORDS};
*trace = ~gid;
{data.declarations()}{"".join(phases)}{digests}}}
"""


def program(*kernels: str) -> str:
    return PRELUDE + marks.unmarked("".join(kernels))
