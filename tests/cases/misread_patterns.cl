// options:
// Fault kind: short chains of conversions and arithmetic that a driver's optimiser rewrites wrongly.
// Self-check: out[960 + gid] stays 0. The half and double parts leave no other trace, since not every device has them.

// The driver must not see where a value comes from or goes to, so each passes through memory.
#define CHECK(From, To, a_value, expression) { \
        *(global volatile From *)scratch = (a_value); \
        From a = *(global volatile From *)scratch; \
        scratch[0] = scratch[1] = 0; \
        *(global volatile To *)scratch = (expression); \
        result = scratch[0] ^ scratch[1] * 3; \
    }
#define ADD(slot, ...) { CHECK(__VA_ARGS__); sums[slot] = sums[slot] * 31 + (uint)(result ^ result >> 32); }

kernel void test(global uint *out, global const uint *in)
{
    uint gid = get_global_id(0), word = in[gid], bad = 0;
    global volatile ulong *scratch = (global ulong *)out + 2 * gid;
    global uint *sums = out + 256 + 11 * gid;
    ulong wide = ((global const ulong *)in)[gid], result;
    int small = in[gid + 64] >> 20;

    ADD(0, char, int, word & 0x80, (char)-a);
    ADD(0, short, int, word & 0x8000, (short)(31 - (a + 31)));
    ADD(1, int, int, word | 1, max(small, (int)abs(a)));
    ADD(2, uchar, float, word, popcount(a));
    ADD(2, ushort, float, word, popcount(a));
    ADD(3, float, uint, (word >> 8) * 0x1p20f, (ulong)a);
    ADD(3, float2, ulong2, (word >> 8) * 0x1p40f, convert_ulong2(a));
    ADD(4, ulong, ulong, wide, add_sat(a, 1UL << 32));
    ADD(4, ulong, ulong, wide << 32, a <= small ? 0 : a - small);
    ADD(5, int, long, word, (ulong)(long)a << 31);
    ADD(5, short, ulong, word, ((ulong)a << 7 << 24) + ((ulong)a << 7 >> 8));
    ADD(5, long, long, word, -(long)((long)(0x1000000UL * (ulong)(a / 0x200000000L)) > -0x100000000L));
    ADD(5, long, long, wide, ((ulong)a << 16) + (a >> 48));
    ADD(5, long, long, -(long)(wide >> 2), (long)((ulong)a + a) <= 17);
    ADD(5, long, long, -3, (long)((ulong)a << 7) >= 1);
    ADD(5, long, long, wide & ~1UL, (a & 1) * popcount(a));
    ADD(5, ulong2, ulong, (ulong2)(wide & ~1UL, word), 0x100000001UL << (a.x & 0x100000001UL) * (1 - a.y));
    ADD(4, uchar, uchar, word, add_sat(a, (uchar)249));
    ADD(4, ushort, ushort, word, (ushort)(a + 65529) < a ? 65535 : a + 65529);
    ADD(4, ushort2, ushort, as_ushort2(word), add_sat((ushort)(15 - a.x), a.y));
    ADD(2, ulong, ushort, wide, rotate((ushort)a, (ushort)8));
    ADD(2, ushort, ushort, word, (ushort)(a << 8 | a >> 8) <= 17 ? 32768 : a << 8 | a >> 8);
    ADD(5, long, long, wide >> 1, (long)((ulong)a << 1) >= (a << 1 == 129 ? 1L : 256L));
    ADD(5, ulong, ulong, wide, (a << 1) - (a >> 63));
    ADD(5, ulong2, ulong, (ulong2)(wide, word), rotate(a.x, a.x * bitselect(1UL, a.y, 0x1000001UL)));
    ADD(6, ulong2, ulong, (ulong2)(wide, word), bitselect(a.x, (ulong)(a.y != 0), (ulong)(a.y >= 256)));
    ADD(6, ulong2, ulong, (ulong2)(wide, word), (ulong)(a.y > 256) & (a.x | (ulong)(a.x <= 1UL << 63)));
    ADD(6, long, long, word, (long)(8 | 65536 * -(ulong)a) <= 8);
    ADD(6, long, long, wide, (long)((ulong)a << 1) < (long)(LONG_MIN <= a) ? a : 5);
    ADD(1, uint, uint, word >> 15 | 1, UINT_MAX / a >= a ? 3 : a);
    ADD(1, uchar2, uint, as_uchar4(word).xy, mul_hi(a.x, a.y) == 0 ? 3 : 5);
    ADD(1, ushort2, uint, as_ushort2(word >> 14), (uint)a.x * a.y > 65535 ? 3 : 5);
    ADD(1, uint2, uint, (uint2)(word, gid), (ulong)a.x * a.y > UINT_MAX ? 3 : 5);
    ADD(1, uint2, uint, (uint2)(word, gid), mul_hi(a.x, a.y) ? 3 : 5);
    ADD(1, uint2, uint, (uint2)(word | 1, gid), a.x * a.y / a.x != a.y ? 3 : 5);
    ADD(7, float, float, (int)word >> 6, -(a * (a * 255.0f)));
    ADD(7, float, float, -7.25f, (fabs(a) - 7.25f) / 255.0f);
    ADD(9, float, float, NAN, (small > 0 ? -0.5f : fabs(a)) >= -0.5f ? 1.0f : 2.0f);
    ADD(6, long2, long2, (long2)(wide, word), a / 24 % 33);
    ADD(6, ulong2, ulong2, (ulong2)(wide, word), 256 - (0 - a / 15));
    ADD(7, uint, uint, word >> 1, (float)a);
    ADD(7, float, float, as_float(0xbe000000 | word >> 9), (int)a);
    ADD(8, float, float, -1.0f - word, fmax(a, -0.0f));
    ADD(8, float, float, (int)word, -(a >= 3 ? 1.0f : 0.0f));
    ADD(8, float, float, (int)word, a >= 3 ? -0.0f : -1.0f);
    ADD(8, float, float, word, -copysign(a - INFINITY, -1.0f));
    ADD(8, float, float, -1.0f - word, -copysign(a * 0.0f, 1.0f));
    ADD(8, float, float, (int)word | 1, a / 0.0f);
    ADD(9, float, float, NAN, fabs(a) > -1 ? 1.0f : 0.0f);
    ADD(9, float, float, NAN, fabs(a) >= -0.0f ? fabs(a) : -0.0f);
    ADD(10, float, float, NAN, fmin(fmax(a < 1 ? a : 1, 0.0f), 1.0f));

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    CHECK(float, float, as_float(0x3f800000 | small), (half)a);
    bad |= result != as_uint(1.0f);
#endif
#ifdef cl_khr_fp64
    CHECK(double, double, as_double(upsample(0x3ff00000u, word >> 4)), (float)a);
    bad |= (result != as_ulong(1.0)) << 1;
    // Just above a tie between two floats, and exactly on it as a double.
    CHECK(long, float, 0x4000004000000001L + (word >> 24), (double)a);
    bad |= (result != as_uint(0x1p62f)) << 2;
    CHECK(long, float, 0x4000004000000001L + (word >> 24), floor((double)a));
    bad |= (result != as_uint(0x1p62f)) << 3;
    CHECK(ulong, float, 0x4000004000000001L + (word >> 24), fabs((double)a));
    bad |= (result != as_uint(0x1p62f)) << 4;
#endif
    scratch[0] = scratch[1] = 0;
    out[960 + gid] = bad;
}
