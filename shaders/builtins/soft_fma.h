// A fused multiply-add, for devices whose own rounds twice.

#if BITS == 32
// Boldo and Melquiond's method: the exact errors of the product and of the sum are added and rounded to odd, which lets
// the last sum round as the exact one would. The factors are scaled first, so that no step leaves the range.
float soft_fma_f32(float a, float b, float c) {
    a = flush(a);
    b = flush(b);
    c = flush(c);
    int a_exponent, b_exponent, c_exponent;
    float x = times_sign_of(split(a, &a_exponent), a), y = times_sign_of(split(b, &b_exponent), b);
    float z = times_sign_of(split(c, &c_exponent), c);
    int exponent = a_exponent + b_exponent, lead = c_exponent - exponent;
    // Far below the product's last bit, only the sign of an addend counts.
    z = pick(c == 0, 0, z * power_of_two_f32(clamp(lead, -60, 30)));

    // Products of 12 bits are exact.
    float x_high = from_bits(bits_of(x) & ~0xfff), x_low = x - x_high;
    float y_high = from_bits(bits_of(y) & ~0xfff), y_low = y - y_high;
    float product = x * y;
    float error = x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low;
    float2 sum = exact_sum(z, product), rest = exact_sum(sum.y, error);
    uint toward_zero = bits_of(rest.x) - ((bits_of(rest.x) ^ bits_of(rest.y)) >> 31);
    float result = flush(scale(sum.x + pick(rest.y == 0, rest.x, from_bits(toward_zero | 1)), exponent));

    int only_addend = (c != 0) & (lead > 30) | !(fabs(c) < INFINITY);
    return pick(is_ordinary(a) & is_ordinary(b), pick(only_addend, c, result), a * b + c);
}
#else
// Numbers of 128 bits, the high word in .x.

// Any bit that is shifted out sets the lowest bit, which is all that rounding needs of them.
static ulong2 shift_right_sticky(ulong2 v, int count) {
    count = min(count, 127);
    ulong lost = 0;
    if (count >= 64) {
        lost = v.y;
        v = (ulong2)(0, v.x);
        count -= 64;
    }
    lost |= v.y << 1 << (63 - count);
    return (ulong2)(v.x >> count, v.x << 1 << (63 - count) | v.y >> count | (lost != 0));
}

static ulong2 wide_sum(ulong2 a, ulong2 b) {
    ulong low = a.y + b.y;
    return (ulong2)(a.x + b.x + (low < a.y), low);
}

static ulong2 wide_negation(ulong2 v) {
    return (ulong2)(~v.x + (v.y == 0), -v.y);
}

// The significand of an ordinary x, with its leading one at bit 62.
HELPER ulong significand(real x, private int *exponent) {
    return (ulong)((bits_of(split(x, exponent)) & FRACTION_MASK) + FRACTION_MASK + 1) << (62 - FRACTION_BITS);
}

real F(soft_fma)(real a, real b, real c) {
    if (!(is_ordinary(a) & is_ordinary(b))) return a * b + c;
    if (!is_ordinary(c)) return pick(c == 0, a * b, c);

    // Each term is its integer times 2^(exponent - 124).
    int a_exponent, b_exponent, c_exponent;
    ulong a_digits = significand(a, &a_exponent), b_digits = significand(b, &b_exponent);
    ulong2 product = (ulong2)(mul_hi(a_digits, b_digits), a_digits * b_digits);
    ulong2 addend = (ulong2)(significand(c, &c_exponent) >> 2, 0);
    int exponent = max(a_exponent + b_exponent, c_exponent);
    product = shift_right_sticky(product, exponent - a_exponent - b_exponent);
    addend = shift_right_sticky(addend, exponent - c_exponent);

    unsigned_bits sign = (bits_of(a) ^ bits_of(b)) & SIGN_BIT;
    if (sign != (bits_of(c) & SIGN_BIT)) addend = wide_negation(addend);
    ulong2 sum = wide_sum(product, addend);
    if ((long)sum.x < 0) {
        sum = wide_negation(sum);
        sign ^= SIGN_BIT;
    }
    if ((sum.x | sum.y) == 0) return 0;

    // Keep the significand and two more bits, fewer for a denormal result.
    int leading = 127 - (int)clz(sum.x) - select(0, (int)clz(sum.y), sum.x == 0);
    int biased = max(exponent - 124 + leading + BIAS, 1);
    int excess = biased - BIAS - exponent + 124 - FRACTION_BITS - 2;
    ulong digits = shift_right_sticky(sum, max(excess, 0)).y << max(-excess, 0);
    digits = (digits + 1 + (digits >> 2 & 1)) >> 2;
    ulong magnitude = ((ulong)(min(biased, 2 * BIAS + 1) - 1) << FRACTION_BITS) + digits;
    return from_bits(min(magnitude, (ulong)bits_of(INFINITY)) | sign);
}
#endif
