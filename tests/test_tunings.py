"""The transformations that only the drivers of other GPUs get, executed on this one."""

import os
import sys

import numpy as np
import pyopencl as cl
import pytest
from conftest import ROOT, clinker_command

SWITCHES = (
    "indexed-addresses=1,computed-bases=1,expanded-instructions=1024,computed-ids=1,free-divisors=1,funnel-shifts=1,"
    "crowded-group-items=256"
)
TESTS = [
    "test_programs.py::test_a_case_gives_pocls_output",
    "test_random_kernels.py::test_random_kernels_give_the_interpreters_output",
    "test_tunings.py::test_an_argument_may_point_into_the_middle_of_its_buffer",
    "test_tunings.py::test_ids_in_three_dimensions",
    "test_tunings.py::test_a_long_rotates_by_every_constant",
    "test_tunings.py::test_a_kernel_that_needs_many_registers_runs_in_the_largest_work_group",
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


def test_a_long_rotates_by_every_constant(queue):
    forms = ("x >> {0} | x << (64 - {0})", "x << (64 - {0}) ^ x >> {0}", "(x >> {0}) + (x << (64 - {0}))")
    terms = [form.format(count) for count in range(1, 64) for form in (*forms, "rotate(x, 64ul - {0})")]
    body = "".join(f"*out++ = {term};" for term in terms)
    source = f"kernel void turn(global ulong *out, ulong x) {{ x += get_global_id(0); {body} }}"
    x, found = 0xF123_4567_89AB_CDE1, np.zeros(len(terms), np.uint64)
    buffer = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, found.nbytes)
    cl.Program(queue.context, source).build().turn(queue, (1,), None, buffer, np.uint64(x))
    cl.enqueue_copy(queue, found, buffer)
    assert found.tolist() == [(x >> count | x << 64 - count) % 2**64 for count in range(1, 64) for _ in range(4)]


def test_a_kernel_that_needs_many_registers_runs_in_the_largest_work_group(queue):
    loads = "".join(f"int x{index} = p[{index}];" for index in range(64))
    stores = "".join(f"p[{63 - index}] = x{index};" for index in range(64))
    source = f"""kernel void crowded(global int *p) {{ p += 64 * get_global_id(0); {loads} {stores} }}
                 kernel void light(global int *p) {{ *p += 1; }}"""
    program, most = cl.Program(queue.context, source).build(), queue.device.max_work_group_size
    crowded, light = program.crowded, program.light
    reported = [
        k.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, queue.device) for k in (crowded, light)
    ]
    is_tuned = "crowded-group-items" in os.environ.get("CLINKER_TUNING", "") or "NVIDIA" in queue.device.name
    assert reported == [min(most, 256) if is_tuned else most, most]
    values = np.arange(64 * most, dtype=np.int32).reshape(most, 64)
    buffer, found = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values), np.empty_like(values)
    crowded(queue, (most,), (most,), buffer)
    cl.enqueue_copy(queue, found, buffer)
    assert np.array_equal(found, values[:, ::-1])
