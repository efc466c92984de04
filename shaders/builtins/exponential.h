// Exponentials: x = k log(2) + r with |r| <= log(2) / 2, and a polynomial for exp(r).

// Past this, exp is infinite or zero even after a multiplication by a moderate factor.
#define EXP_LIMIT ((real)(BIAS + 3 * FRACTION_BITS) * LN2)

HELPER real exp_near_zero(real r) {
    return mad(mad(exp_polynomial(r), r, (real)1), r, (real)1);
}

// Returns x - k (step + step_low) for the k that makes it smallest. The first subtraction is exact.
HELPER real reduce(real x, real inverse_step, real step, real step_low, private int *k) {
    real shifted = mad(x, inverse_step, ROUNDER);
    *k = (int)(bits_of(shifted) - bits_of(ROUNDER));
    real count = shifted - ROUNDER;
    return mad(count, -step_low, fma(count, -step, x));
}

// factor exp(x + low), with no overflow or underflow on the way.
HELPER real scaled_exp(real x, real low, real factor) {
    int k;
    int beyond = fabs(x) > EXP_LIMIT;
    real r = reduce(pick(beyond, copysign(EXP_LIMIT, x), x), LOG2_E, LN2, LN2_LOW, &k) + pick(beyond, 0, low);
    return scale(exp_near_zero(r) * factor, k);
}

// exp(r) 2^k for an argument x from `lowest` to `highest`; elsewhere r and k may be anything. A float's exponent is
// added to directly, so its limits must be exactly those of the normal results. A double's need only include them all.
HELPER real finish_exp(real x, real r, int k, real lowest, real highest) {
#if BITS == 32
    real y = from_bits(bits_of(exp_near_zero(r)) + ((uint)k << FRACTION_BITS));
#else
    real y = scale(exp_near_zero(r), k);
#endif
    return pick(x <= highest, pick(x >= lowest, y, 0), x + INFINITY);
}

real F(exp)(real x) {
#if BITS == 32
    if (__clinker_accurate_exp2()) {
        // What the rounded exponent misses is too small for more than the first term of its series.
        real exponent = x * LOG2_E, y = native_exp2(exponent);
        real missed = mad(exponent, -LN2_LOW, fma(exponent, -LN2, x));
        return pick(fabs(exponent) < 128, fma(y, missed, y), y);
    }
#endif
    int k;
    real r = reduce(x, LOG2_E, LN2, LN2_LOW, &k);
    return finish_exp(x, r, k, BY_WIDTH(-0x1.5d589ep6f, -746), BY_WIDTH(0x1.62e42ep6f, 710));
}

real F(exp2)(real x) {
#if BITS == 32
    if (__clinker_accurate_exp2()) return native_exp2(x);
#endif
    real shifted = x + ROUNDER;
    int k = (int)(bits_of(shifted) - bits_of(ROUNDER));
    real r = (x - (shifted - ROUNDER)) * LN2;
    return finish_exp(x, r, k, BY_WIDTH(-126, -1076), BY_WIDTH(0x1.fffffep6f, 1025));
}

real F(exp10)(real x) {
    int k;
    real r = reduce(x, LOG2_10, LOG10_2, LOG10_2_LOW, &k) * LN10;
    return finish_exp(x, r, k, BY_WIDTH(-0x1.2f703p5f, -324), BY_WIDTH(0x1.344134p5f, 309));
}

real F(expm1)(real x) {
    int k;
    real limited = at_least(x, -40);
    real r = reduce(at_most(limited, (BIAS + 1.25f) * LN2), LOG2_E, LN2, LN2_LOW, &k);
    real tail = r * r * expm1_polynomial(r);
    // 2^k itself may overflow when the result does not.
    real half_power = F(power_of_two)(k - 1);
    real y = 2 * mad(tail, half_power, mad(r, half_power, half_power - 0.5f));
    return pick(k == 0, copysign(r + tail, x), pick(isnan(x), x, y));
}
