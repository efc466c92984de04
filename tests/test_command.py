"""The clinker command."""

import json
import statistics
import subprocess
import sys
from xml.etree import ElementTree

import pytest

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
    assert len(ours) == 37 and {"buffer-create", "buffer-create/4KiB"} <= ours.keys()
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


def test_bench_compares_with_installed_platforms(clinker):
    lines = clinker("bench", "--quick", "triad", "-p", "clinker", "-p", "portable").stdout.splitlines()
    assert any("ratio to Portable Computing Language" in line for line in lines)
    (row,) = [line.split() for line in lines if line.startswith("triad")]
    ours, theirs = [float(row[at - 1]) for at, word in enumerate(row) if word == "GB/s"]
    assert float(row[-1]) == pytest.approx(ours / theirs, rel=0.02, abs=0.01)


@pytest.mark.parametrize(
    ("row", "lines"),
    [
        ("clblast", ["clblast"]),
        ("vkfft", ["vkfft/256"]),
        ("vulkan-vkfft", ["vulkan-vkfft/256"]),
        pytest.param("hashcat", ["hashcat/generic", "hashcat/vendor"], marks=pytest.mark.full),
        pytest.param(
            "clpeak-bandwidth",
            [f"clpeak-bandwidth/float{width}" for width in ["", 2, 4, 8, 16]],
            marks=pytest.mark.full,
        ),
    ],
)
def test_bench_measures_applications(clinker, row, lines):
    records = json.loads(clinker("bench", "--quick", "--json", "-p", "clinker", row).stdout)
    assert [record["row"] for record in records if record.get("median", 0) > 0] == lines
    assert len({record["median"] for record in records}) == len(lines) or row.startswith("clpeak")


def test_bench_says_which_applications_are_missing(clinker, tmp_path):
    output = clinker("bench", "-p", "clinker", "hashcat", "clpeak-fp32", "vkfft", env={"PATH": str(tmp_path)}).stdout
    assert all(f"not run: no {name}" in output for name in ["hashcat", "clpeak", "c++"])


def test_bench_says_when_there_is_no_device(clinker):
    result = clinker("bench", check=False, env={"VK_DRIVER_FILES": "/no/such/driver.json", "CLINKER_VALIDATE": "0"})
    assert result.returncode == 1 and "no usable Vulkan device" in result.stderr


def test_a_build_without_clang_says_what_to_install(clinker):
    result = clinker("bench", "--platform=clinker", "build-cold", check=False, env={"CLINKER_CLANG": "/no/clang"})
    assert result.returncode == 1 and "apt install clang-22" in result.stderr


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


def test_translate_refuses_a_truncated_module(clinker, tmp_path):
    (tmp_path / "cut.spv").write_bytes(bytes.fromhex("03022307 00000100"))
    result = clinker("translate", tmp_path / "cut.spv", check=False)
    assert result.returncode == 1 and "invalid program" in result.stderr
