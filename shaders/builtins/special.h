// The error and gamma functions.

HELPER real erf_near_zero(real x) {
    // An unfused `mad` would flush the small product of a tiny x.
    return (1 + erf_polynomial(x * x)) * x;
}

// erfc(x) for x from 1/2.
HELPER real erfc_tail(real x) {
    x = at_most(x, ERFC_END);
    real inverse = reciprocal(x + ERFC_CENTRE);
    pair square = exact_product(x, x);
    return scaled_exp(-square.x, -square.y, erfc_polynomial(quotient(x - ERFC_CENTRE, x + ERFC_CENTRE)) * inverse);
}

real F(erf)(real x) {
    if (fabs(x) < 1) return erf_near_zero(x);
    return copysign(1 - erfc_tail(fabs(x)), x);
}

real F(erfc)(real x) {
    if (fabs(x) < 0.5f) return 1 - erf_near_zero(x);
    real tail = erfc_tail(fabs(x));
    return pick(x < 0, 2 - tail, tail);
}

// For |x| below STIRLING_START, gamma(x) is `factors` / (1 + `excess`) from 1/2 up, and 1 / (`factors` (1 + `excess`))
// below. The factors are the exact steps between x and the neighbourhood of 1.
HELPER real gamma_factors(real x, private real *excess) {
    real nearest = pick(x < 0.5f, rint(x), fmax(rint(x), 1));
    real offset = x - nearest;
    *excess = offset * gamma_polynomial(offset);
    real factors = 1;
    int steps = (int)fabs(nearest - 1);
    for (int step = 0; step < steps; step++) factors *= offset + pick(x < 0.5f, -step, step + 1);
    return pick(x == 0, x, factors);
}

// lgamma(z) - (z - 1/2) log(z) + z.
HELPER real stirling_rest(real z) {
    real inverse = reciprocal(at_most(z, 0x1p100f));
    return mad(stirling_polynomial(inverse * inverse), inverse, HALF_LOG_2PI);
}

real F(tgamma)(real x) {
    x = flush(x);
    if ((x < 0) & (trunc(x) == x)) return NAN;
    if (fabs(x) < STIRLING_START) {
        real excess, factors = gamma_factors(x, &excess);
        real denominator = pick(x < 0.5f, factors, 1);
        denominator = copysign(mad(denominator, excess, denominator), denominator);
        return rounded_divide(pick(x < 0.5f, 1, factors), denominator);
    }
    real z = fabs(x);
    z = at_most(z, 400);
    pair logarithm = log_pair(z);
    pair product = exact_product(z - 0.5f, logarithm.x);
    pair difference = ordered_sum(product.x, -z);
    pair total = ordered_sum(difference.x, mad(z - 0.5f, logarithm.y, product.y + difference.y) + stirling_rest(z));
    // The reflection: gamma(-z) = pi / (z sinpi(-z) gamma(z)).
    real direction = pick(x < 0, -1, 1);
    real factor = pick(x < 0, quotient(2 * HALF_PI, z * F(sinpi)(x)), 1);
    return scaled_exp(direction * total.x, direction * total.y, factor);
}

real F(lgamma_r)(real x, private int *sign) {
    x = flush(x);
    int pole = (x <= 0) & (trunc(x) == x);
    real sine = F(sinpi)(x);
    *sign = select(select(1, -1, (x < 0) & (sine < 0)), 0, pole);
    if (pole | isinf(x)) return INFINITY;
    if (fabs(x) < STIRLING_START) {
        real excess, logarithm = F(log)(fabs(gamma_factors(x, &excess)));
        return pick(x < 0.5f, -logarithm, logarithm) - F(log1p)(excess);
    }
    real z = fabs(x), logarithm = F(log)(z);
    real positive = mad(z - 0.5f, logarithm - 1, stirling_rest(z) - 0.5f);
    return pick(x < 0, -F(log)(fabs(z * sine) * INVERSE_PI) - positive, positive);
}

real F(lgamma)(real x) {
    int sign;
    return F(lgamma_r)(x, &sign);
}
