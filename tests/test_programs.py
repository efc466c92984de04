"""Programs in C and C++, clinfo, and the hard kernels in cases/."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import build_program

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def histogram(tmp_path_factory):
    return build_program(tmp_path_factory, "c++", "histogram.cpp", "-lOpenCL")


def numbers(result):
    return [int(line) for line in result.stdout.split()]


def test_clinfo_prints_no_error(on_clinker):
    output = on_clinker("clinfo").stdout
    assert re.search(r"Number of platforms +1\n +Platform Name +Clinker\n", output)
    assert re.search(r"Preferred work group size multiple \(kernel\) +\d+\n", output)
    # A failed query shows as `<function:line: what : error N>`, and a wrong size as `size mismatch`.
    assert not re.findall(r".*(?:<.*error|size mismatch|CL_BUILD_PROGRAM_FAILURE).*", output)


def test_a_program_needs_only_dlopen(on_pocl, run_case, library):
    assert "OpenCL" not in subprocess.check_output(["ldd", run_case], text=True)
    source = "kernel void test(global uint *out, global uint *in) { int i = get_global_id(0); out[i] = in[i] / N; }"
    output = numbers(on_pocl(run_case, library, "-D N=(3 + 4)", input=source))
    assert output == [i * 2654435761 % 2**32 // 7 for i in range(64)] + [0] * 960


def test_the_cpp_bindings(on_clinker, histogram):
    assert on_clinker(histogram).stdout == "counts right, times right\n"


def test_a_vector_in_shared_virtual_memory(on_clinker, tmp_path_factory):
    program = build_program(tmp_path_factory, "c++", "svm_vector.cpp", "-lOpenCL")
    assert numbers(on_clinker(program)) == [sum(number**2 for number in range(1001))] * 2


def test_a_program_may_exit_while_a_pipeline_compiles(on_clinker, tmp_path_factory):
    program = build_program(tmp_path_factory, "cc", "early_exit.c", "-lOpenCL")
    uncached = {"CLINKER_CACHE_DIR": "", "MESA_SHADER_CACHE_DISABLE": "true"}
    for microseconds in range(0, 12_000, 200):
        assert on_clinker(program, str(microseconds), env=uncached).stdout == "done\n"


def test_the_manuals_command_buffer_example(on_clinker, tmp_path_factory, tmp_path):
    source, output = re.findall(r"```\w+\n(.*?)```", (HERE.parent / "docs/command-buffers.md").read_text(), re.DOTALL)
    (tmp_path / "example.c").write_text(source)
    # PoCL's environment has current headers, and Debian does not.
    headers = Path(os.environ["CLINKER_DEV_DIR"], "pocl/include")
    program = build_program(tmp_path_factory, "cc", tmp_path / "example.c", f"-I{headers}", "-lOpenCL")
    assert on_clinker(program).stdout == output


def test_clinker_stands_in_for_a_missing_loader(on_clinker, histogram, tmp_path):
    # An empty file hides the system's loader.
    (tmp_path / "libOpenCL.so.1").touch()
    result = on_clinker(histogram, env={"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ['LD_LIBRARY_PATH']}"})
    assert result.stdout == "counts right, times right\n"


def compare_with_pocl(on_pocl, on_clinker, run_case, source, masked):
    command = [run_case, "libOpenCL.so.1", source.splitlines()[0].removeprefix("// options:")]
    output = numbers(on_clinker(*command, input=source, env={"CLINKER_MASK_FEATURES": masked} if masked else {}))
    assert any(output[:960]) and output[960:] == [0] * 64
    # PoCL's compiler overflows its stack on some irreducible loops near barriers, least often with this method.
    # Its optimiser miscompiles a few of them.
    command[-1] += " -cl-opt-disable"
    oracle = on_pocl(*command, input=source, check=False, env={"POCL_WORK_GROUP_METHOD": "cbs"})
    if oracle.returncode == -signal.SIGSEGV:
        pytest.skip("PoCL crashes on this kernel, so Clinker's output was not compared")
    assert output == numbers(oracle), oracle.stderr


@pytest.mark.parametrize("masked", ["", "all"], ids=["all-features", "no-features"])
@pytest.mark.parametrize("case", sorted(HERE.glob("cases/*.cl")), ids=lambda path: path.stem)
def test_a_case_gives_pocls_output(on_pocl, on_clinker, run_case, case, masked):
    compare_with_pocl(on_pocl, on_clinker, run_case, case.read_text(), masked)


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(12, 40))])
def test_a_random_kernel_gives_pocls_output(on_pocl, on_clinker, run_case, random_kernel, seed):
    compare_with_pocl(on_pocl, on_clinker, run_case, random_kernel(seed), "all" if seed % 3 == 0 else "")
