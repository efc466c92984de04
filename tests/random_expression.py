"""Random scalar expressions of OpenCL C, with the exact value that each must have.

A value is a Python integer, a NumPy float, or None where the specification leaves it open.
"""

import math
import operator
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

INTEGERS = {
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
}
FLOATS = {"half": np.float16, "float": np.float32, "double": np.float64}
TYPES = INTEGERS | FLOATS
BITS = {kind: 8 * np.dtype(dtype).itemsize for kind, dtype in TYPES.items()}
RANGES = {kind: (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)) for kind, dtype in INTEGERS.items()}
LEAST_NORMAL = {kind: np.finfo(dtype).tiny for kind, dtype in FLOATS.items()}
VARIABLES = "abc"

SPECIAL_INTEGERS = [0, 0, 1, 1, -1, -1, 2, -2, 3, 5, 7, -7, 8, 24, 33]
SPECIAL_INTEGERS += [(1 << top) + step for top in (4, 5, 7, 8, 15, 16, 24, 31, 32, 63) for step in (-1, 0, 1)]
SPECIAL_FLOATS = [0.0, -0.0, 0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 2.5, -7.25, 255.0, math.inf, -math.inf, math.nan]


def fit(kind, value):
    """As a cast would, apart from what may have been a denormal, which a device may flush."""
    if value is None:
        return None
    if kind in INTEGERS:
        return (value - RANGES[kind][0]) % (1 << BITS[kind]) + RANGES[kind][0]
    if isinstance(value, int):
        value = np.int64(value) if value < 0 else np.uint64(value)
    rounded = FLOATS[kind](value)
    return None if value != 0 and abs(rounded) <= LEAST_NORMAL[kind] else rounded


def saturate(kind, value):
    return min(max(value, RANGES[kind][0]), RANGES[kind][1])


def truncate(kind, value):
    if kind in FLOATS or isinstance(value, int):
        return value
    return int(value) if np.isfinite(value) and saturate(kind, int(value)) == int(value) else None


def truncate_saturating(kind, value):
    return 0 if math.isnan(value) else saturate(kind, int(min(max(value.item(), -(2**70)), 2**70)))


def quotient(kind, x, y):
    if y == 0 or (x, y) == (RANGES[kind][0], -1):
        return None
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def remainder(kind, x, y):
    whole = quotient(kind, x, y)
    return None if whole is None else x - whole * y


def unsigned(kind, x):
    return x % (1 << BITS[kind])


def shift_count(kind, y):
    return y % max(BITS[kind], 32)


def rotate(kind, x, y):
    return unsigned(kind, x) << y % BITS[kind] | unsigned(kind, x) >> -y % BITS[kind]


def multiply(kind, x, y):
    return None if x != 0 != y and x * y == 0 else fit(kind, x * y)


def divide(_, x, y):
    """A quotient may be a little off, but not that of a zero, an infinity or NaN."""
    return x / y if x == 0 or y == 0 or not (np.isfinite(x) and np.isfinite(y)) else None


def multiply_add(kind, x, y, z):
    """Known only where the product is exact, so that fusing makes no difference."""
    product = multiply(kind, x, y)
    is_finite = np.isfinite(x) and np.isfinite(y)
    if product is None or is_finite and Fraction(float(x)) * Fraction(float(y)) != float(product):
        return None
    return product + z


def bound(function):
    """`fmin` or `fmax`, which may choose either of two zeros."""
    return lambda _, x, y: None if x == y and np.signbit(x) != np.signbit(y) else function(x, y)


def reinterpret(kind, x, source):
    value = np.array(x, TYPES[source]).view(TYPES[kind])[()]
    if math.isnan(x) or math.isnan(value):
        return None
    return int(value) if kind in INTEGERS else value


def plain(function):
    return lambda _, *operands: function(*operands)


# In each text, U is the unsigned type in which the arithmetic wraps.
INTEGER_OPERATIONS = {
    "(U){} + (U){}": plain(operator.add),
    "(U){} - (U){}": plain(operator.sub),
    "(U){} * (U){}": plain(operator.mul),
    "-(U){}": plain(operator.neg),
    "{} / {}": quotient,
    "{} % {}": remainder,
    "{} & {}": plain(operator.and_),
    "{} | {}": plain(operator.or_),
    "{} ^ {}": plain(operator.xor),
    "~{}": plain(operator.invert),
    "(U){} << {}": lambda kind, x, y: x << shift_count(kind, y),
    "{} >> {}": lambda kind, x, y: x >> shift_count(kind, y),
    "min({}, {})": plain(min),
    "max({}, {})": plain(max),
    "abs({})": lambda kind, x: None if x == RANGES[kind][0] < 0 else abs(x),
    "abs_diff({}, {})": lambda kind, x, y: abs(x - y) if abs(x - y) <= RANGES[kind][1] else None,
    "add_sat({}, {})": lambda kind, x, y: saturate(kind, x + y),
    "sub_sat({}, {})": lambda kind, x, y: saturate(kind, x - y),
    "hadd({}, {})": lambda _, x, y: (x + y) >> 1,
    "mul_hi({}, {})": lambda kind, x, y: x * y >> BITS[kind],
    "rotate({}, {})": rotate,
    "clz({})": lambda kind, x: BITS[kind] - unsigned(kind, x).bit_length(),
    "popcount({})": lambda kind, x: unsigned(kind, x).bit_count(),
    "bitselect({}, {}, {})": lambda _, x, y, mask: x & ~mask | y & mask,
}
FLOAT_OPERATIONS = {
    "{} + {}": plain(operator.add),
    "{} - {}": plain(operator.sub),
    "{} * {}": multiply,
    "{} / {}": divide,
    "-{}": plain(operator.neg),
    "mad({}, {}, {})": multiply_add,
    "mad(-{}, {}, {})": lambda kind, x, y, z: multiply_add(kind, -x, y, z),
    "mad({}, {}, -{})": lambda kind, x, y, z: multiply_add(kind, x, y, -z),
    "sqrt({})": lambda _, x: None if 0 < x < math.inf else np.sqrt(x),
    "fabs({})": plain(abs),
    "fmin({}, {})": bound(np.fmin),
    "fmax({}, {})": bound(np.fmax),
    "floor({})": plain(np.floor),
    "ceil({})": plain(np.ceil),
    "trunc({})": plain(np.trunc),
    "rint({})": plain(np.rint),
    "copysign({}, {})": lambda _, x, y: None if math.isnan(y) else np.copysign(x, y),
}
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Expression:
    kind: str
    template: str
    # Of the type and the operands' values. A variable has none.
    compute: Callable | None = None
    operands: tuple = ()

    def __str__(self):
        wrapping = "ulong" if BITS[self.kind] == 64 else "uint"
        text = self.template.replace("(U)", f"({wrapping})").format(*self.operands)
        return f"({self.kind})({text})" if self.compute else text

    def values(self, inputs):
        """One for each work-item, given each variable's values."""
        if not self.compute:
            return inputs[self.template]
        if not self.operands:
            return [self.compute(self.kind)] * len(inputs["a_int"])
        lanes = zip(*(operand.values(inputs) for operand in self.operands), strict=True)
        return [self.value(lane) for lane in lanes]

    def value(self, operands):
        return None if any(each is None for each in operands) else fit(self.kind, self.compute(self.kind, *operands))

    def variables(self):
        return set().union(*(operand.variables() for operand in self.operands)) if self.compute else {self.template}

    def simpler(self):
        """The expressions that lack one part of this one."""
        for at, operand in enumerate(self.operands):
            yield operand
            leaves = [
                *(variable(name, operand.kind) for name in VARIABLES),
                constant(operand.kind, fit(operand.kind, 1)),
            ]
            parts = [other for other in operand.simpler() if other.kind == operand.kind]
            for other in leaves + parts if operand.operands else []:
                yield replace(self, operands=(*self.operands[:at], other, *self.operands[at + 1 :]))


def variable(name, kind):
    return Expression(kind, f"{name}_{kind}")


def constant(kind, value):
    if kind in INTEGERS:
        text = str(value) if abs(value) < 1 << 31 else f"{value % (1 << 64):#x}UL"
    else:
        text = float(value).hex().replace("inf", "INFINITY").replace("nan", "NAN")
        text += "f" if np.isfinite(value) and kind != "double" else ""
    return Expression(kind, text, lambda _: value)


class Generator:
    def __init__(self, seed, kinds):
        self.random = random.Random(seed)
        self.all_kinds = kinds
        self.parts = []
        self.specialise()

    def specialise(self):
        """Keeps to a few types and operations, so that each of their combinations comes up often."""

        def some(choices, counts):
            return self.random.sample(list(choices), min(self.random.choice(counts), len(choices)))

        self.kinds = some(self.all_kinds, [1, 1, 2, 2, 3, 8])
        self.integer_operations = some(INTEGER_OPERATIONS.items(), [3, 5, 8, 99])
        self.float_operations = some(FLOAT_OPERATIONS.items(), [3, 5, 99])

    def special_value(self, kind):
        return fit(kind, self.random.choice(SPECIAL_INTEGERS if kind in INTEGERS else SPECIAL_FLOATS))

    def value(self, kind):
        if self.random.random() < 0.4:
            return self.special_value(kind)
        bits = self.random.choice([BITS[kind], self.random.randint(1, BITS[kind])])
        whole = self.random.getrandbits(bits) * self.random.choice([1, 1, -1])
        return fit(kind, whole if kind in INTEGERS else whole / self.random.choice([1, 4, 1024]))

    def expression(self):
        self.parts = []
        return self.operation(self.random.choice(self.kinds), self.random.choice([2, 2, 3, 3, 4]))

    def operand(self, kind, depth):
        """Often a part that is there already, since an optimiser's patterns name a value twice."""
        known, chance = (
            [part for part in self.parts if part.kind == kind and len(str(part)) < 120],
            self.random.random(),
        )
        if known and chance < 0.2:
            return self.random.choice(known)
        if depth > 0 and chance < 0.75:
            part = self.operation(kind, depth)
        elif self.random.random() < 0.45:
            part = constant(kind, self.special_value(kind))
        else:
            part = variable(self.random.choice(VARIABLES), kind)
        self.parts.append(part)
        return part

    def operation(self, kind, depth):
        other, chance = self.random.choice(self.kinds), self.random.random()
        if chance < 0.2 and other != kind:
            template, compute, kinds = *self.conversion(kind, other), [other]
        elif chance > 0.82:
            sign, holds = self.random.choice(list(COMPARISONS.items()))
            compared = self.random.choice([kind, kind, other])
            template, compute, kinds = self.random.choice(
                [
                    (f"{{}} {sign} {{}}", lambda _, x, y: int(holds(x, y)), [compared] * 2),
                    *[(f"{{}} {sign} {{}} ? {{}} : {{}}", choice(holds), [compared] * 2 + [kind] * 2)] * 3,
                ]
            )
        else:
            operations = self.integer_operations if kind in INTEGERS else self.float_operations
            template, compute = self.random.choice(operations)
            kinds = [kind] * template.count("{}")
        whole = Expression(kind, template, compute, tuple(self.operand(each, depth - 1) for each in kinds))
        return whole if whole.variables() else self.operation(kind, depth)

    def conversion(self, kind, source):
        ways = [("{}", truncate)] * 2
        if kind in INTEGERS:
            ways.append((f"convert_{kind}_sat({{}})", saturate if source in INTEGERS else truncate_saturating))
        if BITS[kind] == BITS[source]:
            ways.append((f"as_{kind}({{}})", lambda _, x: reinterpret(kind, x, source)))
        return self.random.choice(ways)


def choice(holds):
    return lambda _, x, y, yes, no: yes if holds(x, y) else no
