// Inverse sine, cosine and tangent. Each finds a small angle and adds right angles to it, in radians or, for the `pi`
// versions, in half turns, where those are exact.

// right_angles pi / 2 + angle, in the chosen unit.
HELPER real add_right_angles(real right_angles, real angle, bool half_turns) {
    if (half_turns) return mad(right_angles, (real)0.5f, times_constant(angle, INVERSE_PI, INVERSE_PI_LOW));
    return mad(right_angles, HALF_PI_LOW, mad(right_angles, HALF_PI, angle));
}

// asin |x| up to 1/2, and acos |x| above.
HELPER real small_arc(real x) {
    x = fabs(x);
    int large = x > 0.5f;
    real square = pick(large, mad(x, (real)-0.5f, (real)0.5f), x * x);
    real r = pick(large, 2 * root(square), x);
    return mad(asin_polynomial(square), square * r, r);
}

HELPER real arc_sine(real x, bool half_turns) {
    int large = fabs(x) > 0.5f;
    real arc = small_arc(x);
    return copysign(add_right_angles(pick(large, 1, 0), pick(large, -arc, arc), half_turns), x);
}

HELPER real arc_cosine(real x, bool half_turns) {
    int large = fabs(x) > 0.5f;
    real arc = times_sign_of(small_arc(x), x);
    return add_right_angles(pick(large, pick(x < 0, 2, 0), 1), pick(large, arc, -arc), half_turns);
}

// The angle of a point, given the smaller of its coordinates' magnitudes over the larger.
HELPER real direction(real ratio, int steep, int leftward, bool half_turns) {
    real square = ratio * ratio;
    real angle = mad(atan_polynomial(square), square * ratio, ratio);
    real right_angles = pick(steep, 1, pick(leftward, 2, 0));
    // Diagonals come out exactly.
    real diagonal = pick(leftward, 1.5f, 0.5f) * pick(half_turns, 0.5f, HALF_PI);
    angle = pick(steep != leftward, -angle, angle);
    // The angle is the smaller term, so it can take in pi's low part, which the sum's rounding would lose.
    real radians = mad(right_angles, HALF_PI, mad(right_angles, HALF_PI_LOW, angle));
    return pick(ratio == 1, diagonal, half_turns ? add_right_angles(right_angles, angle, true) : radians);
}

HELPER real arc_tangent(real x, bool half_turns) {
    real size = fabs(x);
    int steep = size > 1;
    real ratio = pick(steep, reciprocal(fmin(size, (real)0x1p100f)), size);
    return copysign(direction(ratio, steep, 0, half_turns), x);
}

HELPER real arc_tangent_of_point(real y, real x, bool half_turns) {
    real across = fabs(flush(x)), up = fabs(flush(y));
    int steep = up > across;
    real larger = pick(steep, up, across), smaller = pick(steep, across, up);
#if BITS == 32
    real factor = pick(larger > 0x1p60f, 0x1p-30f, 0x1p60f);
    real ratio = quotient(smaller * factor, larger * factor);
#else
    real ratio = divide_f64(smaller, larger);
#endif
    ratio = pick(is_ordinary(larger), ratio, pick(isinf(smaller), 1, 0));
    return pick(isunordered(x, y), NAN, copysign(direction(ratio, steep, signbit(x), half_turns), y));
}

real F(asin)(real x) {
    return arc_sine(x, false);
}

real F(asinpi)(real x) {
    return arc_sine(x, true);
}

real F(acos)(real x) {
    return arc_cosine(x, false);
}

real F(acospi)(real x) {
    return arc_cosine(x, true);
}

real F(atan)(real x) {
    return arc_tangent(x, false);
}

real F(atanpi)(real x) {
    return arc_tangent(x, true);
}

real F(atan2)(real y, real x) {
    return arc_tangent_of_point(y, x, false);
}

real F(atan2pi)(real y, real x) {
    return arc_tangent_of_point(y, x, true);
}
