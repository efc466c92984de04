"""Kernels as other tool chains deliver them: optimised by LLVM, then translated by llvm-spirv."""

import os
import subprocess
from pathlib import Path

import pyopencl as cl
import pytest
from kernels import build
from random_kernels.check import Checker
from random_kernels.kernel import kernel, program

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


def check(queue, source, options, level):
    output = Checker(queue, None).output
    lacking = [f"-U{name}" for name in ("cl_khr_fp16", "cl_khr_fp64") if name not in queue.device.extensions]
    from_spirv = cl.Program(queue.context, optimised(source, [*options.split(), *lacking], level)).build()
    expected = output(build(queue, source, options), "test")
    assert any(expected) and output(from_spirv, "test") == expected


@pytest.mark.parametrize("case", sorted(Path(__file__).parent.glob("cases/*.cl")), ids=lambda path: path.stem)
def test_a_case_gives_the_output_of_its_source(queue, case):
    source = case.read_text()
    check(queue, source, source.splitlines()[0].removeprefix("// options:"), "-O2")


@pytest.mark.parametrize("seed", [*range(15), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(15, 150))])
def test_a_random_kernel_gives_the_output_of_its_source(queue, seed, request):
    if seed == 21 and "SwiftShader" in queue.device.name:
        request.applymarker(pytest.mark.xfail(strict=True, reason="an open fault, which docs/drivers.md describes"))
    check(queue, program(kernel(seed)), "-cl-std=CL2.0", ["-O2", "-O3", "-Os"][seed % 3])
