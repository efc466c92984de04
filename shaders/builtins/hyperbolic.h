// Hyperbolic functions and their inverses.

// Above this, 1 and 1 / x vanish beside x, and x^2 is still finite.
#define DWARFS_ONE 0x1p60f
// Below this, the odd functions round to x.
#define LINEAR 0x1p-28f

// (exp |x| + sign exp -|x|) / 2.
HELPER real mean_of_exponentials(real x, real sign) {
    real rising = scaled_exp(fabs(x), (real)0, (real)0.5f);
    return mad(0.25f * sign, reciprocal(at_most(rising, DWARFS_ONE)), rising);
}

real F(cosh)(real x) {
    return mean_of_exponentials(x, (real)1);
}

real F(sinh)(real x) {
    real size = fabs(x), square = x * x;
    real near_zero = mad(sinh_polynomial(square), square * size, size);
    return copysign(pick(size < 1, near_zero, mean_of_exponentials(x, (real)-1)), x);
}

real F(tanh)(real x) {
    real size = fabs(x);
    real grown = F(expm1)(2 * at_most(size, 20));
    return pick(size < LINEAR, x, copysign(quotient(grown, grown + 2), x));
}

real F(asinh)(real x) {
    real size = fabs(x);
    int huge = size > DWARFS_ONE;
    real excess = size + quotient(size * size, 1 + root(fma(size, size, 1)));
    return pick(size < LINEAR, x, copysign(F(log1p)(pick(huge, size, excess)) + pick(huge, LN2, 0), x));
}

real F(acosh)(real x) {
    int huge = x > DWARFS_ONE;
    real above = x - 1;
    real excess = above + root(fma(above, above, 2 * above));
    return pick(x < 1, NAN, F(log1p)(pick(huge, x, excess)) + pick(huge, LN2, 0));
}

real F(atanh)(real x) {
    real size = fabs(x);
    real y = pick(size < 1, 0.5f * F(log1p)(quotient(2 * size, 1 - size)), pick(size == 1, INFINITY, NAN));
    return pick(size < LINEAR, x, copysign(y, x));
}
