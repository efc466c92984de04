"""PyOpenCL's own tests pass wherever they pass on PoCL."""

import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import HAS_DOUBLES

pytestmark = [pytest.mark.full, pytest.mark.timeout(7200)]

FILES = ["algorithm", "array", "arrays_in_structs", "clmath", "clrandom", "enqueue_copy", "wrapper"]

# This part of the test is left out for PoCL, and uses an attribute that PyOpenCL does not have.
BROKEN = {"test_get_info[]": ("failure", "AttributeError: 'Image' object has no attribute 'image'")}


def outcomes(run, report, *selection):
    """Each test's outcome and its reason, by a name that leaves the device out."""
    # In a worker, a crash fails one test and the rest go on.
    options = ["--numprocesses=1", "--max-worker-restart=99", "-p", "no:cacheprovider", f"--junitxml={report}"]
    folder = Path(os.environ["CLINKER_DEV_DIR"], "pyopencl/test")
    caches = {"PYOPENCL_NO_CACHE": "0", "XDG_CACHE_HOME": str(report.with_suffix(".cache"))}
    run(sys.executable, "-m", "pytest", *options, *selection, cwd=folder, check=False, timeout=3500, env=caches)
    found = {}
    for case in ElementTree.parse(report).iter("testcase"):
        verdicts = [(child.tag, child.get("message")) for child in case if child.tag in ["error", "failure", "skipped"]]
        found[re.sub(r"<context factory for <.*?'>>|<pyopencl\.[^>]*>", "", case.get("name"))] = [
            *verdicts,
            ("passed", ""),
        ][0]
    return found


@pytest.mark.parametrize("name", FILES)
def test_it_passes_wherever_pocl_does(on_clinker, on_pocl, tmp_path, name):
    ours = outcomes(on_clinker, tmp_path / "clinker.xml", f"test_{name}.py")
    others = {test: outcome for test, outcome in ours.items() if outcome[0] != "passed"}
    print(f"{len(ours) - len(others)} of {len(ours)} passed")
    assert len(others) < len(ours)
    if not HAS_DOUBLES:
        # Some skip themselves, and some use `double` without asking.
        others = {test: outcome for test, outcome in others.items() if not re.search("double|fp64|float64", outcome[1])}
    if others:
        functions = {f"test_{name}.py::{test.split('[')[0]}" for test in others}
        theirs = outcomes(on_pocl, tmp_path / "pocl.xml", *functions)
        assert {
            test: outcome for test, outcome in others.items() if theirs[test][0] == "passed"
        }.items() <= BROKEN.items()
