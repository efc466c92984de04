// options:
// Fault kind: an outer loop that keeps its state in memory and begins with a divergent inner loop, then a barrier.
// Self-check: out[960 + gid] stays 0.
kernel void test(global uint *out, global const uint *in)
{
    local uint steps[16], rounds[16];
    uint gid = get_global_id(0), lid = get_local_id(0);

    steps[lid] = rounds[lid] = 0;
    do {
        do
            steps[lid]++;
        while (steps[lid] % (lid + 1));
        barrier(CLK_LOCAL_MEM_FENCE);
        out[gid] += steps[15 - lid];
        rounds[lid]++;
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (rounds[0] < 3);

    out[960 + gid] = out[gid] != (1 + 2 + 3) * (16 - lid);
}
