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
