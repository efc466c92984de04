// options:
// Fault kind: short loops that are unrolled, and loads that repeat around stores, barriers and atomics.
// Self-check: out[960 + gid] stays 0.
kernel void test(global uint *out, global const uint *in)
{
    local uint tile[16];
    uint gid = get_global_id(0), lid = get_local_id(0), zero = in[0], sums[3][2] = {{0}};
    tile[lid] = in[gid + 1];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 2; j++)
            if (j == 0 || in[gid + i] & 4)
                sums[i][j] += tile[(lid + i) % 16] * tile[(lid + 5 * j) % 16];
    for (int i = 0; i < 6; i++)
        out[64 * i + gid] = sums[i / 2][i % 2];

    uint seen = 0, round;
#pragma unroll
    for (round = 0; round < 3; round++) {
        seen = seen * 3 + tile[lid ^ 1];
        barrier(CLK_LOCAL_MEM_FENCE);
        tile[lid] += round + 1;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[384 + gid] = seen + round;

    global uint *word = out + 448 + gid, *same = word + zero;
    uint first = *word;
    *same = 5;
    uint second = *word;
    atomic_add(same, 2);
    out[960 + gid] = first != 0 || second != 5 || *word != 7;
}
