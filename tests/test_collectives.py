"""Work-group functions: scans go by linear local id, whatever the group's shape and size, and blocks are copied."""

import math

import numpy as np
import pyopencl as cl
import pytest
from kernels import build, run

SOURCE = """kernel void test(global uint4 *out) {
    size_t at = get_global_linear_id();
    uint value = at * at, before = work_group_scan_exclusive_add(value);
    out[at] = (uint4)(before, work_group_scan_inclusive_max(value ^ 5), get_local_linear_id(), get_group_id(0));
}"""


@pytest.mark.parametrize("shape", [(64, 1, 1), (37, 1, 1), (16, 4, 1), (5, 7, 1), (1, 33, 1), (3, 4, 5)], ids=str)
def test_a_scan_follows_the_local_ids(queue, shape):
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


def scans(values, join, identity):
    """The reduction, and the inclusive and exclusive scans."""
    inclusive = join.accumulate(values).tolist()
    return [[inclusive[-1]] * len(values), inclusive, [identity, *inclusive[:-1]]]


@pytest.mark.parametrize("scope", ["work_group", "sub_group"])
@pytest.mark.parametrize(("name", "join", "identity"), [("add", np.add, 0), ("min", np.minimum, 2**63 - 1)])
def test_longs_are_joined_whole(queue, scope, name, join, identity):
    source = f"""kernel void k(global long *in, global long4 *out) {{
        long x = in[get_global_id(0)];
        out[get_global_id(0)] = (long4)(
            {scope}_reduce_{name}(x), {scope}_scan_inclusive_{name}(x), {scope}_scan_exclusive_{name}(x),
            {"get_sub_group_id()" if scope == "sub_group" else 0});
    }}"""
    if scope == "sub_group" and not queue.device.max_num_sub_groups:
        with pytest.raises(cl.Error, match="sub_group_reduce"):
            build(queue, source, "-cl-std=CL3.0")
        return
    items = queue.device.max_work_group_size - 3
    # Few high words, so that the low ones decide.
    values, out = np.random.default_rng(1).integers(-(2**33), 2**33, items), np.zeros((items, 4), np.int64)
    run(queue, build(queue, source, "-cl-std=CL3.0"), values, out, items=items, group=items)
    for group in set(out[:, 3]):
        members = out[:, 3] == group
        assert out[members, :3].T.tolist() == scans(values[members], join, identity)


@pytest.mark.parametrize("element", [1, 3, 4, 6, 16])
@pytest.mark.parametrize("shift", [0, 1])
def test_blocks_are_copied_through_local_memory(queue, element, shift):
    """Two planes of 3 lines of 4 elements come in packed, and all 6 lines go out at another pitch."""
    source = f"""kernel void k(global uchar *from, global uchar *to, uint element) {{
        local uint4 tile[25];
        event_t in = async_work_group_copy_3D3D(tile, 1, from + {shift}, 12, element, 4, 3, 2, 8, 40, 4, 12, 0);
        wait_group_events(1, &in);
        event_t out = async_work_group_copy_2D2D(to, 4, tile, 1, {element}, 4, 6, 4, 12, 0);
        out = async_work_group_copy_2D2D(to, 0, tile, 0, element, 0, 6, 4, 12, out);
        wait_group_events(1, &out);
    }}"""
    given = np.random.default_rng(element).integers(1, 256, 80 * element + shift, np.uint8)
    got, expected = np.zeros((2, 6, 12, element), np.uint8)
    expected[:, 4:8] = given[shift:].reshape(2, 5, 8, element)[:, 1:4, 4:8].reshape(6, 4, element)
    run(queue, build(queue, source), given, got, np.uint32(element), items=7, group=7)
    assert np.array_equal(got, expected)


@pytest.mark.parametrize("items", [1, 37, 64])
def test_products_and_bitwise_and_logical_scans(queue, items):
    words = np.random.default_rng(items).integers(0, 2**32, items, np.uint32) | np.uint32(0xF0001)
    truths, factors = words % 7 > 0, np.where(words % 3 == 0, -2.0, 0.5)
    expected = {
        "mul(x)": scans(words.astype(np.uint64), np.multiply, 1),
        "and(x)": scans(words, np.bitwise_and, 2**64 - 1),
        "or(x)": scans(words, np.bitwise_or, 0),
        "xor(x)": scans(words, np.bitwise_xor, 0),
        "logical_and((int)(x % 7)) != 0": scans(truths, np.logical_and, True),
        "logical_or((int)(x % 7)) != 0": scans(truths, np.logical_or, False),
        "logical_xor((int)(x % 7)) != 0": scans(truths, np.logical_xor, False),
        "mul(x % 3 == 0 ? -2.f : .5f) < 0": (np.array(scans(factors, np.multiply, 1)) < 0).tolist(),
    }
    calls = [f"work_group_{form}_{how}" for how in expected for form in ("reduce", "scan_inclusive", "scan_exclusive")]
    stores = "".join(f"out[{row * items} + get_local_id(0)] = {call};" for row, call in enumerate(calls))
    source = f"kernel void k(global ulong *out, global uint *in) {{ ulong x = in[get_local_id(0)]; {stores} }}"
    out = np.zeros((len(expected), 3, items), np.uint64)
    run(queue, build(queue, source, "-cl-std=CL3.0"), out, words, items=items, group=items)
    assert dict(zip(expected, out.tolist(), strict=True)) == expected
