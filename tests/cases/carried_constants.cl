// options:
// Fault kind: a value that starts as a constant and goes round a loop through a function that an optimiser can fold.
#define CARRY(slot, T, start, next) { \
        T a = start; \
        for (uint round = in[gid] % 3; round < 3; round++) a = next; \
        out[slot * 64 + gid] = a; \
    }

kernel void test(global uint *out, global const uint *in)
{
    uint gid = get_global_id(0);
    CARRY(0, uint, 30, max(a, 1u) - 1);
    CARRY(1, uint, 30, sub_sat(a, 1u));
    CARRY(2, int, 30, min(a, 20) - 3);
    CARRY(3, ulong, 30, clamp(a, 1ul, 25ul) - 1);
    CARRY(4, float, 3000, sqrt(a));
    CARRY(5, float, 3e9f, native_log2(a) + 0.1f);
    CARRY(6, float, 30, fmax(a, 1) - 1);
}
