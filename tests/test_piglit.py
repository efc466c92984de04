"""piglit's OpenCL program tests, each of which must pass on Clinker if it passes on PoCL."""

import json
import re
import sysconfig
from pathlib import Path

import pyopencl as cl
import pytest

PIGLIT = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "piglit")
TESTER = PIGLIT / "bin/cl-program-tester"
NEED_DOUBLE_DENORMALS = {"amdgcn-f64-inline-immediates"}


def programs(folder):
    found = sorted(path for path in (PIGLIT / folder).rglob("*") if path.suffix in (".cl", ".program_test"))
    assert found, "piglit is missing; run tools/setup"
    # The other files are only included.
    return [path for path in found if "[config]" in path.read_text(errors="replace")]


def verdict(result):
    reports = [json.loads(report) for report in re.findall(r"^PIGLIT: (.*)", result.stdout, re.MULTILINE)]
    return reports[-1].get("result") if reports and result.returncode >= 0 else "crash"


@pytest.mark.parametrize(
    "program",
    programs("tests/cl/program") + programs("generated_tests/cl"),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_program(on_clinker, on_pocl, queue, request, program):
    doubles = queue.device.double_fp_config
    if program.stem in NEED_DOUBLE_DENORMALS and doubles and not doubles & cl.device_fp_config.DENORM:
        request.applymarker(pytest.mark.xfail(reason="this device flushes double denormals", strict=True))
    result = on_clinker(TESTER, program, check=False, cwd=program.parent)
    outcome = verdict(result)
    details = f"{result.stdout[-1500:]}\n{result.stderr[-2500:]}"
    assert outcome != "crash", details
    if outcome == "skip":
        pytest.skip("piglit skips it for a feature that the device does not advertise")
    if outcome != "pass" and not doubles and "requires cl_khr_fp64" in result.stdout + result.stderr:
        pytest.skip("it uses doubles without asking for them, and the build log says that there are none")
    if outcome != "pass":
        assert verdict(on_pocl(TESTER, program, check=False, cwd=program.parent)) != "pass", details
        pytest.skip("it fails on PoCL too")


@pytest.mark.parametrize("name", ["create-image", "create-sampler", "enqueue-fill-image", "get-image-info"])
def test_image_api(on_clinker, name):
    result = on_clinker(PIGLIT / f"bin/cl-api-{name}")
    assert verdict(result) == "pass", result.stdout + result.stderr
