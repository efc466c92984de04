// Exact remainders, by long division with many quotient bits to a step.

// Divides x by y, truncating the quotient or rounding it to the nearest even. Gives its low bits in `digits`.
HELPER real long_division(real x, real y, bool to_nearest, private int *digits) {
    x = flush(x);
    y = flush(y);
    *digits = 0;
    if (!(is_ordinary(x) & is_ordinary(y))) return pick(isfinite(x) & (fabs(y) > 0), x, NAN);

    int x_exponent, y_exponent;
    real rest = split(x, &x_exponent), divisor = split(y, &y_exponent);
    int left = x_exponent - y_exponent;
    if (left < -(int)to_nearest) return x;

    unsigned_bits whole = 0;
    if (left < 0) {
        rest *= 0.5f;
    } else {
        real inverse = reciprocal(divisor);
        do {
            // Few enough bits that the estimate is the true digit or one more, which leaves an exact remainder.
            int step = min(left, FRACTION_BITS - 5);
            rest *= F(power_of_two)(step);
            real digit = rint(rest * inverse);
            rest = fma(-digit, divisor, rest);
            int too_many = rest < 0;
            rest = pick(too_many, rest + divisor, rest);
            whole = (whole << step) + (unsigned_bits)digit - too_many;
            left -= step;
        } while (left > 0);
    }
    if (to_nearest) {
        int up = (rest + rest > divisor) | ((rest + rest == divisor) & (int)whole);
        rest = pick(up, rest - divisor, rest);
        whole += up;
    }
    int low_bits = whole & 0x7f;
    *digits = select(low_bits, -low_bits, signbit(x) != signbit(y));
    return times_sign_of(scale(rest, y_exponent), x);
}

real F(fmod)(real x, real y) {
    int digits;
    return long_division(x, y, false, &digits);
}

real F(remainder)(real x, real y) {
    int digits;
    return long_division(x, y, true, &digits);
}

real F(remquo)(real x, real y, private int *digits) {
    return long_division(x, y, true, digits);
}
