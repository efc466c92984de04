// Division and square roots.

// 1 / b within about an ULP, for a b whose reciprocal is normal.
HELPER real reciprocal(real b) {
#if BITS == 32
    real y = native_recip(b);
#else
    real y = __clinker_divide_f64(1, b);
    if (__clinker_exact_hardware_f64()) return y;
    y = fma(fma(-y, b, 1), y, y);
#endif
    return fma(fma(-y, b, 1), y, y);
}

// a / b, almost always correctly rounded, for operands and a quotient far from the ends of the range.
HELPER real quotient(real a, real b) {
#if BITS == 32
    real y = native_recip(b);
#else
    if (__clinker_exact_hardware_f64()) return __clinker_divide_f64(a, b);
    real y = reciprocal(b);
#endif
    real q = a * y;
    return fma(fma(-q, b, a), y, q);
}

// 1 / sqrt(x) within about an ULP, for a normal x.
HELPER real inverse_root(real x) {
#if BITS == 32
    return native_rsqrt(x);
#else
    real y = __clinker_rsqrt_f64(x);
    real error = fma(-x * y, y, 1);
    return fma(y * error, mad(error, 0.375, 0.5), y);
#endif
}

// sqrt(x), almost always correctly rounded, for zero or a finite x far from the smallest.
HELPER real root(real x) {
#if BITS == 64
    if (__clinker_exact_hardware_f64()) return __clinker_sqrt_f64(x);
#endif
    real y = inverse_root(x);
    real s = x * y;
    return pick(x > 0, fma(fma(-s, s, x), 0.5f * y, s), pick(x == 0, x, NAN));
}

HELPER real rounded_divide(real a, real b) {
    a = flush(a);
    b = flush(b);
    int a_exponent, b_exponent;
    real top = split(a, &a_exponent), bottom = split(b, &b_exponent);
    int smaller = top < bottom;
    top = pick(smaller, top + top, top);
    const int beyond_range = BIAS + FRACTION_BITS + 3;
    int exponent = clamp(a_exponent - b_exponent - smaller, -beyond_range, beyond_range);

    // The true quotient lies between q and its neighbour, and their exact remainders say which is nearer.
    real q = quotient(top, bottom);
    real remainder = fma(-q, bottom, top);
    real neighbour = from_bits(bits_of(q) + (remainder > 0) - (remainder < 0));
    int move = fabs(fma(-neighbour, bottom, top)) < fabs(remainder);
    // A denormal is rounded again, and must not meet a false tie: that is an odd q if one bit goes, else an even one.
    int bits_lost = 1 - BIAS - exponent;
    move = select(move, (int)(bits_of(q) & 1) == (bits_lost == 1), bits_lost > 0);
    real magnitude = scale(pick(move, neighbour, q), exponent);

    real special = pick(isinf(b), 0, pick(b == 0, INFINITY, 1)) * pick(is_ordinary(a), 1, fabs(a));
    magnitude = pick(is_ordinary(a) & is_ordinary(b), magnitude, pick(isnan(b), b, special));
    return times_sign_of(times_sign_of(magnitude, a), b);
}

HELPER real rounded_sqrt(real x) {
    x = flush(x);
    int exponent;
    real m = split(x, &exponent);
    m = pick(exponent & 1, m + m, m);
    // s is the nearest number exactly when m lies between its products with its two neighbours.
    real s = root(m);
    real above = from_bits(bits_of(s) + 1), below = from_bits(bits_of(s) - 1);
    s = pick(fma(s, above, -m) < 0, above, pick(fma(s, below, -m) >= 0, below, s));
    return pick(x < 0, NAN, pick(is_ordinary(x), s * F(power_of_two)(exponent >> 1), x));
}

#if BITS == 32
// Vulkan's division is accurate enough unless the divisor's reciprocal is denormal.
float divide_f32(float a, float b) {
    float shrink = pick(fabs(b) > 0x1p126f, 0.25f, 1);
    return native_divide(a * shrink, b * shrink);
}

// Vulkan's bound, that of a reciprocal of rsqrt, is looser than OpenCL's 3 ULP, but most GPUs have a root instruction
// that is within one or two.
float sqrt_f32(float x) {
    return __clinker_accurate_sqrt() ? native_sqrt(x) : rounded_sqrt(x);
}

float rsqrt_f32(float x) {
    return native_rsqrt(x);
}

float exact_divide_f32(float a, float b) {
    return rounded_divide(a, b);
}

float exact_sqrt_f32(float x) {
    return rounded_sqrt(x);
}
#else
double divide_f64(double a, double b) {
    return __clinker_exact_hardware_f64() ? __clinker_divide_f64(a, b) : rounded_divide(a, b);
}

double sqrt_f64(double x) {
    return __clinker_exact_hardware_f64() ? __clinker_sqrt_f64(x) : rounded_sqrt(x);
}

double rsqrt_f64(double x) {
    int denormal = x < SMALLEST_NORMAL;
    double y = inverse_root(x * pick(denormal, 0x1p54, 1)) * pick(denormal, 0x1p27, 1);
    double special = pick(x == 0, copysign((double)INFINITY, x), pick(x > 0, 0, NAN));
    return pick((x > 0) & (x < INFINITY), y, special);
}
#endif

real F(cbrt)(real x) {
    x = flush(x);
    int exponent;
    real m = split(x, &exponent);
    // The offset keeps the dividend positive, so that the division rounds down.
    int third = (uint)(exponent + 3 * BIAS) / 3 - BIAS;
    m *= F(power_of_two)(exponent - 3 * third);
    real y = native_exp2(native_log2((float)m) * (float)THIRD);
    real slope = THIRD * reciprocal(y * y);
    y = mad(fma(y * y, -y, m), slope, y);
#if BITS == 64
    y = mad(fma(y * y, -y, m), slope, y);
    y = mad(fma(y * y, -y, m), slope, y);
#endif
    return pick(is_ordinary(x), copysign(y * F(power_of_two)(third), x), x);
}
