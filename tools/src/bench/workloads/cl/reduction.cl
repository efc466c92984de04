// Each group of 256 sums 4,096 values.
kernel void reduction(global float *sums, global const float *values) {
    local float partial[256];
    uint id = get_local_id(0);
    size_t first = get_group_id(0) * 4096;
    float sum = 0.0f;
    for (uint i = id; i < 4096; i += 256)
        sum += values[first + i];
    partial[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = 128; step > 0; step /= 2) {
        if (id < step)
            partial[id] += partial[id + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (id == 0)
        sums[get_group_id(0)] = partial[0];
}
