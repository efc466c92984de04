// Writes one word in every 4 KiB, so that the whole buffer must exist.
kernel void touch(global float *values) {
    values[get_global_id(0) * 1024] = get_global_id(0) + 1;
}
