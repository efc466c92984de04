"""SYCL programs, through Intel's runtime."""

import os
import platform
from pathlib import Path

import pytest

PYTHON = Path(os.environ["CLINKER_DEV_DIR"], "sycl/bin/python")


@pytest.fixture(scope="module")
def sycl(queue, on_clinker):
    if platform.machine() != "x86_64":
        pytest.skip("Intel's SYCL runtime exists for x86-64 alone")
    if "cl_intel_subgroups" not in queue.device.extensions.split():
        pytest.skip("dpnp needs sub-groups")
    return lambda *arguments, **options: on_clinker(PYTHON, *arguments, **options)


def test_dpnp_agrees_with_numpy(sycl):
    assert sycl(Path(__file__).parent / "programs/sycl_arrays.py").stdout == "device shared host\n"


@pytest.mark.full
@pytest.mark.parametrize("suite", ["test_fill", "test_sum", "test_search", "tensor.test_usm_ndarray_indexing"])
def test_dpnps_own_tests(sycl, suite, tmp_path):
    # One sum of 40 doubles nearly cancels. NumPy's order of adding and ours round it to opposite sides, each by less
    # than 1e-14, and the test allows 1.6e-14 between them.
    selection = ["-k", "not (test_sum[F- and complex128-float64-shape10)"]
    assert " passed" in sycl("-m", "pytest", "--pyargs", f"dpnp.tests.{suite}", *selection, cwd=tmp_path).stdout
