// options:
// Loops that add to a place in memory in each round, which the translator keeps in a register where it may.
kernel void test(global uint *out, global const uint *in) {
    local uint own[16], other[16];
    int id = get_global_id(0), lid = get_local_id(0);
    global uint *mine = out + 12 * id;
    own[lid] = id;
    other[lid] = 7;

    for (int i = 0; i < id % 40; i++) {
        mine[0] += in[i];
        mine[1] = mine[1] * 3 + mine[0];
        own[lid] ^= in[i + id] + other[lid];
    }
    // It has no round, and its place does not exist.
    for (int i = 0; i < id - 64; i++)
        out[1 << 28] += in[i];
    // Some round reads the sum, and some round overwrites it.
    mine[2] = 5;
    for (int i = 0; i < id % 5; i++)
        mine[3] += mine[i] + 1;
    for (int i = 0; i < id % 7; i++) {
        mine[5] += in[i];
        mine[3 + i] = mine[5] >> 1;
    }
    // Its bytes are stored apart.
    for (int i = 0; i < id % 3; i++) {
        mine[10] += 0x01010101;
        ((global uchar *)(mine + 10))[1] += i;
    }
    for (uint i = id % 4; i != 0; i--)
        mine[11] = in[i] + own[lid];
    out[768 + id] = own[lid];
}
