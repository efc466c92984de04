// options:
// Short loops that the translator unrolls itself, or keeps the driver from unrolling.
kernel void test(global uint *out, global const uint *in) {
    uint id = get_global_id(0), kept[4];
    global uint *mine = out + 8 * id;
    // It walks through an array, around a loop of unknown length that may be left early.
    for (int i = 0; i < 4; i++) {
        uint x = in[id + i] >> 24;
        while (x > 40) {
            x -= 17 + i;
            if (x == 100) break;
        }
        kept[i] = x;
    }
    mine[0] = kept[0] ^ kept[1] << 8 ^ kept[2] << 16 ^ kept[3] << 24;

    uint16 sum = 0;
    for (int round = 1; round < 9; round++) sum += ((global const uint16 *)in)[id / 2 + 3 * round];
    uint8 folded = sum.lo + 3 * sum.hi;
    vstore4(folded.lo ^ folded.hi, 0, mine + 1);
    // Three lanes of the buffer's last vector.
    uint4 last = ((global const uint4 *)in)[255 - id];
    mine[5] = last.x + 5 * last.y + 7 * last.z;
}
