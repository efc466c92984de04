// Probes of what a driver does but does not promise. They are translated as if it promised everything, and the host
// compares their results with its own.

// The step cannot be summed in closed form, so the loop must really run.
kernel void probe_loop(global uint *state, uint rounds) {
    uint x = state[get_global_id(0)];
    for (uint round = 0; round < rounds; round++) {
        x = (x ^ (x >> 7)) * 5 + 1;
    }
    state[get_global_id(0)] = x;
}

kernel void probe_single(global float *rows) {
    global float *row = rows + 8 * get_global_id(0);
    row[3] = fma(row[0], row[1], row[2]);
    row[6] = fmax(row[4], row[5]);
    row[7] = native_exp2(row[7]);
}

kernel void probe_roots(global float2 *rows) {
    rows[get_global_id(0)].y = native_sqrt(rows[get_global_id(0)].x);
}

// What an optimiser rewrites if it disregards NaNs, infinities and the sign of zero in GLSL.std.450's instructions.
kernel void probe_specials(global float *rows) {
    global float *row = rows + 16 * get_global_id(0);
    float x = row[0], y = row[1], root = native_sqrt(x);
    row[2] = fma(x, 1, -x);
    row[3] = fma(x, y, 0);
    row[4] = -fma(x, y, x);
    row[5] = fma(-x, y, x * y);
    row[6] = root;
    row[7] = root * root;
    row[8] = root >= 0;
    row[9] = floor(x);
    row[10] = ceil(x);
    row[11] = trunc(x) - trunc(x);
    row[12] = rint(x);
    row[13] = fabs(x) <= INFINITY;
    row[14] = fmin(x, y);
    row[15] = fmax(x, y);
}
