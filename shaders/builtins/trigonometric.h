// Sine, cosine and tangent: |x| = quadrant pi / 2 + r with |r| <= pi / 4.

// The 64 bits that start `offset` bits into `high`.
#define window(high, low, offset) ((high) << (offset) | (low) >> 1 >> (63 - (offset)))

// Payne and Hanek's reduction. The bits of 1 / (2 pi) that would only add whole turns are skipped; the next ones,
// times x's significand, give the fraction of a turn in fixed point.
HELPER real reduce_huge_angle(real x, private int *quadrant) {
    ulong digits = (bits_of(x) & FRACTION_MASK) + FRACTION_MASK + 1;
    int skipped = (int)(bits_of(x) >> FRACTION_BITS) - BIAS - FRACTION_BITS + 64;
    int word = skipped >> 6, offset = skipped & 63;
#if BITS == 32
    ulong first = select(select(TURN_WORD_2, TURN_WORD_1, (long)(word == 1)), TURN_WORD_0, (long)(word == 0));
    ulong second = select(select(TURN_WORD_3, TURN_WORD_2, (long)(word == 1)), TURN_WORD_1, (long)(word == 0));
    ulong third = select(TURN_WORD_3, TURN_WORD_2, (long)(word == 0));
    ulong turn = digits * window(first, second, offset) + (digits * (window(second, third, offset) >> 32) >> 32);
    // Pieces of the signed fraction of a quadrant, each small enough to convert exactly.
    long fraction = turn << 2;
    real high = (int)(fraction >> 42) * 0x1p-22f;
    real middle = ((int)(fraction >> 21) & 0x1fffff) * 0x1p-43f;
    real low = ((int)fraction & 0x1fffff) * 0x1p-64f;
#else
    constant ulong *words = TURN_WORDS + word;
    ulong second = window(words[1], words[2], offset);
    ulong carried = mul_hi(digits, window(words[2], words[3], offset));
    ulong turn_low = digits * second + carried;
    ulong turn = digits * window(words[0], words[1], offset) + mul_hi(digits, second) + (turn_low < carried);
    real high = ((long)(turn << 2) >> 22) * 0x1p-42;
    real middle = (long)((turn & 0xfffff) << 22 | turn_low >> 42) * 0x1p-84;
    real low = (long)(turn_low & 0x3ffffffffff) * 0x1p-126;
#endif
    *quadrant = (turn + (1UL << 61)) >> 62;
    pair sum = ordered_sum(high, middle);
    real r = fma(sum.x, HALF_PI, mad(sum.y + low, HALF_PI, sum.x * HALF_PI_LOW));
    return pick(isinf(x), NAN, r);
}

// Only the low two bits of `quadrant` count.
HELPER real reduce_angle(real x, private int *quadrant) {
    x = fabs(x);
    if (x > BY_WIDTH(0x1p17f, 0x1p31)) return reduce_huge_angle(x, quadrant);
    real shifted = mad(x, 2 * INVERSE_PI, ROUNDER);
    *quadrant = (int)bits_of(shifted);
    real count = shifted - ROUNDER;
    return fma(count, -HALF_PI_LOWER, fma(count, -HALF_PI_LOW, fma(count, -HALF_PI, x)));
}

// The same for the angle pi x, where the reduction is exact.
HELPER real reduce_half_turns(real x, private int *quadrant) {
    x = fabs(x);
    x -= 2 * floor(0.5f * x);
    real shifted = mad(x, (real)2, ROUNDER);
    *quadrant = (int)bits_of(shifted);
    return times_constant(mad(shifted - ROUNDER, (real)-0.5f, x), 2 * HALF_PI, 2 * HALF_PI_LOW);
}

HELPER real sine_in_quadrant(real r, int quadrant) {
    real square = r * r;
    real sine = mad(sin_polynomial(square), square * r, r);
    real cosine = mad(cos_polynomial(square), square, (real)1);
    return times_sign_of(pick(quadrant & 1, cosine, sine), from_bits((unsigned_bits)quadrant << (BITS - 2)));
}

HELPER real tangent_near_zero(real r) {
    real square = r * r;
    return mad(tan_polynomial(square), square * r, r);
}

real F(sin)(real x) {
    int quadrant;
    real r = reduce_angle(x, &quadrant);
    return times_sign_of(sine_in_quadrant(r, quadrant), x);
}

real F(cos)(real x) {
    int quadrant;
    real r = reduce_angle(x, &quadrant);
    return sine_in_quadrant(r, (uint)quadrant + 1);
}

real F(sincos)(real x, private real *cosine) {
    int quadrant;
    real r = reduce_angle(x, &quadrant);
    *cosine = sine_in_quadrant(r, (uint)quadrant + 1);
    return times_sign_of(sine_in_quadrant(r, quadrant), x);
}

real F(tan)(real x) {
    int quadrant;
    real tangent = tangent_near_zero(reduce_angle(x, &quadrant));
    return times_sign_of(pick(quadrant & 1, -reciprocal(tangent), tangent), x);
}

real F(sinpi)(real x) {
    int quadrant;
    real r = reduce_half_turns(x, &quadrant);
    real y = sine_in_quadrant(r, quadrant);
    return times_sign_of(pick(y == 0, 0, y), x);
}

real F(cospi)(real x) {
    int quadrant;
    real r = reduce_half_turns(x, &quadrant);
    real y = sine_in_quadrant(r, (uint)quadrant + 1);
    return pick(y == 0, 0, y);
}

real F(tanpi)(real x) {
    int quadrant;
    real tangent = tangent_near_zero(reduce_half_turns(x, &quadrant));
    // The zeros and poles alternate in sign.
    real exact = times_sign_of(pick(quadrant & 1, INFINITY, 0), from_bits((unsigned_bits)quadrant << (BITS - 2)));
    return times_sign_of(pick(tangent == 0, exact, pick(quadrant & 1, -reciprocal(tangent), tangent)), x);
}
