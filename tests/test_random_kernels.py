"""Random whole kernels against the interpreter. They find the shapes of code that we or a driver get wrong."""

import json
import os
import subprocess

import pytest
from conftest import ROOT
from random_kernels import marks
from random_kernels.check import Checker
from random_kernels.kernel import kernel

KERNELS_PER_TEST = 20


def pytest_generate_tests(metafunc):
    if "seeds" in metafunc.fixturenames:
        option = metafunc.config.getoption
        seeds = range(
            option("first_seed"), option("first_seed") + (option("kernels") or (600 if option("full") else 100))
        )
        batches = [seeds[at : at + KERNELS_PER_TEST] for at in range(0, len(seeds), KERNELS_PER_TEST)]
        metafunc.parametrize("seeds", batches, ids=lambda batch: f"{batch[0]}-{batch[-1]}")


@pytest.fixture(scope="session")
def interpreter():
    """Built as `cargo test` builds it, unless INTERPRETER names it on a machine without cargo."""
    if "INTERPRETER" in os.environ:
        return os.environ["INTERPRETER"]
    command = ["cargo", "build", "--workspace", "--locked", "--example", "interpret", "--message-format", "json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return next(message["executable"] for message in messages if message.get("executable"))


def test_random_kernels_give_the_interpreters_output(queue, interpreter, seeds):
    checker = Checker(queue, interpreter)
    failing = dict(checker.failing(seeds))
    assert not failing, f"{failing}\nThe first, cut down:\n{checker.report(kernel(min(failing)))}"


def test_a_wrong_kernel_is_found_and_cut_down(queue, interpreter):
    # The interpreter's compiler is told of every extension, and no device has this one.
    differs = marks.statement(
        f"\n#ifdef cl_khr_subgroups\nout[1000] = {marks.value('3 * ' + marks.value('in[1]'))};\n#endif"
    )
    loop = marks.statement(f"for (int i = 0; i < 2; i++) {{ {marks.statement('out[1001] = i;')}{differs} }}")
    whole = f"kernel void test(global uint *out, global uint *in) {{ {marks.statement('out[1002] = 5;')}{loop} }}"
    report = Checker(queue, interpreter).report(whole)
    body = " ".join(report.partition("*in) {")[2].split())
    assert body == "#ifdef cl_khr_subgroups out[1000] = 1u; #endif }// out[1000] is 0, not 1"
