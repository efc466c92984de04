"""Integers of other widths than 8, 16, 32 and 64 bits, against Python's."""

import random
import subprocess
import sys

import numpy as np
import pyopencl as cl
import pytest
from kernels import build, run, value

TYPES = [("long long", 128), ("__int128", 128), *((f"_BitInt({bits})", bits) for bits in [4, 24, 33, 48, 65, 100])]


def signed(x, bits):
    return (x + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def quotient(x, y):
    return abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)


def operands(bits):
    """Pairs of every length, with runs of ones and zeros that provoke carries and corrections."""
    generator = random.Random(bits)

    def number():
        words = [generator.choice([0, 1, 2**31, 2**32 - 1, generator.getrandbits(32)]) for _ in range(8)]
        pattern = generator.choice([sum(word << 32 * at for at, word in enumerate(words)), generator.getrandbits(256)])
        length = generator.choice([bits, 64, generator.randint(1, bits)])
        return pattern % 2**length * generator.choice([1, 1, -1]) % 2**bits

    return [(number(), number() or 1) for _ in range(2000)]


def as_words(numbers, count):
    return np.array([[x >> 64 * at & 2**64 - 1 for at in range(count)] for x in numbers], np.uint64)


def from_words(row):
    return sum(int(word) << 64 * at for at, word in enumerate(row))


def check(queue, name, bits, is_signed, cases):
    """Each case is an expression in `x`, `y` and the shift count `n`, and its value in Python."""
    kind = "signed" if is_signed else "unsigned"
    lines = "".join(f"r[{at}] = (unsigned {name})({text});\n" for at, (text, _) in enumerate(cases))
    source = f"""typedef {kind} {name} T;
    kernel void k(global unsigned long long *pairs, global unsigned long long *r) {{
        size_t i = get_global_id(0);
        T x = pairs[2 * i], y = pairs[2 * i + 1], t;
        uint n = (uint)pairs[2 * i + 1] % {bits};
        r += i * {len(cases)};
        {lines}
    }}"""
    pairs = operands(bits)
    results = np.zeros((len(pairs), len(cases), 2), np.uint64)
    run(queue, build(queue, source), as_words([x for pair in pairs for x in pair], 2), results, items=len(pairs))
    for (x, y), row in zip(pairs, results, strict=True):
        n = y % 2**32 % bits
        x, y = (signed(x, bits), signed(y, bits)) if is_signed else (x, y)
        for (text, compute), found in zip(cases, row, strict=True):
            expected = compute(x, y, n)
            assert expected is None or from_words(found) == expected % 2**bits, f"{text} for {x}, {y}"


@pytest.mark.parametrize("is_signed", [False, True])
@pytest.mark.parametrize(("name", "bits"), TYPES)
def test_arithmetic(queue, name, bits, is_signed):
    least, greatest = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if is_signed else (0, 2**bits - 1)
    cases = [
        ("x + y", lambda x, y, n: x + y),
        ("x - y", lambda x, y, n: x - y),
        ("x * y", lambda x, y, n: x * y),
        ("x / y", lambda x, y, n: quotient(x, y) if quotient(x, y) <= greatest else None),
        ("x % y", lambda x, y, n: x - quotient(x, y) * y if quotient(x, y) <= greatest else None),
        ("x / (T)7", lambda x, y, n: quotient(x, 7)),
        ("-x ^ ~y | x & y", lambda x, y, n: -x ^ ~y | x & y),
        ("x << n", lambda x, y, n: x << n),
        ("x >> n", lambda x, y, n: x >> n),
        ("(x < y) + 2 * (x == y) + 4 * (x >= y)", lambda x, y, n: (x < y) + 2 * (x == y) + 4 * (x >= y)),
        ("n & 1 ? x++ : y / (T)3", lambda x, y, n: x if n & 1 else quotient(y, 3)),
        ("x -= (T)(n & 1)", lambda x, y, n: x),
        ("(short)x", lambda x, y, n: signed(x, 16)),
        ("__builtin_add_overflow(x, y, &t)", lambda x, y, n: not least <= x + y <= greatest),
        ("__builtin_sub_overflow(x, y, &t)", lambda x, y, n: not least <= x - y <= greatest),
        ("__builtin_mul_overflow(x, y, &t)", lambda x, y, n: not least <= x * y <= greatest),
        ("t", lambda x, y, n: x * y),
        ("__builtin_elementwise_add_sat(x, y)", lambda x, y, n: min(max(x + y, least), greatest)),
        ("__builtin_elementwise_sub_sat(x, y)", lambda x, y, n: min(max(x - y, least), greatest)),
        ("__builtin_elementwise_max(x, y)", lambda x, y, n: max(x, y)),
        ("__builtin_elementwise_bitreverse(x)", lambda x, y, n: int(f"{x % 2**bits:0{bits}b}"[::-1], 2)),
    ]
    if is_signed:
        cases.append(("__builtin_elementwise_abs(x)", lambda x, y, n: abs(x)))
    else:
        cases += [
            ("__builtin_popcountg(x)", lambda x, y, n: x.bit_count()),
            ("__builtin_clzg(y)", lambda x, y, n: bits - y.bit_length()),
            ("__builtin_ctzg(y)", lambda x, y, n: (y & -y).bit_length() - 1),
            ("__builtin_elementwise_fshl(x, y, y)", lambda x, y, n: (x << bits | y) << y % bits >> bits),
            ("__builtin_elementwise_fshr(x, y, y)", lambda x, y, n: (x << bits | y) >> y % bits),
        ]
    check(queue, name, bits, is_signed, cases)


def rounded(x, digits):
    """To the nearest number with that many binary digits, ties to even."""
    unit = 2 ** max(abs(x).bit_length() - digits, 0)
    whole, rest = divmod(x, unit)
    return (whole + (2 * rest + whole % 2 > unit)) * unit


@pytest.mark.parametrize("is_signed", [False, True])
@pytest.mark.parametrize(("real", "digits"), [("float", 24), ("double", 53)])
@pytest.mark.parametrize(("name", "bits"), [TYPES[0], TYPES[3], TYPES[5], TYPES[7]])
def test_conversions(queue, name, bits, real, digits, is_signed):
    def fitting(x):
        return x if x < 2 ** (bits - is_signed) else None

    cases = [
        (f"(T)({real})x", lambda x, y, n: fitting(rounded(x, digits))),
        (f"(T)(({real})x * 0x1p-5f)", lambda x, y, n: fitting(rounded(x, digits)) and quotient(rounded(x, digits), 32)),
    ]
    check(queue, name, bits, is_signed, cases)


X, Y = 0xFEDCBA9876543210, 0x123456789ABCDEF1


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a[0] = (1ULL << (a[8] * 8)) - 1;", -1),
        ("a[0] = x * 6364136223846793005ULL + 1ULL;", X * 6364136223846793005 + 1),
        ("a[0] = x % 1000000007ULL + (long)x / -3LL;", X % 1000000007 + quotient(signed(X, 64), -3)),
        ("a[0] = (__uint128_t)x * y % (y - 2);", X * Y % (Y - 2)),
        ("a[0] = min(x, 5ULL) + rotate(y, 64ULL) + mul_hi(x, 4ULL);", 5 + Y + 3),
        ("a[0] = (long4)(5, 6, 7, 8)[a[2] & 3ULL] + a[a[3] + 1LL];", 11),
        ("switch (a[3] + 0LL) { case 0: a[0] = 5; break; case 3: a[0] = 6; break; default: a[0] = 7; }", 6),
        ("switch (a[3] + (1ULL << 64)) { case 0: a[0] = 5; break; case 3: a[0] = 6; break; default: a[0] = 7; }", 7),
        ("switch (-a[3] + 0LL) { case 3: case (ulong)-3: a[0] = 5; break; case -3: a[0] = 6; }", 6),
        ("switch ((_BitInt(33))-a[3]) { case 3: a[0] = 5; break; case -3: a[0] = 6; }", 6),
        ("a[0] = table[a[1]].wide >> 60 ^ table[a[1]].odd;", (-5 << 70 | 9) >> 60 ^ -2),
        ("S s = table[a[0]]; for (int i = 0; i < a[9]; i++) s = next(s); a[0] = s.wide >> 64;", 3**9 * X >> 64),
        ("local long long l[4]; l[a[1]] = -x; l[2] = 1; barrier(CLK_LOCAL_MEM_FENCE); a[0] = l[1] + l[a[2]];", 1 - X),
        ("Two v = {x, y}; v[a[1]] <<= 8; v = v.yx * v; a[0] = (v > 0 ? v : -v)[a[0]] >> 64;", None),
    ],
)
def test_long_long_in_programs(queue, body, expected):
    before = f"""typedef struct {{ char c; long long wide; _BitInt(24) odd; }} S;
        typedef long long Two __attribute__((ext_vector_type(2)));
        constant S table[] = {{{{1, {X}ULL, 0}}, {{2, -5 * (1LL << 70) | 9, -2}}}};
        S next(S s) {{ s.wide *= 3; return s; }}"""
    expected = abs(signed(X * Y << 8, 128)) >> 64 if expected is None else expected
    assert value(queue, f"ulong x = a[0] + {X}UL, y = a[0] + {Y}; {body}", before) == signed(expected, 64)


def test_long_long_as_an_argument(queue):
    result = np.zeros(1, np.uint64)
    program = build(queue, "kernel void k(global ulong *p, char c, unsigned long long x) { *p = (x >> 32) + c; }")
    run(queue, program, result, np.int8(1), (X << 32).to_bytes(16, "little"))
    assert result[0] == X + 1


def test_printf_takes_long_long(on_clinker):
    script = """import pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(False))
source = 'kernel void k() { printf("%llx %lld %d", 3ULL << 40, -5LL, 7); }'
cl.Program(queue.context, source).build().k(queue, (1,), None).wait()"""
    assert on_clinker(sys.executable, "-c", script).stdout == "30000000000 -5 7"


@pytest.mark.parametrize("bits", [1, 4, 24, 33, 48, 56, 128, 200])
def test_spirv_with_any_width(queue, tmp_path, bits):
    """A store must spare the bytes after the integer, and a load must ignore them."""
    (tmp_path / "k.spvasm").write_text(f"""
        OpCapability Addresses  OpCapability Kernel  OpCapability Int64  OpCapability ArbitraryPrecisionIntegersINTEL
        OpExtension "SPV_INTEL_arbitrary_precision_integers"  %std = OpExtInstImport "OpenCL.std"
        OpMemoryModel Physical64 OpenCL  OpEntryPoint Kernel %k "k"
        %void = OpTypeVoid  %odd = OpTypeInt {bits} 0  %twice = OpTypeInt {2 * bits} 0  %pair = OpTypeVector %odd 2
        %long = OpTypeInt 64 0  %one = OpConstant %long 1  %pointer = OpTypePointer CrossWorkgroup %odd
        %type = OpTypeFunction %void %pointer %pointer
        %k = OpFunction %void None %type  %p = OpFunctionParameter %pointer  %q = OpFunctionParameter %pointer
        %entry = OpLabel  %x = OpLoad %odd %p  %y = OpLoad %odd %q
        %wide_x = OpSConvert %twice %x  %wide_y = OpUConvert %twice %y  %product = OpIMul %twice %wide_x %wide_y
        %halves = OpBitcast %pair %product  %high = OpVectorExtractDynamic %odd %halves %one
        %least = OpExtInst %odd %std s_min %x %y  %rest = OpSMod %odd %x %y
        OpStore %p %high  %sum = OpIAdd %odd %least %rest  OpStore %q %sum  OpReturn  OpFunctionEnd""")
    subprocess.run(["spirv-as", "--target-env", "spv1.2", "k.spvasm", "-o", "k.spv"], cwd=tmp_path, check=True)
    program = cl.Program(queue.context, (tmp_path / "k.spv").read_bytes()).build()
    after = 2**256 - 2 ** (8 * -(-bits // 8))
    for x, y in operands(bits)[:40]:
        p, q = as_words([x | after], 4), as_words([y | after], 4)
        run(queue, program, p, q)
        x, signed_y = signed(x, bits), signed(y, bits)
        assert from_words(p[0]) == (x * y >> bits) % 2**bits | after
        assert from_words(q[0]) == (min(x, signed_y) + x % signed_y) % 2**bits | after
