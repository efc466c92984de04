"""The transformations that only the drivers of other GPUs get, executed on this one."""

import sys

import numpy as np
import pyopencl as cl
import pytest
from conftest import ROOT, clinker_command

SWITCHES = "indexed-addresses=1,computed-bases=1,expanded-instructions=1024,computed-ids=1,free-divisors=1"
TESTS = [
    "test_programs.py::test_a_case_gives_pocls_output",
    "test_random_kernels.py::test_random_kernels_give_the_interpreters_output",
    "test_tunings.py::test_an_argument_may_point_into_the_middle_of_its_buffer",
    "test_tunings.py::test_ids_in_three_dimensions",
]


@pytest.mark.tool
def test_results_are_the_same_with_every_switch_on(on_pocl, pytestconfig):
    command = [sys.executable, "-m", "pytest", f"--clinker={clinker_command(pytestconfig)}", "--kernels=40", *TESTS]
    on_pocl(*command, cwd=ROOT / "tests", env={"CLINKER_TUNING": SWITCHES})


def test_an_argument_may_point_into_the_middle_of_its_buffer(queue):
    if not queue.device.svm_capabilities:
        pytest.skip("the device has no shared virtual memory")
    source = """kernel void mirror(global int *middle, int step) {
        int i = step * get_global_id(0);
        middle[i - 1] = middle[-i] + ((global short *)middle)[-2 * i] + ((global uchar *)middle)[-4 * i];
    }"""
    values = cl.csvm_empty(queue.context, 128, np.int32)
    with cl.SVM(values).map_rw(queue) as mapped:
        mapped[:] = np.arange(128)
    cl.Program(queue.context, source).build().mirror(queue, (64,), None, cl.SVM(values[64:]), np.int32(-1))
    with cl.SVM(values).map_ro(queue) as mapped:
        assert list(mapped) == [3 * number for number in range(127, 63, -1)] + list(range(64, 128))


def test_ids_in_three_dimensions(queue):
    source = """kernel void ids(global int *out) {
        out += 3 * (get_global_id(0) + 6 * (get_global_id(1) + 10 * get_global_id(2)));
        for (int axis = 0; axis < 3; axis++) out[axis] = get_local_id(axis) + 100 * get_group_id(axis);
    }"""
    found = np.zeros((4, 10, 6, 3), np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=found)
    cl.Program(queue.context, source).build().ids(queue, (6, 10, 4), (3, 5, 2), buffer)
    cl.enqueue_copy(queue, found, buffer)
    groups, within = np.divmod(np.stack(np.indices((4, 10, 6))[::-1], axis=-1), (3, 5, 2))
    assert np.array_equal(found, within + 100 * groups)
