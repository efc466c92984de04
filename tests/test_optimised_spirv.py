"""Kernels as other tool chains deliver them: optimised by LLVM, then translated by llvm-spirv."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from kernels import build

TOOLS = Path(os.environ["CLINKER_DEV_DIR"], "llvm-spirv/bin")


def optimised(source, options, level):
    clang = [TOOLS / "clang-19", "-target", "spir64", "-xcl", "-cl-std=CL2.0", "-w", "-emit-llvm", "-c", "-o-", "-"]
    # The kernels read one type's memory as another's.
    bitcode = subprocess.check_output([*clang, level, "-fno-strict-aliasing", *options], input=source.encode())
    # As DPC++ does, it leaves to the driver what SPIR-V cannot say.
    lenient = ["--spirv-ext=+all,-SPV_INTEL_unstructured_loop_controls", "--spirv-allow-unknown-intrinsics"]
    return subprocess.check_output(
        [TOOLS / "llvm-spirv-19", *lenient, "--spirv-max-version=1.4", "-o", "-"], input=bitcode
    )


def output(queue, program):
    """As cases/README.md describes."""
    words, given = np.zeros(1024, np.uint32), (np.arange(1024) * 2654435761).astype(np.uint32)
    buffers = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=each) for each in (words, given)]
    program.test(queue, (64,), (16,), *buffers)
    cl.enqueue_copy(queue, words, buffers[0])
    return words.tolist()


def check(queue, source, options, level):
    lacking = [f"-U{name}" for name in ("cl_khr_fp16", "cl_khr_fp64") if name not in queue.device.extensions]
    from_spirv = cl.Program(queue.context, optimised(source, [*options.split(), *lacking], level)).build()
    expected = output(queue, build(queue, source, options))
    assert any(expected) and output(queue, from_spirv) == expected


@pytest.mark.parametrize("case", sorted(Path(__file__).parent.glob("cases/*.cl")), ids=lambda path: path.stem)
def test_a_case_gives_the_output_of_its_source(queue, case):
    source = case.read_text()
    check(queue, source, source.splitlines()[0].removeprefix("// options:"), "-O2")


@pytest.mark.parametrize("seed", [*range(15), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(15, 150))])
def test_a_random_kernel_gives_the_output_of_its_source(queue, random_kernel, seed):
    check(queue, random_kernel(seed), "-cl-std=CL2.0", ["-O2", "-O3", "-Os"][seed % 3])
