// options:
// Fault kind: short chains of conversions and integer operations that a driver's optimiser rewrites wrongly.
// Self-check: out[960 + gid] stays 0. The half and double parts leave no other trace, since not every device has them.
kernel void test(global uint *out, global const uint *in)
{
    uint gid = get_global_id(0), word = in[gid], bad = 0;
    global uint *mine = out + 14 * gid;
    global const char *chars = (global const char *)in;
    global const ushort *shorts = (global const ushort *)in;

    // The least value is its own negation.
    char least = chars[gid] & 0x80;
    mine[0] = (char)-least;
    mine[1] = (short)-(short)(shorts[gid] & 0x8000);
    mine[2] = max((int)(in[gid + 64] >> 20), (int)abs((int)word | 1));
    mine[3] = as_uint((float)popcount(shorts[gid + 64]));

    float2 large = convert_float2(vload2(gid, in) >> 8) * 0x1p40f;
    if (gid < 16) ((global ulong2 *)(out + 896))[gid] = convert_ulong2(large);
    mine[4] = (uint)(ulong)(large.x * 0x1p-20f);
    mine[5] = (uint)(convert_ulong(large.y) >> 32);

    ulong wide = ((global const ulong *)in)[gid];
    vstore2(as_uint2(add_sat(wide, 1UL << 32)), 3, mine);
    vstore2(as_uint2((ulong)(long)chars[gid + 512] << 31), 4, mine);

    // Each round trip must round.
    mine[10] = (uint)(float)(in[gid + 128] >> 1);
    mine[11] = as_uint((float)(int)(as_float(0xbe000000 | in[gid + 192] >> 9)));
    mine[12] = as_uint(fmin((float)(in[gid + 256] | 1), -0.0f));
    float near_one = as_float(0x3f800000 | in[gid + 320] >> 20);
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    if ((float)(half)near_one != 1.0f) bad |= 1;
#endif
#ifdef cl_khr_fp64
    if ((double)(float)as_double(upsample(0x3ff00000u, in[gid + 384] >> 4)) != 1.0) bad |= 2;
    // Just above a tie between two floats, and exactly on it as a double.
    if ((float)(double)(0x4000004000000001L + (in[gid + 448] >> 24)) != 0x1p62f) bad |= 4;
#endif
    mine[13] = as_uint(near_one);
    out[960 + gid] = bad;
}
