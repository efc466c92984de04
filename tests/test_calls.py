"""Calls that share one copy of their callee."""

import sys

import numpy as np
import pytest
from conftest import ROOT
from kernels import build, run

FAN = 10


@pytest.mark.parametrize("attribute", ["", "__attribute__((noinline))"])
def test_a_deep_call_tree_runs(queue, attribute):
    depth, head = 8, f"{attribute} uint f@(uint x, global uint *calls, uint *own)"
    source = head.replace("@", "0") + "{ atomic_inc(calls); return 3 * x + ++own[x & 1]; }"
    for level in range(1, depth + 1):
        arms = (f"case {at}: return f{level - 1}(x / {FAN} + {at}, calls, own) ^ {at + level};" for at in range(FAN))
        source += head.replace("@", str(level)) + f"{{ switch (x % {FAN}) {{ {''.join(arms)} }} return 0; }}"
    source += f"""kernel void k(global uint *a, global uint *calls) {{
        uint own[2] = {{10, 20}};
        a += get_global_id(0);
        *a = f{depth}(*a, calls, own);
        *a += own[0] + own[1];
    }}"""

    def expected(level, x):
        return expected(level - 1, x // FAN + x % FAN) ^ (x % FAN + level) if level else 3 * x + 11 + 10 * (x & 1)

    numbers, calls = np.arange(64, dtype=np.uint32) * 15485863, np.zeros(1, np.uint32)
    wanted = [expected(depth, int(x)) + 31 for x in numbers]
    run(queue, build(queue, source), numbers, calls, items=64)
    assert (numbers.tolist(), calls[0]) == (wanted, 64)


def test_random_kernels_agree_when_every_call_is_shared(on_clinker, pytestconfig):
    """The budgets are read once, so this takes a process of its own."""
    command = [sys.executable, "-m", "pytest", ROOT / "tests/test_random_kernels.py", "-k", "interpreters_output"]
    command += [f"--clinker={pytestconfig.getoption('clinker')}", "--first-seed=1000", "--kernels=40"]
    assert "2 passed" in on_clinker(*command, env={"CLINKER_TUNING": "inlined-size=0,copied-size=0"}).stdout
