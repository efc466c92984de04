// The functions whose results are exact: rounding, and taking numbers apart.

real F(round)(real x) {
    real whole = trunc(x);
    return copysign(fabs(whole) + pick(fabs(x - whole) >= 0.5f, 1, 0), x);
}

real F(fract)(real x, private real *whole) {
    x = flush(x);
    *whole = floor(x);
    real fraction = x - *whole;
    real below_one = from_bits(bits_of(1) - 1);
    return pick((x == 0) | isinf(x), copysign((real)0, x), at_most(fraction, below_one));
}

real F(modf)(real x, private real *whole) {
    *whole = trunc(x);
    return copysign(pick(isinf(x), 0, x - *whole), x);
}

real F(frexp)(real x, private int *exponent) {
    x = flush(x);
    int e;
    real m = split(x, &e);
    *exponent = select(0, e + 1, is_ordinary(x));
    return pick(is_ordinary(x), copysign(m * 0.5f, x), x);
}

real F(ldexp)(real x, int n) {
    x = flush(x);
    int e;
    real m = split(x, &e);
    const int beyond_range = BIAS + FRACTION_BITS + 3;
    e = clamp(e + clamp(n, -4 * BIAS, 4 * BIAS), -beyond_range, beyond_range);
    return pick(is_ordinary(x), copysign(scale(m, e), x), x);
}

int F(ilogb)(real x) {
    x = flush(x);
    int e;
    split(x, &e);
    return select(select(select(INT_MAX, FP_ILOGBNAN, isnan(x)), FP_ILOGB0, x == 0), e, is_ordinary(x));
}

real F(logb)(real x) {
    x = flush(x);
    int e;
    split(x, &e);
    return pick(is_ordinary(x), e, pick(x == 0, -INFINITY, fabs(x)));
}

real F(nan)(unsigned_bits code) {
    return from_bits(code | bits_of(INFINITY) | (unsigned_bits)1 << (FRACTION_BITS - 1));
}

// An integer that orders numbers as their values do, without the device's view of denormals.
HELPER signed_bits rank(real x) {
    signed_bits magnitude = bits_of(x) & ~SIGN_BIT;
    return select(magnitude, -magnitude, bits_of(x) & SIGN_BIT);
}

real F(nextafter)(real x, real y) {
    signed_bits from = rank(x), to = rank(y);
    signed_bits next = from + (from < to) - (from > to);
    unsigned_bits sign = bits_of(pick((from == 0) | (from == to), y, x)) & SIGN_BIT;
    return pick(isunordered(x, y), NAN, from_bits(abs(next) | sign));
}

real F(fdim)(real x, real y) {
    return pick(x <= y, 0, x - y);
}

real F(maxmag)(real x, real y) {
    x = flush(x);
    y = flush(y);
    return pick(fabs(x) > fabs(y), x, pick(fabs(y) > fabs(x), y, fmax(x, y)));
}

real F(minmag)(real x, real y) {
    x = flush(x);
    y = flush(y);
    return pick(fabs(x) < fabs(y), x, pick(fabs(y) < fabs(x), y, fmin(x, y)));
}
