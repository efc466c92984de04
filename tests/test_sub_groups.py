"""Sub-groups of each size that a kernel may require, and Intel's functions for them."""

import numpy as np
import pyopencl as cl
import pytest
from kernels import build, run

ITEMS = 64
VALUES = (np.arange(ITEMS, dtype=np.uint32) * 2654435761 >> 12).astype(np.int64)


@pytest.fixture(scope="module")
def device_width(queue):
    if "cl_intel_subgroups" not in queue.device.extensions.split():
        pytest.skip("the device has no sub-groups of eight")
    return size_of(queue, build(queue, "kernel void k() {}"))


def size_of(queue, program):
    query = cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE
    return cl.Kernel(program, "k").get_sub_group_info(queue.device, query, (ITEMS,))


@pytest.fixture(params=[4, 8, 16, 32, 64])
def width(request, device_width):
    if request.param > device_width:
        pytest.skip("the device's sub-groups are narrower")
    return request.param


def results(queue, width, expressions, condition="true"):
    """A row of each expression's values, with one list for each sub-group."""
    stores = "".join(f"out[{index * ITEMS} + i] = {text};" for index, text in enumerate(expressions))
    source = f"""__attribute__((intel_reqd_sub_group_size({width}))) kernel void k(global long *out, global long *in) {{
        int i = get_global_id(0), x = in[i], lane = get_sub_group_local_id();
        if ({condition}) {{ {stores} }}
    }}"""
    program, out = build(queue, source, "-cl-std=CL3.0"), np.full((len(expressions), ITEMS), -1, np.int64)
    assert size_of(queue, program) == width
    assert f"intel_reqd_sub_group_size({width})" in cl.Kernel(program, "k").attributes
    run(queue, program, out, VALUES.copy(), items=ITEMS, group=ITEMS)
    return dict(zip(expressions, out.reshape(len(expressions), -1, width).tolist(), strict=True))


def test_a_kernel_has_the_sub_groups_that_it_requires(queue, width):
    x, lane, each = VALUES.reshape(-1, width), np.arange(width), {"axis": 1, "keepdims": True}
    both = np.concatenate([x, -x], axis=1)
    expected = {
        "get_sub_group_size() + 100 * get_max_sub_group_size()": 101 * width,
        "get_num_sub_groups()": ITEMS // width,
        "get_sub_group_id() * get_max_sub_group_size() + lane": np.arange(ITEMS).reshape(x.shape),
        "sub_group_reduce_add(x)": x.sum(**each),
        "sub_group_reduce_max((long)x << 32)": x.max(**each) << 32,
        "sub_group_clustered_reduce_add(x, 2)": x + x[:, lane ^ 1],
        "sub_group_scan_inclusive_min(x)": np.minimum.accumulate(x, axis=1),
        "sub_group_scan_exclusive_add(x)": x.cumsum(axis=1) - x,
        "sub_group_broadcast(x, 2)": x[:, [2]],
        "sub_group_rotate(x, 3)": np.roll(x, -3, axis=1),
        "!!sub_group_any(x % 16 == 0)": (x % 16 == 0).any(**each),
        "sub_group_ballot(x & 1).x": ((x & 1) << lane)[:, :32].sum(**each),
        "sub_group_ballot_bit_count(get_sub_group_ge_mask())": width - lane,
        "work_group_scan_inclusive_add(x)": VALUES.cumsum().reshape(x.shape),
        "intel_sub_group_shuffle((float2)(0, x), lane / 2).y": x[:, lane // 2],
        "intel_sub_group_shuffle_xor((long)x << 32, 3)": x[:, lane ^ 3] << 32,
        "intel_sub_group_shuffle((long3)(0, 1, (long)x << 32), 1).z": x[:, [1]] << 32,
        "intel_sub_group_shuffle_down(x, -x, lane % 3)": both[:, lane + lane % 3],
        "intel_sub_group_shuffle_up(x, -x, 3)": both[:, width + lane - 3],
        "intel_sub_group_reduce_min((char)x)": x.astype(np.int8).min(**each),
        "intel_sub_group_broadcast((ushort4)((ushort)x), 1).w": x[:, [1]] % 65536,
    }
    assert results(queue, width, expected) == {
        text: np.broadcast_to(values, x.shape).astype(np.int64).tolist() for text, values in expected.items()
    }


def test_only_the_active_lanes_of_its_own_sub_group_count(queue, width):
    x, is_active = VALUES.reshape(-1, width), (np.arange(ITEMS) % 5 > 1).reshape(-1, width)
    first = is_active.argmax(axis=1, keepdims=True)
    expected = {
        "!!sub_group_elect()": np.arange(width) == first,
        "sub_group_broadcast_first(x)": np.take_along_axis(x, first, axis=1),
        "sub_group_non_uniform_reduce_add(x)": (x * is_active).sum(axis=1, keepdims=True),
        "sub_group_non_uniform_scan_inclusive_add(x)": (x * is_active).cumsum(axis=1),
        "!!sub_group_non_uniform_all_equal(get_sub_group_id())": 1,
    }
    assert results(queue, width, expected, "i % 5 > 1") == {
        text: np.where(is_active, values, -1).tolist() for text, values in expected.items()
    }


def test_a_size_that_the_device_lacks_is_refused_with_those_that_it_has(queue, device_width):
    with pytest.raises(cl.RuntimeError, match=rf"sub-groups of 256 .* \[4, 8.*{device_width}?\]"):
        build(queue, "__attribute__((intel_reqd_sub_group_size(256))) kernel void k() {}")


def test_intels_functions_make_a_sub_group_of_each_required_row(queue, device_width):
    source = """__attribute__((reqd_work_group_size(8, 4, 1))) kernel void k(global uint *out) {
        uint i = get_local_id(1) * 8 + get_local_id(0);
        out[i] = intel_sub_group_shuffle(i, 5);
    }"""
    out = np.zeros(32, np.uint32)
    buffer, program = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, out.nbytes), build(queue, source)
    cl.Kernel(program, "k")(queue, (8, 4), (8, 4), buffer)
    cl.enqueue_copy(queue, out, buffer)
    assert (size_of(queue, program), out.tolist()) == (8, [i // 8 * 8 + 5 for i in range(32)])


def test_a_shuffle_of_a_type_without_one_is_not_called_undeclared(queue, device_width):
    with pytest.raises(cl.RuntimeError, match="no matching function for call to 'intel_sub_group_shuffle'"):
        build(queue, "struct S { int x; }; kernel void k(struct S s) { intel_sub_group_shuffle(s, 0); }")


BLOCKS = [("", "uint", 1), ("4", "uint", 4), ("_us8", "ushort", 8), ("_uc16", "uchar", 16), ("_ul2", "ulong", 2)]
TYPES = {"uint": np.uint32, "ushort": np.uint16, "uchar": np.uint8, "ulong": np.uint64}


@pytest.mark.parametrize(("suffix", "lane", "count"), BLOCKS)
def test_a_block_in_a_buffer_is_strided_by_the_sub_group(queue, width, suffix, lane, count):
    vector = lane + str(count) * (count > 1)
    source = f"""__attribute__((intel_reqd_sub_group_size({width})))
    kernel void k(global {vector} *own, global {lane} *copy, const global {lane} *in) {{
        int start = get_sub_group_id() * {width * count};
        {vector} block = intel_sub_group_block_read{suffix}(in + start);
        own[get_global_id(0)] = block;
        intel_sub_group_block_write{suffix}(copy + start, block);
    }}"""
    values = np.random.default_rng(1).integers(0, 256, ITEMS * count).astype(TYPES[lane])
    own, copy = np.zeros_like(values), np.zeros_like(values)
    run(queue, build(queue, source), own, copy, values, items=ITEMS, group=ITEMS)
    assert np.array_equal(own, values.reshape(-1, count, width).transpose(0, 2, 1).ravel())
    assert np.array_equal(copy, values)


FORMATS = [("RGBA", "UNORM_INT8", 4), ("R", "HALF_FLOAT", 2), ("R", "UNSIGNED_INT8", 1)]


@pytest.mark.parametrize("over_buffer", [False, True])
@pytest.mark.parametrize(("order", "kind", "texel"), FORMATS)
def test_a_block_in_an_image_has_its_bytes_unconverted(queue, device_width, order, kind, texel, over_buffer):
    source = """__attribute__((intel_reqd_sub_group_size(8)))
    kernel void k(read_only image2d_t from, write_only image2d_t to, int2 there, int2 here) {
        intel_sub_group_block_write4(to, here, intel_sub_group_block_read4(from, there));
    }"""
    layout, shape = cl.ImageFormat(getattr(cl.channel_order, order), getattr(cl.channel_type, kind)), (256 // texel, 6)
    first, second = np.random.default_rng(2).integers(0, 256, (2, 6, 256), np.uint8)

    def image(contents):
        if not over_buffer:
            return cl.create_image(queue.context, cl.mem_flags.COPY_HOST_PTR, layout, shape, hostbuf=contents)
        description = cl._cl.ImageDescriptor()
        description.image_type, description.shape = cl.mem_object_type.IMAGE2D, shape
        description.buffer = buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=contents)
        made = cl.Image.__new__(cl.Image)
        cl.Image._custom_init(made, queue.context, cl.mem_flags.READ_WRITE, layout, description, None)
        buffer.release()
        return made

    images, found = [image(first), image(second)], np.zeros_like(second)
    kernel = cl.Kernel(build(queue, source), "k")
    kernel(queue, (8,), (8,), *images, cl.cltypes.make_int2(3, 1), cl.cltypes.make_int2(40, 0))
    second[:4, 40:72] = first[1:5, 3:35]
    # A read repeats the words at the edges, and a write is cut off there.
    kernel(queue, (8,), (8,), *images, cl.cltypes.make_int2(-8, -1), cl.cltypes.make_int2(240, 3))
    second[3:, 240:] = first[[0, 0, 1]][:, [*range(4), *range(4), *range(8)]]
    cl.enqueue_copy(queue, found, images[1], origin=(0, 0), region=shape)
    assert np.array_equal(found, second)


def test_a_program_may_have_its_own_function_with_the_name_of_one_that_clang_lacks(queue):
    source = "int work_group_reduce_mul(int x) { return 2 * x; } kernel void k(global int *p) { *p = work_group_reduce_mul(4); }"
    out = np.zeros(1, np.int32)
    run(queue, build(queue, source, "-cl-std=CL3.0"), out)
    assert out[0] == 8


def test_a_sub_group_may_have_barriers_that_the_others_skip(queue, device_width):
    source = """kernel void k(global int *out) {
        for (int round = get_sub_group_id(); round < 2; round++) {
            sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
            out[get_global_id(0)] += 1;
        }
    }"""
    out = np.zeros(3 * device_width, np.int32)
    run(queue, build(queue, source, "-cl-std=CL3.0"), out, items=len(out), group=len(out))
    assert out.tolist() == np.repeat([2, 1, 0], device_width).tolist()
