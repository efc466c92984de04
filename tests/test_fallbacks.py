"""The ways round a missing Vulkan feature, on a device that has it."""

import sys

import pytest
from conftest import ROOT, clinker_command

TESTS = {
    "int64": ["test_longs.py", "test_collectives.py"],
    "sub_groups": ["test_collectives.py"],
    "local_int64_atomics": ["test_longs.py::test_local_atomics_lose_no_update"],
    "fused_fma": ["test_maths.py::test_fma_rounds_once"],
}


@pytest.mark.tool
@pytest.mark.parametrize("feature", TESTS)
def test_results_are_the_same_without_a_feature(on_pocl, pytestconfig, feature):
    command = [sys.executable, "-m", "pytest", f"--clinker={clinker_command(pytestconfig)}", *TESTS[feature]]
    on_pocl(*command, cwd=ROOT / "tests", env={"CLINKER_MASK_FEATURES": feature})
