// options:
// Fault kind: a 64-bit division is made a 32-bit one though an operand does not fit.
// Self-check: out[960 + gid] stays 0.
kernel void test(global uint *out, global const uint *in)
{
    size_t id = get_global_id(0);
    ulong word = in[id], other = in[id + 64];
    global ulong *mine = (global ulong *)out + 7 * id;

    mine[0] = (id + 120) % 21 + (id * 3 / 7 << 32);
    mine[1] = word / (other >> 20 | 1);
    // Each of these passes 32 bits by a little.
    mine[2] = (word + other) % 1000003;
    mine[3] = (word >> 15) * (other >> 16) / 3;
    mine[4] = word % (other + 0x80000000);
    mine[5] = (id + 0xffffffe0) / 5;
    mine[6] = (word - other) / 11;
    out[960 + id] = mine[1] * (other >> 20 | 1) > word;
}
