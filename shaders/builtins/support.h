// Bit patterns, selection, scaling, and arithmetic on pairs: a number held as a sum, its high part in .x.

#define bits_of(x) __builtin_astype((real)(x), unsigned_bits)
#define from_bits(bits) __builtin_astype((unsigned_bits)(bits), real)

// `condition ? yes : no` without a branch. Conditions are joined by & and | for the same reason.
#define pick(condition, yes, no) select((real)(no), (real)(yes), (signed_bits)(condition))

// Both keep a NaN, unlike fmin and fmax.
#define at_most(x, limit) pick((x) > (limit), limit, x)
#define at_least(x, limit) pick((x) < (limit), limit, x)

// Negates x if `source` has its sign bit set.
HELPER real times_sign_of(real x, real source) {
    return from_bits(bits_of(x) ^ (bits_of(source) & SIGN_BIT));
}

// The device may flush a float denormal in one instruction and not in the next; this decides it once.
HELPER real flush(real x) {
#if BITS == 32
    return pick(fabs(x) < SMALLEST_NORMAL, from_bits(bits_of(x) & SIGN_BIT), x);
#else
    return x;
#endif
}

// Neither zero, infinite nor NaN.
HELPER int is_ordinary(real x) {
    return (x != 0) & (fabs(x) < INFINITY);
}

// 2^n, for the exponent of a normal number.
static real F(power_of_two)(int n) {
    return from_bits((unsigned_bits)(n + BIAS) << FRACTION_BITS);
}

// x 2^n with one rounding, for x near 1 and n up to twice the range of exponents.
HELPER real scale(real x, int n) {
    return x * F(power_of_two)(n >> 1) * F(power_of_two)(n - (n >> 1));
}

// Returns m in [1, 2) with |x| = m 2^exponent, for an ordinary x that has been flushed.
HELPER real split(real x, private int *exponent) {
    int shift = 0;
#if BITS == 64
    int denormal = fabs(x) < SMALLEST_NORMAL;
    shift = select(0, FRACTION_BITS, denormal);
    x = pick(denormal, x * 0x1p52, x);
#endif
    *exponent = (int)((bits_of(x) & ~SIGN_BIT) >> FRACTION_BITS) - BIAS - shift;
    return from_bits((bits_of(x) & FRACTION_MASK) | bits_of(1));
}

// The exact sum, if a is zero or has at least b's exponent.
HELPER pair ordered_sum(real a, real b) {
    real sum = a + b;
    return (pair)(sum, (a - sum) + b);
}

HELPER pair exact_sum(real a, real b) {
    real sum = a + b;
    real from_b = sum - a;
    return (pair)(sum, (a - (sum - from_b)) + (b - from_b));
}

HELPER pair exact_product(real a, real b) {
    real product = a * b;
    return (pair)(product, fma(a, b, -product));
}

// x (high + low), rounded about once.
HELPER real times_constant(real x, real high, real low) {
    return fma(x, high, x * low);
}
