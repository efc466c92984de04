"""`long` at the borders between its two words, which is where a device without 64-bit integers can go wrong."""

import math
from fractions import Fraction

import numpy as np
import pyopencl as cl
import pytest
from kernels import build, run

WRAP = 2**64
BORDERS = sorted(
    {
        (sign * (2**bit + step)) % WRAP
        for bit in (0, 23, 24, 31, 32, 33, 53, 62, 63)
        for step in (-1, 0, 1)
        for sign in (1, -1)
    }
)
# Just past a tie between two floats, by a bit that only the low word holds.
NUMBERS = [*BORDERS, 2**60 + 2**36, 2**60 + 2**36 + 1, 2**63 + 2**39 + 1, 0x0123456789ABCDEF, 10**19]


def signed(x):
    return x - WRAP * (x >> 63)


def quotient(x, y):
    return math.trunc(Fraction(x, y))


def nearest_float(x):
    step = 2 ** max(abs(x).bit_length() - 24, 0)
    return int(np.float32(round(Fraction(x, step)) * step).view(np.uint32))


OPERATIONS = {
    "x + y": lambda x, y: x + y,
    "x - y": lambda x, y: x - y,
    "x * y": lambda x, y: x * y,
    "(long)(int)x * (int)y": lambda x, y: signed(x << 32 & WRAP - 1) * signed(y << 32 & WRAP - 1) >> 64,
    "(long)(int)x * 8": lambda x, _: signed(x << 32 & WRAP - 1) >> 29,
    "mul_hi(x, y)": lambda x, y: x * y >> 64,
    "y ? x / y : 0": lambda x, y: y and x // y,
    "y ? x % y : 0": lambda x, y: y and x % y,
    "y + 1 > 1 ? (long)x / (long)y : 0": lambda x, y: quotient(signed(x), signed(y)) if 0 < y < WRAP - 1 else 0,
    "x / 7 ^ y % 1000000007 ^ x / 0xfffffffffffffffd": lambda x, y: x // 7 ^ y % 1000000007 ^ x // (WRAP - 3),
    "(long)x / -10 ^ (long)y / 4294967296": lambda x, y: quotient(signed(x), -10) ^ quotient(signed(y), 2**32),
    "x << y": lambda x, y: x << y % 64,
    "x >> y": lambda x, y: x >> y % 64,
    "(long)x >> y": lambda x, y: signed(x) >> y % 64,
    "(x < y) + 2 * ((long)x < (long)y) + 4 * (x == y)": lambda x, y: (
        (x < y) + 2 * (signed(x) < signed(y)) + 4 * (x == y)
    ),
    "min(x, y) ^ max((long)x, (long)y)": lambda x, y: min(x, y) ^ max(signed(x), signed(y)),
    "as_uint((float)x)": lambda x, _: nearest_float(x),
    "as_uint((float)(long)x)": lambda x, _: nearest_float(signed(x)),
    "(ulong)convert_float_rtz(x)": lambda x, _: x >> (cut := max(x.bit_length() - 24, 0)) << cut,
    "(long)((int)x % 4096 * -0x1.8p20f)": lambda x, _: (
        int(math.fmod(signed(x << 32 & WRAP - 1) >> 32, 4096)) * -3 << 19
    ),
    "({ switch (x) { case 1: y++; case 1L << 32: y *= 3; break; case -1: y = 5; } y; })": (
        lambda x, y: {1: 3 * y + 3, 2**32: 3 * y, WRAP - 1: 5}.get(x, y)
    ),
}


@pytest.mark.parametrize("expression", OPERATIONS)
def test_an_operation_is_exact(queue, expression):
    pairs = [(x, y) for x in NUMBERS for y in NUMBERS]
    source = f"""kernel void k(global ulong2 *in, global ulong *out) {{
        ulong x = in[get_global_id(0)].x, y = in[get_global_id(0)].y;
        out[get_global_id(0)] = {expression};
    }}"""
    results = np.zeros(len(pairs), np.uint64)
    run(queue, build(queue, source), np.array(pairs, np.uint64), results, items=len(pairs))
    for pair, got in zip(pairs, results.tolist(), strict=True):
        assert got == OPERATIONS[expression](*pair) % WRAP, pair


def test_local_atomics_lose_no_update(queue):
    source = """kernel void k(global ulong *out) {
        local ulong cells[3];
        if (get_local_id(0) == 0) cells[0] = cells[1] = cells[2] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[3 + get_local_id(0)] = atom_add(cells, 0xffffffffUL);
        if (get_local_id(0) % 3) atom_max(cells + 1, get_local_id(0) << 31);
        for (ulong seen = 0, wanted = 1; seen != wanted;) {
            wanted = seen;
            seen = atom_cmpxchg(cells + 2, wanted, wanted + (3UL << 31));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) < 3) out[get_local_id(0)] = cells[get_local_id(0)];
    }"""
    if "cl_khr_int64_base_atomics" not in queue.device.extensions:
        with pytest.raises(cl.Error, match="atom_add"):
            build(queue, source)
        return
    out = np.zeros(103, np.uint64)
    run(queue, build(queue, source), out, items=100, group=100)
    assert out[:3].tolist() == [100 * 0xFFFFFFFF, 98 << 31, 300 << 31]
    assert sorted(out[3:].tolist()) == [count * 0xFFFFFFFF for count in range(100)]
