// options:
// Fault kind: two bytes that trade places on their way into a 16-bit store, which a driver may see as a byte swap.
// Self-check: out[960 + gid] stays 0. Little-endian.
kernel void test(global uint *out, global const uint *in)
{
    uint gid = get_global_id(0), x = in[gid + 1], bad = 0;
    global const ushort *from = (global const ushort *)(in + 1);
    global ushort *to = (global ushort *)out;

    ushort half_word = from[2 * gid];
    to[gid] = half_word >> 8 | half_word << 8;
    to[64 + gid] = rotate(from[2 * gid + 1], (ushort)8);
    ((global uchar2 *)out)[128 + gid] = ((global const uchar2 *)from)[2 * gid].yx;
    ((global uchar2 *)out)[192 + gid] = ((global const uchar4 *)from)[gid].wz;
    out[128 + gid] = (ushort)(half_word >> 8 | half_word << 8);
    out[192 + gid] = as_uint(as_uchar4(x).wzyx);

    volatile global const uchar *bytes = (volatile global const uchar *)out;
    for (uint row = 0; row < 4; row++) {
        uint want = x >> 16 * (row & 1);
        if (bytes[row * 128 + 2 * gid] != (uchar)(want >> 8) || bytes[row * 128 + 2 * gid + 1] != (uchar)want)
            bad |= 1 << row;
    }
    if (bytes[512 + 4 * gid] != (uchar)(x >> 8)) bad |= 16;
    if (bytes[768 + 4 * gid] != x >> 24) bad |= 32;
    out[960 + gid] = bad;
}
