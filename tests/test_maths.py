"""The maths built-ins on the device, against extended precision, within the specification's ULP table."""

import itertools

import mpmath
import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest

WIDE = np.longdouble
PI = 4 * np.arctan(WIDE(1))
TYPES = {"float": np.float32, "double": np.float64}


def from_mpmath(function, limit, at_infinity):
    """Lifts `function` to arrays. Past `limit` it equals `at_infinity`, a pair for the two signs."""

    def one(x):
        if not abs(x) < limit:
            return x if np.isnan(x) else at_infinity[int(x > 0)]
        with mpmath.workprec(80):
            return WIDE(mpmath.nstr(function(mpmath.mpf(float(x))), 25))

    return lambda x: np.array([one(value) for value in x], WIDE)


def sinpi(x):
    turn = np.fmod(np.abs(x), 2)
    half = np.fmod(turn, 1)
    size = np.sin(PI * np.minimum(half, 1 - half))
    return np.where((turn > 1) & (size != 0), -size, size) * np.copysign(1, x)


def cospi(x):
    return np.sin(PI * (0.5 - np.abs(np.abs(np.fmod(np.abs(x), 2) - 1) - 1)))


def tgamma(x):
    poles = (x <= 0) & (x == np.floor(x))
    values = from_mpmath(mpmath.gamma, 400, (0, np.inf))(np.where(poles, 1, x))
    return np.where(x == 0, 1 / x, np.where(poles, np.nan, np.where(x < 0, np.copysign(values, sinpi(x)), values)))


def remainder(x, y):
    rest = np.fmod(np.abs(x), 2 * np.abs(y))
    rest = np.where(rest <= np.abs(y) / 2, rest, rest - np.where(rest < 1.5 * np.abs(y), 1, 2) * np.abs(y))
    return rest * np.copysign(1, x)


def degree(y):
    return np.trunc(np.clip(np.nan_to_num(y), -2000, 2000))


def rootn(x, y):
    n = degree(y)
    size = np.abs(x) ** (1 / n)
    return np.where(n % 2 == 1, np.copysign(size, x), np.where((n == 0) | (x < 0), np.nan, size))


N = "(isnan(y) ? 0 : (int)clamp(y, (T)-2000, (T)2000))"
SAME_NAME = {"cbrt": 2, "cos": 4, "cosh": 4, "exp": 3, "exp2": 3, "expm1": 3, "log": 3, "log10": 3, "log1p": 2}
SAME_NAME |= {"log2": 3, "sin": 4, "sinh": 4, "tan": 5, "tanh": 5, "acos": 4, "acosh": 4, "asin": 4, "asinh": 4}
SAME_NAME |= {"atan": 5, "atanh": 5, "floor": 0, "ceil": 0, "trunc": 0, "rint": 0}

# An expression of x and y, its bound in ULP (or the bounds for float and double), and its reference.
FUNCTIONS = [
    *[(f"{name}(x)", bound, getattr(np, name)) for name, bound in SAME_NAME.items()],
    ("sqrt(x)", (3, 0.501), np.sqrt),
    ("rsqrt(x)", 2, lambda x: 1 / np.sqrt(x)),
    ("exp10(x)", 3, lambda x: 10**x),
    ("sinpi(x)", 4, sinpi),
    ("cospi(x)", 4, cospi),
    ("tanpi(x)", 6, lambda x: sinpi(x) / cospi(x)),
    ("asinpi(x)", 5, lambda x: np.asin(x) / PI),
    ("acospi(x)", 5, lambda x: np.acos(x) / PI),
    ("atanpi(x)", 5, lambda x: np.atan(x) / PI),
    ("erf(x)", 16, lambda x: np.copysign(from_mpmath(mpmath.erf, 30, (-1, 1))(x), x)),
    ("erfc(x)", 16, from_mpmath(mpmath.erfc, 30, (2, 0))),
    ("tgamma(x)", 16, tgamma),
    ("round(x)", 0, lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x)),
    ("logb(x)", 0, lambda x: np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log(np.abs(x)))),
    ("x / y", (2.5, 0.501), np.divide),
    ("atan2(x, y)", 6, np.atan2),
    ("atan2pi(x, y)", 6, lambda x, y: np.atan2(x, y) / PI),
    ("hypot(x, y)", 4, np.hypot),
    ("pow(x, y)", 16, np.power),
    (f"pown(x, {N})", 16, lambda x, y: x ** degree(y)),
    (f"rootn(x, {N})", 16, rootn),
    (f"ldexp(x, {N})", 0.5, lambda x, y: np.ldexp(x, degree(y).astype(int))),
    ("fmod(x, y)", 0, np.fmod),
    ("remainder(x, y)", 0, remainder),
]


def flushes(queue, dtype):
    """Whether the device may take a denormal for zero."""
    config = queue.device.single_fp_config if dtype == np.float32 else queue.device.double_fp_config
    return not config & cl.device_fp_config.DENORM


def inputs(queue, dtype):
    """Pairs of special values, then of random ones: any bit pattern, moderate sizes, near 1, near multiples of pi."""
    random, info, count = np.random.default_rng(7), np.finfo(dtype), 1024
    special = [0, 0.5, 1, 1.5, 2, 3, 88.7, 709.7, 2.0**info.nmant, info.max, info.tiny, np.inf, np.nan]
    special = np.array(list(itertools.product(special + [-value for value in special], repeat=2)))
    columns = []
    for column in special.T:
        sizes = [
            np.frombuffer(random.bytes(count * info.bits // 8), dtype),
            random.uniform(0, 2, count),
            random.uniform(0, 40, count),
            2 ** random.uniform(-30, 11, count),
            1 + random.uniform(-1, 1, count) ** 9,
            random.integers(1, 1 << 19, count) * np.pi / 2,
        ]
        signed = random.permutation(np.concatenate(sizes)) * random.choice([-1, 1], len(sizes) * count)
        values = np.concatenate([column, signed]).astype(dtype)
        columns.append(np.where((np.abs(values) < info.tiny) & flushes(queue, dtype), dtype(0) * values, values))
    return columns


def evaluate(queue, type_name, expression, x, y, options=()):
    source = f"""typedef {type_name} T;
        kernel void evaluate(global T *out, global const T *xs, global const T *ys) {{
            T x = xs[get_global_id(0)], y = ys[get_global_id(0)];
            out[get_global_id(0)] = {expression};
        }}"""
    arrays = [cl_array.to_device(queue, values) for values in (x, x, y)]
    cl.Program(queue.context, source).build(list(options)).evaluate(queue, x.shape, None, *(a.data for a in arrays))
    return arrays[0].get()


def errors_in_ulp(queue, got, exact):
    info = np.finfo(got.dtype)
    finite = np.clip(got.astype(WIDE), -(WIDE(2) ** info.maxexp), WIDE(2) ** info.maxexp)
    exponent = np.where(exact == 0, info.minexp, np.maximum(np.frexp(exact)[1] - 1, info.minexp))
    errors = np.nan_to_num(np.ldexp(np.abs(finite - exact), info.nmant - exponent), nan=np.inf, posinf=np.inf)
    errors[(np.isnan(got) & np.isnan(exact)) | (np.isinf(got) & (got == exact.astype(got.dtype)))] = 0
    if flushes(queue, got.dtype):
        errors[(np.abs(exact) < info.tiny) & (got == 0)] = 0
    errors[(exact == 0) & (np.signbit(got) != np.signbit(exact))] = np.inf
    return errors


def check(queue, got, exact, bound, x, y):
    errors = errors_in_ulp(queue, got, exact)
    worst = errors.argmax()
    assert errors[worst] <= bound, f"x = {x[worst]!r}, y = {y[worst]!r} gave {got[worst]!r}, not {exact[worst]!r}"


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("type_name", TYPES)
@pytest.mark.parametrize(("expression", "bound", "reference"), FUNCTIONS, ids=[f[0].split("(")[0] for f in FUNCTIONS])
def test_accuracy(queue, type_name, expression, bound, reference):
    x, y = inputs(queue, TYPES[type_name])
    operands = [x.astype(WIDE), y.astype(WIDE)] if "y" in expression else [x.astype(WIDE)]
    bound = bound[type_name == "double"] if isinstance(bound, tuple) else bound
    check(queue, evaluate(queue, type_name, expression, x, y), reference(*operands), bound, x, y)


@pytest.mark.parametrize(("expression", "reference"), [("x / y", np.divide), ("sqrt(x)", lambda x, _: np.sqrt(x))])
def test_correct_rounding_on_request(queue, expression, reference):
    x, y = inputs(queue, np.float32)
    got = evaluate(queue, "float", expression, x, y, ["-cl-fp32-correctly-rounded-divide-sqrt"])
    check(queue, got, reference(x.astype(WIDE), y.astype(WIDE)), 0.5, x, y)


def test_fma_rounds_once(queue):
    """The addend cancels the product, lies on either side of its last bit, or far from it."""
    x, y = inputs(queue, np.float32)
    # Short significands make exact ties.
    x, y = (np.concatenate([each, (each.view(np.uint32) & 0xFFFFF000).view(np.float32)]) for each in (x, y))
    factors = [-1, 1, 0, -(1 + 2**-23), 2**-24, -(2**-25), 2**-47, -(2**-70), 2**24, -(2**25), 2**31, np.inf]
    for factor in map(np.float32, factors):
        z = x * y * factor
        got = evaluate(queue, "float", f"fma(x, y, x * y * as_float({factor.view(np.uint32)}u))", x, y)
        # A double holds the product, and a sum that is rounded to odd stands for the exact one.
        product = x.astype(np.float64) * y
        total = product + z
        error = (product - (total - (total - product))) + (z - (total - product))
        is_even = (total.view(np.uint64) & 1 == 0) & (np.abs(error) > 0)
        expected = np.where(is_even, np.nextafter(total, np.copysign(np.inf, error)), total).astype(np.float32)
        is_tiny = [(np.abs(each) < np.finfo(np.float32).tiny) & (each != 0) for each in (product, z, total)]
        is_right = (got.view(np.uint32) == expected.view(np.uint32)) | np.isnan(got) & np.isnan(expected)
        wrong = ~is_right & ~np.any(is_tiny, axis=0)
        assert not wrong.any(), (x[wrong][0], y[wrong][0], z[wrong][0], got[wrong][0])
