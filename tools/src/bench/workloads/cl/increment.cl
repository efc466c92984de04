kernel void increment(global float *counts) {
    counts[get_global_id(0)] += 1.0f;
}
