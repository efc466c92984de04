// options:
// Fault kind: an address as a base and a 32-bit index that is negative, wraps, or is a sum of huge terms.
// Self-check: out[960 + gid] stays 0.
typedef struct { uint words[3]; } triple;

kernel void test(global uint *out, global const uint *in)
{
    int gid = get_global_id(0), zero = in[0];
    // in[1] is 2654435761.
    uint huge = in[1];
    global const uint *middle = in + 512 + zero;
    out[gid] = middle[-gid] + middle[gid - 70] + in[gid * 3 + zero];
    out[64 + gid + zero] = in[huge + gid - 2654435761u] + in[(ulong)huge + gid - 2654435761ul];
    out[128 + gid] = (in + (long)huge * 4)[gid - (long)huge * 4];
    out[192 + gid] = ((global const uchar *)in)[gid * 5 + zero] + ((global const short *)middle)[3 - gid];
    ((global uint4 *)out)[64 + gid + zero] = ((global const uint4 *)in)[get_global_id(0)] + vload4(gid + zero, in + 1);
    ((global ushort *)out)[1024 + gid + zero] = ((global const triple *)in)[gid + zero].words[2];
    ((global uchar *)out)[2304 + get_global_id(0)] = ((global const ulong *)in)[gid + zero] >> 40;
    uint sum = 0;
    for (global const uint *p = in + gid; p < in + 256; p += 64 + zero)
        sum += p[0] ^ p[7];
    out[640 + gid] = sum;
    out[960 + gid] = out[128 + gid] != gid * huge || out[64 + gid] != 2 * gid * huge;
}
