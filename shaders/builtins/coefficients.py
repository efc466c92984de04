"""Derives the constants and minimax polynomials of the maths library. Needs mpmath.

Usage: python3 coefficients.py > coefficients.h
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp

Function = Callable[[Any], Any]
mp.mp.dps = 120
GRID = 200
PRECISION = {32: 24, 64: 53}
# The arguments past which erfc underflows, and the centre of its change of variable.
ERFC_END = {32: 10.25, 64: 27.5}
ERFC_CENTRE = 3
STIRLING_START = 12


@dataclass
class Fit:
    """A polynomial for `target`, whose error times `weight` is the relative error of the final result."""

    name: str
    meaning: str
    target: Function
    weight: Function
    interval: tuple[Any, Any]
    terms: dict[int, int]


def rounded(value: Any, precision: int) -> Any:
    with mp.workprec(precision):
        return +value


def literal(value: Any, bits: int) -> str:
    mantissa, exponent = float(rounded(value, PRECISION[bits])).hex().split("p")
    return f"{mantissa.rstrip('0').rstrip('.')}p{exponent}{'f' if bits == 32 else ''}"


def least_squares(points: list[tuple[Any, Any, Any]], emphasis: list[Any], powers: range) -> list[Any]:
    """Fits the given powers of x to (x, value, weight) points."""
    terms = [share * w**2 for share, (_, _, w) in zip(emphasis, points, strict=True)]
    moments, products = [], []
    for _ in range(2 * powers.stop):
        moments.append(mp.fsum(terms))
        products.append(mp.fdot(terms, [y for _, y, _ in points]))
        terms = [term * x for term, (x, _, _) in zip(terms, points, strict=True)]
    matrix = mp.matrix([[moments[i + j] for j in powers] for i in powers])
    return list(mp.lu_solve(matrix, mp.matrix([products[i] for i in powers])))


def print_polynomial(fit: Fit, bits: int) -> None:
    low, high = fit.interval
    count = fit.terms[bits]
    grid = [low + (high - low) * (1 - mp.cospi((i + mp.mpf(0.4)) / GRID)) / 2 for i in range(GRID)]
    points = [(x, fit.target(x), fit.weight(x)) for x in grid]
    # Lawson's iteration: stressing the points that fit worst leads to the minimax polynomial.
    emphasis = [mp.mpf(1)] * GRID
    for _ in range(12):
        fitted = least_squares(points, emphasis, range(count))
        errors = [abs((mp.fdot(fitted, [x**i for i in range(count)]) - y) * w) for x, y, w in points]
        worst = max(errors)
        emphasis = [share * error / worst for share, error in zip(emphasis, errors, strict=True)]
    coefficients = []
    # Each coefficient is rounded before the higher ones are fitted again, so that they make up for it.
    for power in range(count):
        coefficient = rounded(least_squares(points, emphasis, range(power, count))[0], PRECISION[bits])
        points = [(x, y - coefficient * x**power, w) for x, y, w in points]
        coefficients.append(coefficient)
    error = mp.log(max(abs(y * w) for _, y, w in points), 2)
    print(f"\n// {fit.meaning}; relative error of the result 2^{float(error):.1f}")
    print(f"HELPER real {fit.name}_polynomial(real x) {{")
    print(f"    real p = {literal(coefficients[-1], bits)};")
    for coefficient in coefficients[-2:0:-1]:
        print(f"    p = mad(p, x, {literal(coefficient, bits)});")
    print(f"    return mad(p, x, {literal(coefficients[0], bits)});\n}}")


def odd(name: str, meaning: str, function: Function, end: Any, terms: dict[int, int]) -> Fit:
    """Fits function(r) = r + r^3 P(r^2)."""

    def target(x: Any) -> Any:
        return (function(mp.sqrt(x)) / mp.sqrt(x) - 1) / x

    meaning = f"{meaning} = r + r^3 P(r^2)"
    return Fit(name, meaning, target, lambda x: x * mp.sqrt(x) / function(mp.sqrt(x)), (0, end**2), terms)


def scaled_erfc(t: Any) -> Any:
    x = ERFC_CENTRE * (1 + t) / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (x + ERFC_CENTRE)


def stirling_remainder(x: Any) -> Any:
    z = 1 / mp.sqrt(x)
    return (mp.loggamma(z) - (z - 0.5) * mp.log(z) + z - mp.log(2 * mp.pi) / 2) * z


def fits(bits: int) -> list[Fit]:
    # The reductions round their quotients, so they overshoot a little.
    octant, half_ln2, root2 = mp.pi / 4 * 1.01, mp.log(2) / 2 * 1.001, mp.sqrt(2)
    erfc_ends = [(x - ERFC_CENTRE) / (x + ERFC_CENTRE) for x in (mp.mpf(0.5), mp.mpf(ERFC_END[bits]))]

    def exp_tail(x: Any) -> Any:
        return (mp.expm1(x) - x) / x**2

    return [
        Fit(
            "exp",
            "exp(x) = 1 + x + x^2 P(x)",
            exp_tail,
            lambda x: x**2 / mp.exp(x),
            (-half_ln2, half_ln2),
            {32: 5, 64: 10},
        ),
        Fit(
            "expm1",
            "expm1(x) = x + x^2 P(x)",
            exp_tail,
            lambda x: x**2 / mp.expm1(x),
            (-half_ln2, half_ln2),
            {32: 6, 64: 11},
        ),
        Fit(
            "log",
            "log1p(x) = x + x^2 P(x)",
            lambda x: (mp.log1p(x) - x) / x**2,
            lambda x: x**2 / mp.log1p(x),
            (1 / root2 - 1, root2 - 1),
            {32: 8},
        ),
        odd("atanh", "atanh(r)", mp.atanh, (root2 - 1) / (root2 + 1), {32: 4, 64: 7}),
        Fit(
            "atanh_tail",
            "atanh(r) = r + r^3 / 3 + r^5 P(r^2)",
            lambda x: (mp.atanh(mp.sqrt(x)) / mp.sqrt(x) - 1 - x / 3) / x**2,
            lambda x: x**2,
            (0, ((root2 - 1) / (root2 + 1)) ** 2),
            {64: 7},
        ),
        odd("sin", "sin(r)", mp.sin, octant, {32: 3, 64: 6}),
        Fit(
            "cos",
            "cos(r) = 1 + r^2 P(r^2)",
            lambda x: (mp.cos(mp.sqrt(x)) - 1) / x,
            lambda x: x / mp.cos(mp.sqrt(x)),
            (0, octant**2),
            {32: 3, 64: 7},
        ),
        odd("tan", "tan(r)", mp.tan, octant, {32: 6, 64: 14}),
        odd("asin", "asin(r)", mp.asin, mp.mpf(0.5), {32: 5, 64: 12}),
        odd("atan", "atan(r)", mp.atan, mp.mpf(1), {32: 8, 64: 19}),
        odd("sinh", "sinh(r)", mp.sinh, mp.mpf(1), {32: 3, 64: 7}),
        Fit(
            "erf",
            "erf(r) = r + r P(r^2)",
            lambda x: mp.erf(mp.sqrt(x)) / mp.sqrt(x) - 1,
            lambda x: mp.sqrt(x) / mp.erf(mp.sqrt(x)),
            (0, mp.mpf(1)),
            {32: 7, 64: 12},
        ),
        Fit(
            "erfc",
            "erfc(r) = exp(-r^2) P((r - ERFC_CENTRE) / (r + ERFC_CENTRE)) / (r + ERFC_CENTRE)",
            scaled_erfc,
            lambda t: 1 / scaled_erfc(t),
            (erfc_ends[0], erfc_ends[1]),
            {32: 9, 64: 21},
        ),
        Fit(
            "gamma",
            "1 / gamma(1 + x) = 1 + x P(x)",
            lambda x: (mp.rgamma(1 + x) - 1) / x,
            lambda x: 1,
            (mp.mpf(-0.5), mp.mpf(0.5)),
            {32: 9, 64: 16},
        ),
        Fit(
            "stirling",
            "lgamma(z) = (z - 1/2) log(z) - z + log(2 pi) / 2 + P(1 / z^2) / z",
            stirling_remainder,
            mp.sqrt,
            (0, mp.mpf(STIRLING_START) ** -2),
            {32: 2, 64: 5},
        ),
    ]


def print_constants(bits: int) -> None:
    # A constant with several parts is their sum.
    constants = {
        "LN2": (mp.log(2), 2),
        "LN10": (mp.log(10), 1),
        "LOG2_E": (1 / mp.log(2), 2),
        "LOG2_10": (mp.log(10, 2), 1),
        "LOG10_E": (1 / mp.log(10), 2),
        "LOG10_2": (mp.log10(2), 2),
        "HALF_PI": (mp.pi / 2, 3),
        "INVERSE_PI": (1 / mp.pi, 2),
        "HALF_LOG_2PI": (mp.log(2 * mp.pi) / 2, 1),
        "THIRD": (mp.mpf(1) / 3, 2),
        "SQRT_HALF": (mp.sqrt(0.5), 1),
        "ERFC_CENTRE": (mp.mpf(ERFC_CENTRE), 1),
        "ERFC_END": (mp.mpf(ERFC_END[bits]), 1),
        "STIRLING_START": (mp.mpf(STIRLING_START), 1),
    }
    for name, (value, parts) in constants.items():
        for suffix in ["", "_LOW", "_LOWER"][:parts]:
            print(f"#undef {name}{suffix}\n#define {name}{suffix} ({literal(value, bits)})")
            value -= rounded(value, PRECISION[bits])


def print_turn_bits(bits: int) -> None:
    count = {32: 4, 64: 20}[bits]
    with mp.workprec(64 * count + 64):
        number = int(mp.floor(mp.ldexp(1 / (2 * mp.pi), 64 * (count - 1))))
    words = [f"{(number >> (64 * i)) % 2**64:#018x}" for i in reversed(range(count))]
    print("\n// 1 / (2 pi), in words of 64 bits; the first is its integer part.")
    if bits == 32:
        print("\n".join(f"#define TURN_WORD_{i} {word}UL" for i, word in enumerate(words)))
    else:
        lines = ["    " + ", ".join(words[i : i + 5]) + "," for i in range(0, count, 5)]
        print("static constant ulong TURN_WORDS[] = {", *lines, "};", sep="\n")


def main() -> None:
    print("// Generated by coefficients.py.")
    for bits in PRECISION:
        print(f"\n#if BITS == {bits}")
        print_constants(bits)
        print_turn_bits(bits)
        for fit in fits(bits):
            if bits in fit.terms:
                print_polynomial(fit, bits)
        print("#endif")


if __name__ == "__main__":
    main()
