"""Every version of clang that Clinker claims gives the results of version 22, or a log that says what it lacks."""

import json
import os
import re
import shutil
import sys
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyopencl as cl
import pytest
from conftest import ROOT, clinker_command, runner
from kernels import build, run, value

pytestmark = pytest.mark.tool

ENDS = [16, 23]
VERSIONS = [*ENDS, *(pytest.param(major, marks=pytest.mark.full) for major in range(17, 22))]
CASES = "test_programs.py::test_a_case_gives_pocls_output"
SHORT_CORPUS = ["test_language.py", "test_cxx.py", CASES, "-k", "not (no-features or 1.0)"]
LONG_CORPUS = ["test_clang_builtins.py", "test_integer_widths.py", "test_calls.py", "test_sub_groups.py"]
ABI_TESTS = "kernels:: programs:: images::sampling images::launches pipes:: device_queues:: constructors:: clocks::"
# What an older version may refuse. None of it is OpenCL's.
LACKS = (
    r"undeclared identifier '__builtin_|the function `__atomic_\w+` is not defined|atomic operation must be a pointer"
)


def clang(major):
    return Path(os.environ["CLINKER_DEV_DIR"], f"clang-{major}/bin/clang-{major}")


def failures(config, program, corpus, folder):
    """Runs other tests with `program` as the clang, and gives the report of each that fails."""
    assert program.exists(), "run tools/setup"
    options = [f"--clinker={clinker_command(config)}", f"--junitxml={folder}/report.xml", f"--basetemp={folder}/inner"]
    inner = runner([sys.executable, "-m", "pytest", *options], "")
    result = inner(*corpus, cwd=ROOT / "tests", env={"CLINKER_CLANG": str(program)}, check=False)
    assert result.returncode in (0, 1), result.stdout
    cases = ElementTree.parse(folder / "report.xml").iter("testcase")
    return {case.get("name"): end.text for case in cases for end in case if end.tag in ("failure", "error")}


def cargo_test(major, *arguments):
    cargo = runner(["cargo", "test", "--workspace", "--locked", "--test"], "")
    cargo(*arguments, cwd=ROOT, env={"CLINKER_CLANG": str(clang(major))})


def script(folder, text):
    path = folder / "wrapper"
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture(params=[22, *VERSIONS])
def any_clang(request, monkeypatch):
    if request.param != 22:
        monkeypatch.setenv("CLINKER_CLANG", str(clang(request.param)))


@pytest.mark.parametrize("major", VERSIONS)
def test_the_languages(pytestconfig, major, tmp_path):
    assert failures(pytestconfig, clang(major), SHORT_CORPUS, tmp_path) == {}
    cargo_test(major, "compile", "--", "--skip", "a_broken_clang")


@pytest.mark.full
@pytest.mark.parametrize("major", ENDS)
def test_built_ins_and_the_api(pytestconfig, major, tmp_path):
    failed = failures(pytestconfig, clang(major), LONG_CORPUS, tmp_path)
    assert {name: log for name, log in failed.items() if major > 22 or not re.search(LACKS, log)} == {}
    cargo_test(major, "abi", "--", *ABI_TESTS.split())


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a[0] = ((size_t)table & 63) + 7;", 7),
        ("a[0] = (size_t)(table + 1) * 3 - (size_t)table * 3 + ((uint)(size_t)table << 26);", 12),
        ("a[0] = a[1] ? ((size_t)table | 5) % 64 : (size_t)table >> 1;", 5),
        ("a[0] = a[1] && (size_t)table > 1;", 1),
        ("a[0] = *(constant int *)(((size_t)table + 7) & ~3UL) + (float)((size_t)table & 1);", 20),
        ("local int x[2], y; a[0] = (x + 2 > x + 1) + 2 * ((size_t)x != (size_t)&y) + (long)(int)((size_t)x & 3);", 3),
    ],
)
def test_arithmetic_on_addresses(queue, any_clang, body, expected):
    assert value(queue, body, "constant int table[] __attribute__((aligned(64))) = {10, 20};") == expected


def test_kernels_call_kernels_across_units(queue, any_clang):
    sources = [
        "typedef struct { int n[3]; } S; kernel void größe(global int *p, S s) { *p += s.n[2]; }",
        """typedef struct { int n[3]; } S; kernel void größe(global int *, S);
        kernel void twice(global int *p) { *p *= 2; }
        kernel void k(global int *p) { größe(p, (S){{1, 2, 3}}); twice(p); }""",
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = cl.link_program(queue.context, [cl.Program(queue.context, source).compile() for source in sources])
    number = np.ones(1, np.int32)
    run(queue, program, number)
    assert number[0] == 8 and program.num_kernels == 3


def test_printf_in_cxx(queue, any_clang, capfd):
    value(queue, 'printf("%ld\\n", a[7]);', options="-cl-std=CLC++2021")
    assert capfd.readouterr().out == "7\n"


def assert_images_and_samplers_work(queue):
    source = """kernel void k(global uint *out, read_only image2d_t image, sampler_t sampler) {
        *out = read_imageui(image, sampler, (int2)(5, 0)).x; }"""
    shape, out = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8), np.zeros(1, np.uint32)
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    image = cl.create_image(queue.context, flags, shape, (2, 1), hostbuf=np.arange(8, dtype=np.uint8))
    sampler = cl.Sampler(queue.context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
    run(queue, build(queue, source), out, image, sampler)
    assert out[0] == 4


def test_images_and_samplers(queue, any_clang):
    assert_images_and_samplers_work(queue)


def test_a_script_in_front_of_clang_hides_nothing(queue, monkeypatch, tmp_path):
    monkeypatch.setenv("CLINKER_CLANG", script(tmp_path, f'exec "{clang(16)}" "$@"'))
    assert_images_and_samplers_work(queue)


def test_the_log_says_when_a_later_clang_would_do(queue, monkeypatch):
    monkeypatch.setenv("CLINKER_CLANG", str(clang(16)))
    with pytest.raises(cl.RuntimeError, match="(?s)'__builtin_isfpclass'.*this is clang 16, and clang 22 can"):
        value(queue, "a[0] = __builtin_isfpclass(1.0f, 3);")


def check_of_clang(clinker, program):
    checks = json.loads(clinker("doctor", "--json", check=False, env={"CLINKER_CLANG": str(program)}).stdout)
    (check,) = [check for check in checks if check["check"] == "clang"]
    return check["status"], check["detail"], any(check["check"] == "kernel" for check in checks)


@pytest.mark.parametrize(("major", "status", "remark"), [(15, "fault", "older than 16"), (99, "warning", "not tested")])
def test_the_doctor_judges_the_version(clinker, tmp_path, major, status, remark):
    program = script(tmp_path, f""""{clang(23)}" "$@" | sed 's/clang version 23[.0-9]*/clang version {major}.1.2/'""")
    found = check_of_clang(clinker, program)
    assert found[:2] == (status, f"{major}.1.2 at {program} is {remark}") and (found[2] or status == "fault")


def test_the_doctor_prints_the_version(clinker, tmp_path):
    status, detail, ran = check_of_clang(clinker, clang(16))
    assert status == "ok" and re.fullmatch(r"16\.0\.\d+ at .*clang-16", detail) and ran
    too_old = shutil.copy("/bin/true", tmp_path / "clang-15")
    assert "needs clang 16 or later" in check_of_clang(clinker, too_old)[1]


@pytest.mark.parametrize("beside", [14, 16])
def test_a_script_is_not_taken_for_the_clang_whose_headers_lie_near_it(clinker, tmp_path, beside):
    (tmp_path / f"lib/clang/{beside}").mkdir(parents=True)
    (tmp_path / "bin").mkdir()
    program = shutil.move(script(tmp_path, f'exec "{clang(23)}" "$@"'), tmp_path / "bin/clang")
    printed = clinker("check", "maths/float/sin", "-o", tmp_path, env={"CLINKER_CLANG": str(program)}).stdout
    assert "1 cases were right" in printed
