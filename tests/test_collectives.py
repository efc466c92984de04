"""Work-group scans go by linear local id, whatever the group's shape."""

import math

import numpy as np
import pyopencl as cl
import pytest

SOURCE = """kernel void test(global uint4 *out) {
    size_t at = get_global_linear_id();
    uint value = at * at, before = work_group_scan_exclusive_add(value);
    out[at] = (uint4)(before, work_group_scan_inclusive_max(value ^ 5), get_local_linear_id(), get_group_id(0));
}"""


@pytest.mark.parametrize("shape", [(64, 1, 1), (37, 1, 1), (16, 4, 1), (5, 7, 1), (1, 33, 1), (3, 4, 5)], ids=str)
def test_a_scan_follows_the_local_ids(queue, shape):
    if "__opencl_c_work_group_collective_functions" not in [each.name for each in queue.device.opencl_c_features]:
        with pytest.raises(cl.Error, match="work_group_scan_exclusive_add"):
            cl.Program(queue.context, SOURCE).build("-cl-std=CL3.0")
        return
    x, y, z = shape
    out = np.zeros((z, y, 2, x, 4), np.uint32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=out)
    cl.Program(queue.context, SOURCE).build("-cl-std=CL3.0").test(queue, (2 * x, y, z), shape, buffer)
    cl.enqueue_copy(queue, out, buffer)
    for group in range(2):
        values = np.arange(2 * math.prod(shape)).reshape(z, y, 2, x)[:, :, group].ravel() ** 2
        expected = [
            values.cumsum() - values,
            np.maximum.accumulate(values ^ 5),
            range(len(values)),
            [group] * len(values),
        ]
        assert out[:, :, group].reshape(-1, 4).T.tolist() == [list(column) for column in expected]
