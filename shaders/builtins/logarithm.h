// Logarithms: x = (1 + f) 2^e with 1 + f between sqrt(1/2) and sqrt(2).

// Returns f for a positive finite x.
HELPER real reduce_log(real x, private real *e) {
    int shift = 0;
#if BITS == 64
    int denormal = x < SMALLEST_NORMAL;
    shift = select(0, FRACTION_BITS, denormal);
    x = pick(denormal, x * 0x1p52, x);
#endif
    signed_bits exponent = (signed_bits)(bits_of(x) - bits_of(SQRT_HALF)) >> FRACTION_BITS;
    *e = (int)exponent - shift;
    return from_bits(bits_of(x) - ((unsigned_bits)exponent << FRACTION_BITS)) - 1;
}

// log(1 + f) = f + f log_slope(f).
HELPER real log_slope(real f) {
#if BITS == 32
    return f * log_polynomial(f);
#else
    // With s = f / (2 + f), log(1 + f) = 2 atanh(s) and 2 s = f (1 - s).
    real s = quotient(f, 2 + f), square = s * s;
    return mad(square * atanh_polynomial(square), 1 - s, -s);
#endif
}

// Replaces y where x is not positive and finite.
HELPER real finish_log(real x, real y) {
#if BITS == 32
    // The product is NaN for a negative x. Two selections cost less than the branch that would skip them.
    return pick(fabs(x) < FLT_MIN, -INFINITY, pick(bits_of(x) < bits_of(INFINITY), y, mad(x, INFINITY, INFINITY)));
#else
    if ((x > 0) & (x < INFINITY)) return y;
    return pick(x == 0, -INFINITY, pick(x < 0, NAN, x));
#endif
}

real F(log)(real x) {
    real e, f = reduce_log(x, &e);
    return finish_log(x, mad(e, LN2, mad(f, log_slope(f), f)));
}

real F(log2)(real x) {
    real e, f = reduce_log(x, &e);
    return finish_log(x, e + mad(f, LOG2_E, f * mad(log_slope(f), LOG2_E, LOG2_E_LOW)));
}

real F(log10)(real x) {
    real e, f = reduce_log(x, &e);
    real small = mad(f, mad(log_slope(f), LOG10_E, LOG10_E_LOW), e * LOG10_2_LOW);
    return finish_log(x, fma(e, LOG10_2, fma(f, LOG10_E, small)));
}

real F(log1p)(real x) {
    real sum = 1 + x;
    real e, f = reduce_log(sum, &e);
    real rounding = F(divide)(x - (sum - 1), sum);
    real small = mad(f, log_slope(f), mad(e, LN2_LOW, rounding));
    return pick(sum == 1, x, finish_log(sum, fma(e, LN2, f) + small));
}

// log(x) for a positive finite x, with the extra bits that an exponential of a multiple of it needs.
HELPER pair log_pair(real x) {
    real e, f = reduce_log(x, &e);
    // s + s_low = f / (2 + f), and log(1 + f) = 2 atanh(s + s_low).
#if BITS == 32
    real inverse = native_recip(2 + f);
#else
    real inverse = reciprocal(2 + f);
#endif
    real s = f * inverse;
    real s_low = fma(-s, f, fma(s, -2, f)) * inverse;
#if BITS == 32
    real square = s * s;
    pair series = (pair)(s, mad(s * square, atanh_polynomial(square), mad(s_low, square, s_low)));
#else
    // A double's exponent is large enough to magnify the rounding of the cubic term too.
    pair square = exact_product(s, s), cube = exact_product(square.x, s), cubic = exact_product(cube.x, THIRD);
    real cubic_low = mad(mad(square.y, s, cube.y), THIRD, mad(cube.x, THIRD_LOW, cubic.y));
    pair series = ordered_sum(s, cubic.x);
    series.y += mad(cube.x * square.x, atanh_tail_polynomial(square.x), cubic_low + mad(s_low, square.x, s_low));
#endif
    pair whole = exact_product(e, LN2);
    pair sum = ordered_sum(whole.x, 2 * series.x);
    return ordered_sum(sum.x, mad(series.y, (real)2, sum.y + mad(e, LN2_LOW, whole.y)));
}
