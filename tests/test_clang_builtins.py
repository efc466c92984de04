"""Clang's `__builtin_*`, `__sync_*` and `__atomic_*` functions, which become LLVM's intrinsics and instructions."""

import math

import numpy as np
import pytest
from kernels import build, run

INF, NAN = math.inf, math.nan


def results(queue, real, expressions):
    """The expressions' values. They may use `x` = 0.75, `y` = -2.5, `zero`, `inf`, `nan` and `n` = 3."""
    lines = "".join(f"r[{at}] = {text};\n" for at, text in enumerate(expressions))
    source = f"""typedef {real} T; typedef {real}4 T4;
    kernel void k(global T *r) {{
        T x = r[0], y = r[1], zero = r[2], inf = r[3], nan = r[4], s, c;
        int n = r[5], e;
        uint u, bytes[2] = {{0x04030201, n}};
        int4 v = (int4)(n, -5, 6, 2);
        T4 w = (T4)(x, y, 4, 2);
        {lines}
    }}"""
    numbers = np.array([0.75, -2.5, 0, INF, NAN, 3, *[0] * len(expressions)], {"float": np.float32}.get(real, float))
    run(queue, build(queue, source), numbers)
    return dict(zip(expressions, numbers, strict=False))


@pytest.mark.parametrize(("real", "suffix"), [("float", "f"), ("double", "")])
def test_maths(queue, real, suffix):
    names = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt erf"
    cases = {f"{name}@(x)": getattr(math, name)(0.75) for name in [*names.split(), "erfc", "lgamma"]}
    cases |= {f"{name}@(x, y)": getattr(math, name)(0.75, -2.5) for name in ["atan2", "pow", "hypot", "copysign"]}
    cases |= {f"{name}@(y, x)": getattr(math, name)(-2.5, 0.75) for name in ["fmod", "remainder"]}
    cases |= {f"{name}@(y)": -2 for name in ["ceil", "trunc", "rint", "nearbyint", "roundeven", "lrint", "llrint"]}
    cases |= {f"{name}@(y)": -3 for name in ["floor", "round", "lround", "llround"]}
    cases |= {f"{name}@(x, n)": 6 for name in ["ldexp", "scalbn", "scalbln"]}
    cases |= {"acosh@(n)": math.acosh(3), "tgamma@(x)": math.gamma(0.75), "exp10@(x)": 10**0.75, "powi@(y, n)": -15.625}
    cases |= {"fdim@(x, y)": 3.25, "ilogb@(y)": 1, "logb@(x)": -1, "nextafter@(x, y) < x": 1, "fma@(x, y, n)": 1.125}
    cases |= {"frexp@(y, &e)": -0.625, "abs(e)": 2, "modf@(y, &s)": -0.5, "fabs@(s)": 2, "remquo@(y, x, &e)": -0.25}
    cases |= {"canonicalize@(y)": -2.5, "fmin@(nan, x)": 0.75, "fmaximum_num@(y, nan)": -2.5}
    expected = {"__builtin_" + text.replace("@", suffix): wanted for text, wanted in cases.items()}
    expected[f"(__builtin_sincos{suffix}(x, &s, &c), s + 2 * c)"] = math.sin(0.75) + 2 * math.cos(0.75)
    assert results(queue, real, expected) == pytest.approx(expected, rel=1e-5 if suffix else 1e-13)


@pytest.mark.parametrize("real", ["float", "double"])
def test_classes(queue, real):
    prefix, least = ("FLT", "as_float(n)") if real == "float" else ("DBL", "as_double((long)n)")
    # A negation may flush it.
    negative = "as_float(n | INT_MIN)" if real == "float" else "as_double(n | LONG_MIN)"
    numbers = ["nan", "-inf", "y", negative, "-zero", "zero", least, f"{prefix}_MIN + zero", "inf"]
    expected = {
        " + ".join(f"(__builtin_isfpclass({number}, {1 << bit}) << {bit})" for bit in range(10)): 2 << at
        for at, number in enumerate(numbers)
    }
    expected |= {"__builtin_isnan(nan) + __builtin_isfinite(x) + __builtin_isinf(x) + __builtin_isnormal(zero)": 2}
    expected |= {"__builtin_isinf_sign(-inf)": -1, "__builtin_fpclassify(1, 2, 3, 4, 5, y)": 3}
    assert results(queue, real, expected) == expected


def test_vectors_and_bits(queue):
    reductions = {"add": 6, "mul": -180, "and": 2, "or": -1, "xor": 3 ^ -5 ^ 6 ^ 2, "min": -5, "max": 6}
    expected = {f"__builtin_reduce_{name}(v)": wanted for name, wanted in reductions.items()} | {
        "__builtin_reduce_min(as_uint4(v))": 2,
        "__builtin_reduce_max(w) + __builtin_reduce_minimum(w)": 1.5,
        "isnan(__builtin_reduce_maximum((T4)(x, nan, y, y)))": 1,
        "isnan(__builtin_elementwise_minimum(w, (T4)nan).y)": 1,
        "signbit(__builtin_elementwise_minimum(zero, -zero)) + 2 * signbit(__builtin_elementwise_maximum(-zero, zero))": 1,
        "__builtin_elementwise_ldexp(w, v).z + __builtin_elementwise_abs(v).y": 261,
        "__builtin_elementwise_sub_sat((uint2)n, (uint2)(1, 9)).y + __builtin_elementwise_popcount(v).y": 31,
        "__builtin_add_overflow(-n, 2u, &u) + __builtin_mul_overflow((long)-n, (ulong)n, &e) + e": -8,
        "__builtin_bswap16(n) + __builtin_bitreverse8(n) + __builtin_rotateleft8(n, 7)": 0x300 + 0xC0 + 0x81,
        "__builtin_popcountll(n) + __builtin_ctzll(n * 4) + __builtin_llabs(-n) + __builtin_parity(n)": 7,
        "__builtin_clrsb(-n) + __builtin_ffsl(n * 8)": 33,
        "__builtin_expect_with_probability(n, 3, .9) + __builtin_flt_rounds()": 4,
        "(__builtin_assume(n), __builtin_prefetch(bytes), n ? 0 : __builtin_trap(), n)": 3,
        "__builtin_dynamic_object_size(bytes + n % 2, 2) <= 4 && __builtin_object_size(bytes + n % 2, 0) >= 4": 1,
        "*__builtin_align_down((uchar *)bytes + n, 2)": 3,
        "(__builtin_memcmp(bytes, bytes + 1, n) < 0) + 2 * !__builtin_memcmp((char *)bytes + 2, bytes + 1, n - 2)": 3,
        "(__builtin_memmove((char *)bytes + 1, bytes, n), bytes[0] >> 8)": 0x030201,
    }
    assert results(queue, "float", expected) == expected


@pytest.mark.parametrize("space", ["global", "local", "private"])
@pytest.mark.parametrize("name", ["char", "ushort", "int"])
def test_each_atomic_operation(queue, name, space):
    cases = {
        "__sync_fetch_and_nand(p, 6)": ~(12 & 6),
        "__sync_fetch_and_sub(p, 13)": -1,
        "__atomic_fetch_max(p, 20, __ATOMIC_SEQ_CST)": 20,
        "__atomic_fetch_min(p, -1, __ATOMIC_RELAXED)": 12 if name == "ushort" else -1,
        "__sync_lock_test_and_set(p, 5)": 5,
        "__sync_val_compare_and_swap(p, 12, 7)": 7,
        "__sync_val_compare_and_swap(p, 11, 7)": 12,
        "__atomic_load_n(p, __ATOMIC_ACQUIRE)": 12,
        "(__atomic_store_n(p, 9, __ATOMIC_RELEASE), __atomic_thread_fence(__ATOMIC_SEQ_CST), 12)": 9,
    }
    count = len(cases)
    lines = "".join(f"r[{count + at}] = {text}; p++;\n" for at, text in enumerate(cases))
    source = f"""kernel void k(global {name} *r) {{
        {f"global {name} *cells = r" if space == "global" else f"{space} {name} cells[{count}]"};
        for (int i = 0; i < {count}; i++) cells[i] = 12;
        {space} {name} *p = cells;
        {lines}
        for (int i = 0; i < {count}; i++) r[i] = cells[i];
    }}"""
    numbers = np.zeros(2 * count, {"char": np.int8, "ushort": np.uint16, "int": np.int32}[name])
    run(queue, build(queue, source), numbers)
    assert list(numbers) == list(np.array([*cases.values(), *[12] * count]).astype(numbers.dtype))


def test_atomics_under_contention(queue):
    source = """kernel void k(global ushort *counts, global float *reals) {
        size_t i = get_global_id(0);
        __sync_fetch_and_add(counts + i % 4, 1);
        __atomic_fetch_add(reals, 0.5f, __ATOMIC_RELAXED);
        __atomic_fetch_sub(reals + 1, 2.0f, __ATOMIC_RELAXED);
        __atomic_fetch_max(reals + 2, (float)i, __ATOMIC_RELAXED);
    }"""
    counts, reals = np.zeros(4, np.uint16), np.zeros(3, np.float32)
    run(queue, build(queue, source), counts, reals, items=4096)
    assert (list(counts), list(reals)) == ([1024] * 4, [2048, -8192, 4095])
