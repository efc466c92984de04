// options:
// Small loops over global memory, whose rounds the translator overlaps: every work-item has its own number of them.
kernel void test(global uint *out, global const uint *in) {
    local uint counts[16];
    int id = get_global_id(0);
    counts[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    uint across_zero = 0, strided = 0, chased = id, at_the_top = 0;
    for (int i = -id; i < id % 7; i++)
        across_zero = across_zero * 3 + (in + 64)[i];
    for (size_t i = id; i < 700; i += get_global_size(0))
        strided = strided * 5 + in[i];
    for (uint i = 0; i < id % 11; i++)
        chased = in[(chased + i) % 1024];
    for (uint i = UINT_MAX - 3 * id; i < UINT_MAX; i += 3)
        at_the_top = at_the_top * 7 + in[UINT_MAX - i];
    for (uint i = id; i < 1000; i += 50)
        atomic_inc(&counts[in[i] >> 28]);
    barrier(CLK_LOCAL_MEM_FENCE);

    out[id] = across_zero;
    out[64 + id] = strided;
    out[128 + id] = chased;
    out[192 + id] = at_the_top;
    out[256 + id] = counts[get_local_id(0)];
}
