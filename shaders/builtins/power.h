// Powers, as exp(y log |x|) with the product carried in a pair.

// |x|^(y + y_low), for a flushed x. NaN where the product is zero times infinity.
HELPER real magnitude_power(real x, real y, real y_low) {
    pair logarithm = log_pair(fabs(x));
    logarithm.x = pick(is_ordinary(x), logarithm.x, pick(x == 0, -INFINITY, fabs(x)));
    pair product = exact_product(y, logarithm.x);
    return scaled_exp(product.x, mad(y, logarithm.y, mad(y_low, logarithm.x, product.y)), (real)1);
}

real F(pow)(real x, real y) {
    x = flush(x);
    y = flush(y);
    real result = magnitude_power(x, y, (real)0);
    int whole = trunc(y) == y;
    int odd = whole & (trunc(0.5f * y) != 0.5f * y);
    result = pick(odd, times_sign_of(result, x), result);
    result = pick((x < 0) & (x > -INFINITY) & !whole, NAN, result);
    return pick((y == 0) | (x == 1) | ((x == -1) & isinf(y)), 1, result);
}

real F(powr)(real x, real y) {
    x = flush(x);
    return pick(x < 0, NAN, magnitude_power(x, y, (real)0));
}

// A float cannot hold every int.
static pair F(integer_pair)(int n) {
    return ordered_sum((real)(n & ~0xff), (real)(n & 0xff));
}

real F(pown)(real x, int n) {
    x = flush(x);
    pair y = F(integer_pair)(n);
    real result = magnitude_power(x, y.x, y.y);
    return pick(n == 0, 1, pick(n & 1, times_sign_of(result, x), result));
}

real F(rootn)(real x, int n) {
    x = flush(x);
    pair degree = F(integer_pair)(n);
    real y = reciprocal(degree.x);
    real result = magnitude_power(x, y, mad(-y, degree.y, fma(-y, degree.x, 1)) * y);
    return pick(n & 1, times_sign_of(result, x), pick((n == 0) | (x < 0), NAN, result));
}
