"""The clinker command."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import HAS_DOUBLES

SOURCE = """#include "factor.h"
kernel void scale(global float *values, local int *scratch, float by) { values[get_global_id(0)] *= by * FACTOR; }
kernel void other(void) {}
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "factor.h").write_text("#define FACTOR (BASE + 1)\n")
    (tmp_path / "scale.cl").write_text(SOURCE)
    return tmp_path / "scale.cl"


def test_run_passes_arguments_and_status_through(clinker):
    result = clinker("run", "--", "sh", "-c", 'printf "%s" "$1"; exit 7', "sh", "--a 'b' $c", check=False)
    assert (result.returncode, result.stdout) == (7, "--a 'b' $c")
    result = clinker("run", "--", "./no-such-program", check=False)
    assert result.returncode == 127 and "no-such-program" in result.stderr


def test_run_offers_clinker_once_to_old_and_new_loaders(clinker):
    assert clinker("run", "clinfo", "--list").stdout.count("Platform #") == 1
    # PyOpenCL brings a newer loader than the system's.
    script = "import pyopencl; print(*[platform.name for platform in pyopencl.get_platforms()])"
    assert clinker("run", sys.executable, "-c", script).stdout == "Clinker\n"


def test_bench_checks_every_row_and_draws_the_ratios(clinker, tmp_path):
    bench_json = clinker("bench", "--quick", "--json", "-p", "clinker", "-p", "portable").stdout
    ours = {record["row"]: record for record in json.loads(bench_json) if record["platform"] == "Clinker"}
    assert len(ours) == 56 and {"buffer-create", "buffer-create/4KiB"} <= ours.keys()
    assert [row for row, record in ours.items() if not record.get("median", 0) > 0] == []
    assert ours["replay-chained"]["size"] == "replayed"

    ratios = {record["row"]: record["ratio"] for record in json.loads(bench_json) if "ratio" in record}
    kernels = ["triad", "sgemm", "reduction", "scan", "histogram", "stencil", "nbody", "spmv", "maths"]
    assert ratios["kernel-set-mean"] == pytest.approx(statistics.geometric_mean(ratios[row] for row in kernels))
    (tmp_path / "bench.json").write_text(bench_json)
    texts = [
        shape.text for shape in ElementTree.fromstring(clinker("bench", "--chart", tmp_path / "bench.json").stdout)
    ]
    assert all(texts[texts.index(row) + 2] == f"{ratio:.2f}" for row, ratio in ratios.items())
    lines = clinker("bench", "--tables", tmp_path / "bench.json").stdout.splitlines()
    cells = {line.split("`")[1]: line.split("|")[-2].strip() for line in lines if "`" in line}
    assert all(cells[row] == f"{ratio:.2f}" for row, ratio in ratios.items()) and cells["vulkan-wait"] == ""


def test_bench_compares_with_installed_platforms(clinker):
    lines = clinker("bench", "--quick", "triad", "-p", "clinker", "-p", "portable").stdout.splitlines()
    assert any("ratio to Portable Computing Language" in line for line in lines)
    (row,) = [line.split() for line in lines if line.startswith("triad")]
    ours, theirs = [float(row[at - 1]) for at, word in enumerate(row) if word == "GB/s"]
    assert float(row[-1]) == pytest.approx(ours / theirs, rel=0.02, abs=0.01)


def measured(clinker, row):
    """With the applications of this Python."""
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    records = json.loads(clinker("bench", "--quick", "--json", "-p", "clinker", row, env=env).stdout)
    # On SwiftShader, a profiled launch behind another may show no time.
    untimed = ["kernel"] if "swiftshader" in os.environ.get("VK_DRIVER_FILES", "") else []
    assert all(record["median"] > 0 for record in records if record["kind"] not in untimed)
    return records


FILTERS = "gaussian box median bilateral sobel dilate lab resize warp canny harris dft farneback"


@pytest.mark.parametrize(
    ("row", "parts", "kernel"),
    [
        ("clblast", "axpy dot gemv ger gemm-small gemm", "Xdot"),
        ("vkfft", "256", "VkFFT_main"),
        ("pyopencl", "scan copy-if radix-sort bitonic-sort sum", "scan_lev1"),
        pytest.param("opencv", FILTERS, "medianFilter5", marks=pytest.mark.full),
        pytest.param("openmm", "single mixed" if HAS_DOUBLES else "single", "computeNonbonded", marks=pytest.mark.full),
        pytest.param("tinygrad", "training matmul attention", "r_", marks=pytest.mark.full),
        pytest.param("darktable", "pipeline", "rcd_", marks=pytest.mark.full),
        pytest.param("hashcat", "sha256", None, marks=pytest.mark.full),
    ],
)
def test_bench_measures_applications(clinker, row, parts, kernel):
    medians = {record["row"].removeprefix(f"{row}/"): record["median"] for record in measured(clinker, row)}
    lines = [line for line in medians if not line.startswith("kernel/")]
    assert lines == [*parts.split(), "first-run", "second-run"]
    assert len({medians[line] for line in lines}) == len(lines)
    assert not kernel or any(line.startswith(f"kernel/{kernel}") for line in medians)


@pytest.mark.parametrize(
    ("row", "parts"),
    [
        ("vulkan-vkfft", ["256"]),
        pytest.param("clpeak-bandwidth", [f"float{width}" for width in ["", 2, 4, 8, 16]], marks=pytest.mark.full),
    ],
)
def test_bench_measures_other_programs(clinker, row, parts):
    assert [record["row"] for record in measured(clinker, row)] == [f"{row}/{part}" for part in parts]


WRAPPED = """
import sys, numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, buffer = cl.CommandQueue(context), cl.Buffer(context, 0, 256)
source = "kernel void %s(global uint *p) { for (int i = 0; i < %d; i++) p[0] = p[0] * p[0] + i; }"
for name, rounds, launches in [("brief", 1, 3), ("lengthy", 1 << 28, 2)]:
    kernel = cl.Kernel(cl.Program(context, source % (name, rounds)).build(), name)
    for _ in range(launches):
        kernel(queue, (1,), None, buffer)
queue.finish()
print("vendor:", context.devices[0].vendor, "argument:", sys.argv[1])
"""


@pytest.mark.parametrize("hides", [False, True])
def test_bench_compares_any_programs_kernels(clinker, hides):
    options = ["--json", "-p", "clinker", "-p", "portable", *["--hide-vendor"] * hides]
    result = clinker("bench", *options, "--", sys.executable, "-c", WRAPPED, "a 'b' $c")
    lines = [line for line in result.stderr.splitlines() if line.startswith("vendor: ")]
    assert len(lines) == 2 and lines[0].endswith("argument: a 'b' $c") and (lines[0] == lines[1]) == hides
    records = [record for record in json.loads(result.stdout) if record["row"].startswith("kernel/")]
    sizes = [("kernel/lengthy", "2 x 1 items")] * 2 + [("kernel/brief", "3 x 1 items")] * 2
    assert [(record["row"], record["size"]) for record in records] == sizes
    assert records[1]["ratio"] == pytest.approx(records[1]["median"] / records[0]["median"])


@pytest.mark.parametrize(
    "ending",
    [
        "queue.finish()",
        "queue.flush()\nwhile last.command_execution_status: pass",
    ],
)
def test_bench_counts_what_ended_beside_a_held_launch_in_a_program_that_just_exits(clinker, ending):
    program = f"""
import os, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, other, gate = cl.CommandQueue(context), cl.CommandQueue(context), cl.UserEvent(context)
kernel = cl.Kernel(cl.Program(context, "kernel void k() {{}}").build(), "k")
held = kernel(other, (1,), None, wait_for=[gate])
last = kernel(queue, (7,), None)
{ending}
os._exit(0)"""
    records = json.loads(clinker("bench", "--json", "-p", "clinker", "--", sys.executable, "-c", program).stdout)
    assert [record["size"] for record in records if record["row"] == "kernel/k"] == ["1 x 7 items"]


@pytest.mark.parametrize(
    ("program", "message"), [("false", "false failed"), ("true", "no OpenCL call"), ("./absent", "cannot run")]
)
def test_bench_says_why_a_program_has_no_profile(clinker, program, message):
    result = clinker("bench", "-p", "clinker", "--", program, check=False)
    assert result.returncode == 1 and message in result.stderr


def test_bench_says_which_applications_are_missing(clinker, tmp_path):
    output = clinker("bench", "-p", "clinker", "hashcat", "clpeak-fp32", "vkfft", env={"PATH": str(tmp_path)}).stdout
    assert all(f"not run: no {name}" in output for name in ["hashcat", "clpeak", "c++"])


def test_bench_says_when_there_is_no_device(clinker):
    result = clinker("bench", check=False, env={"VK_DRIVER_FILES": "/no/such/driver.json", "CLINKER_VALIDATE": "0"})
    assert result.returncode == 1 and "no usable Vulkan device" in result.stderr


def test_a_build_without_clang_says_what_to_install(clinker):
    result = clinker("bench", "--platform=clinker", "build-cold", check=False, env={"CLINKER_CLANG": "/no/clang"})
    assert result.returncode == 1 and "needs clang 16 or later" in result.stderr and " install " in result.stderr


@pytest.mark.parametrize("flags", [[], ["--minimal", "--general"]])
def test_translate_writes_and_describes_each_kernel(clinker, source, tmp_path, flags):
    result = clinker("translate", source, "--options", "-D BASE=2", "--output", tmp_path / "out", *flags)
    kernels = {kernel["name"]: kernel for kernel in json.loads(result.stdout)["kernels"]}
    assert kernels.keys() == {"scale", "other"}
    values, scratch, by = kernels["scale"]["arguments"]
    assert (values["name"], values["kind"], values["type_name"]) == ("values", "Global", "float*")
    assert "Local" in scratch["kind"] and (by["kind"], by["size"]) == ("Value", 4)
    for kernel in kernels.values():
        subprocess.run(["spirv-val", "--target-env", "vulkan1.2", kernel["shader"]["file"]], check=True)


def test_translate_prints_the_ir(clinker, source):
    command = ["translate", source, "--options", "-DBASE=2", "--kernel", "scale", "--print-after"]
    titles = [line for line in clinker(*command, "all").stderr.splitlines() if line.startswith("; scale after ")]
    assert len(titles) > 3
    last = clinker(*command, titles[-1].removeprefix("; scale after ")).stderr
    assert last.startswith(titles[-1]) and titles[0] not in last


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "undeclared identifier 'BASE'"),
        (["--options", "-bogus"], "`-bogus` is not a compiler option"),
        (["--options", "-DBASE=2", "--kernel", "absent"], "the kernels are: "),
        (["--options", "-DBASE=2", "--print-after", "absent"], "the passes are: "),
    ],
)
def test_translate_names_the_fault(clinker, source, arguments, message):
    result = clinker("translate", source, *arguments, check=False)
    assert result.returncode == 1 and message in result.stderr and result.stdout == ""


def test_translate_refuses_a_kernel_that_would_crash_the_driver(clinker, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int *p) { int a[70000]; a[p[0]] = p[1]; *p = a[p[2]]; }")
    result = clinker("translate", tmp_path / "k.cl", "--quirk", "long-arrays", check=False)
    assert result.returncode == 1 and "70000 scalars in one private array" in result.stderr


def test_translate_refuses_a_truncated_module(clinker, tmp_path):
    (tmp_path / "cut.spv").write_bytes(bytes.fromhex("03022307 00000100"))
    result = clinker("translate", tmp_path / "cut.spv", check=False)
    assert result.returncode == 1 and "invalid program" in result.stderr
