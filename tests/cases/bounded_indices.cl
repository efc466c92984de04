// options:
// Fault kind: arithmetic on ids at the very edge of their range, where a sum first wraps or a quotient is first 1.
// Self-check: none.
kernel __attribute__((reqd_work_group_size(16, 1, 1))) void test(global uint *out, global const uint *in)
{
    uint lid = get_local_id(0), gid = get_global_id(0);
    int signed_id = get_local_id(0);
    global uint *row = out + get_group_id(0) * 240 + lid;

    row[0] = lid % 16 + (lid + 9) % 25 * 100 + (lid + 9) / 25 * 10000;
    row[16] = lid % 15 + (lid + 9) % 24 * 100 + (lid + 9) / 24 * 10000;
    row[32] = (signed_id + 3) % 19 + (signed_id + 3) / 18 * 100 + (signed_id - 3) % 19 * 1000 + signed_id / -7;
    row[48] = (lid * 3 >> 1) % 22 + (lid << 2) / 60 * 100 + (gid + 7) / 70 * 1000 + get_group_id(0) / 3 * 10000;
    row[64] = (uchar)(lid + 241) / 255 + (char)(lid + 113) / 200 + (char)(lid + 113) % 130 * 100;
    row[80] = in[lid + 0xfffffff1u + 15] + in[(uchar)(lid + 241)] * 3 + in[(uchar)(lid + 240)] * 5;
    row[96] = (in + 200)[(char)(lid + 113)] + (in + 200)[(char)(lid + 112)] * 3 + (in + 200)[signed_id - 3] * 5;
    row[112] = in[(lid + 1) * 0x10000000u >> 28] + in[(lid + 1 << 28) + 5 >> 24] * 3;
    row[128] = in[(lid + 2) * 3 + (gid + 5 << 1)] + in[(in[gid] & 63) + 70] * 3 + in[in[gid] % 100 + lid + 1] * 5;
    row[144] = (in - 0x7ffffff1L)[(uint)(signed_id + 0x7ffffff1u)] + (in - 0xfffffff0L)[lid + 0xfffffff0u] * 3;
    row[144] += (in + 0x80000000L)[(int)(lid + 0x80000000u)] * 5;
    row[160] = in[(lid + 0xfffffff8u) + (8 + (in[gid] & 1))] + in[max(lid, 20u) % 20 + min(gid, 9u) % 9 + 1] * 3;
    row[176] = (lid * 8 + 7) / 16 + (lid * 8 + 7) % 16 * 100 + (lid * 8 + 8) / 16 * 10000 + (lid * 8 + 40) % 16 * 1000000;
    row[192] = (lid * 12 + 3) / 8 + (lid * 12 + 4) / 8 * 100 + ((lid << 2) + 21) / 6 * 10000 + (lid * 4 + 20) % 6 * 1000000;
    row[208] = (lid + 512) / 16 + (lid + 513) % 16 * 100 + (lid + 0xfffffff8u) / 8 + (signed_id * 4 - 24) / 8 * 1000;
    row[224] = (lid & 15) + (lid + 1 & 15) * 100 + (lid >> 4) * 1000 + (lid + 1 >> 4) * 10000 + (lid + 3 & 23) * 100000;
}
