"""CLBlast's own tests, which compare each routine with the CPU's BLAS in every precision."""

import re

import pytest
from conftest import HAS_DOUBLES

LONG = [pytest.param(routine, marks=pytest.mark.full) for routine in ["xnrm2", "xger", "xsyrk", "xtrsm"]]


def check(run):
    output = re.sub(r"\x1b\[\d*m", "", run.stdout)
    results = re.findall(r"the '(\w+)' routine.*?(\d+) test\(s\) passed.*?(\d+) test\(s\) failed", output, re.DOTALL)
    assert all(failed == "0" for _, _, failed in results), output
    # A kernel that does not build counts as skipped, and is marked with a backslash.
    assert not re.search(r"^ +[:.o-]*\\[:.o\\-]*$", output, re.MULTILINE), output
    assert set("SD" if HAS_DOUBLES else "S") <= {name[0] for name, passed, _ in results if int(passed) > 0}, output


@pytest.mark.parametrize("routine", ["xgemm", "xaxpy", "xdot", "xgemv", *LONG])
def test_routine(on_clinker, routine):
    check(on_clinker(f"clblast_test_{routine}"))


def test_the_product_that_a_gpu_gets(on_clinker):
    """Only there does it use Intel's sub-group functions, on vectors of `half` too."""
    check(on_clinker("clblast_test_xgemm", env={"CLINKER_CPU_AS_GPU": "1"}))
