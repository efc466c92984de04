// options:
// Fault kind: a small index into a byte array that is the sum of huge terms.
// Self-check: out[960 + gid] stays 0.
kernel void test(global uint *out, global const uint *in)
{
    uint gid = get_global_id(0);
    uchar table[100];
    for (uint k = 0; k < 100; k++) table[k] = k;

    // in[1] is 2654435761.
    ulong huge = in[1], minus_four_huge = -4 * (ulong)in[2 * in[0] + 1];
    out[gid] = table[huge + gid - 2654435754UL];
    out[64 + gid] = table[4 * huge + (minus_four_huge + gid)];
    out[960 + gid] = (out[gid] != gid + 7) | (out[64 + gid] != gid) << 1;
}
