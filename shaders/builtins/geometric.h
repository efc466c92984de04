// Lengths of vectors, without overflow or underflow in the squares. Lanes that a vector lacks are zero.

// A sum of squares between this and its reciprocal has lost nothing.
#define SAFE_SQUARE BY_WIDTH(0x1p-80f, 0x1p-600)
#define LARGEST_SAFE_SQUARE BY_WIDTH(0x1p80f, 0x1p600)

HELPER real sum_of_squares(real x, real y, real z, real w) {
    return mad(x, x, mad(y, y, mad(z, z, w * w)));
}

HELPER int is_safe(real square) {
    return (square >= SAFE_SQUARE) & (square <= LARGEST_SAFE_SQUARE);
}

// The power of two that brings a vector with this sum of squares into range, and in .y its reciprocal.
HELPER pair rescaling(real square) {
    int small = square < SAFE_SQUARE, large = square > LARGEST_SAFE_SQUARE;
    real grow = BY_WIDTH(0x1p90f, 0x1p700), shrink = BY_WIDTH(0x1p-90f, 0x1p-700);
    return (pair)(pick(small, grow, pick(large, shrink, 1)), pick(small, shrink, pick(large, grow, 1)));
}

real F(hypot)(real x, real y) {
    pair factor = rescaling(mad(x, x, y * y));
    real a = x * factor.x, b = y * factor.x;
    return pick(isinf(x) | isinf(y), INFINITY, root(fma(a, a, b * b)) * factor.y);
}

real F(length)(real x, real y, real z, real w) {
    real square = sum_of_squares(x, y, z, w), restore = 1;
    if (!is_safe(square)) {
        pair factor = rescaling(square);
        square = sum_of_squares(x * factor.x, y * factor.x, z * factor.x, w * factor.x);
        restore = factor.y;
    }
    return F(sqrt)(square) * restore;
}

// A lane of a vector that is out of range. If any lane is infinite, those lanes alone give the direction.
HELPER real rescale_lane(real lane, real factor, int any_infinite) {
    return pick(isinf(lane), copysign((real)1, lane), lane * pick(any_infinite, 0, factor));
}

real4 F(normalize)(real x, real y, real z, real w) {
    real4 lanes = (real4)(x, y, z, w);
    real square = sum_of_squares(x, y, z, w), last_factor = 1;
    if (!is_safe(square)) {
        real factor = rescaling(square).x;
        int any_infinite = isinf(x) | isinf(y) | isinf(z) | isinf(w);
        x = rescale_lane(x, factor, any_infinite);
        y = rescale_lane(y, factor, any_infinite);
        z = rescale_lane(z, factor, any_infinite);
        w = rescale_lane(w, factor, any_infinite);
        square = sum_of_squares(x, y, z, w);
        square = pick(square == 0, 1, square);
        // Shrinking comes last, or a small lane would lose its bits among the denormals.
        if (factor < 1 && !any_infinite) {
            last_factor = factor;
        } else {
            lanes = (real4)(x, y, z, w);
        }
    }
    return lanes * inverse_root(square) * last_factor;
}
