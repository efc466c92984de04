// options:
// The ways in which programs add to a float by compare-and-swap, and some loops that only look like them. The terms are
// small whole numbers, so their order does not matter.
#define SWAP(p, old, new) atomic_cmpxchg((volatile global uint *)(p), as_uint(old), as_uint(new))

kernel void test(global uint *out, global const uint *in) {
    volatile global float *sums = (volatile global float *)out, *mine = sums + 64 + 8 * get_global_id(0);
    float term = in[get_global_id(0)] >> 28, old, seen;

    do old = as_float(atomic_add((volatile global uint *)sums, 0));
    while (SWAP(sums, old, old + term) != as_uint(old));
    do old = sums[1];
    while (SWAP(sums + 1, old, old - term) != as_uint(old));
    // The first guess is wrong.
    seen = 99;
    do {
        old = seen;
        seen = as_float(SWAP(sums + 2, old, term + old));
    } while (as_uint(seen) != as_uint(old));

    // What the last round saw and made.
    mine[0] = 3;
    do old = mine[0], seen = old + term;
    while (SWAP(mine, old, seen) != as_uint(old));
    mine[1] = old * 100 + seen;
    // No sums of a fixed term.
    mine[2] = 2;
    do old = mine[2];
    while (SWAP(mine + 2, old, old + old) != as_uint(old));
    mine[3] = 20;
    do old = mine[3];
    while (SWAP(mine + 3, old, term - old) != as_uint(old));
    // It counts its rounds.
    int rounds = 0;
    mine[4] = 1, seen = 0;
    do {
        old = seen, rounds++;
        seen = as_float(SWAP(mine + 4, old, old + term));
    } while (as_uint(seen) != as_uint(old));
    mine[5] = rounds;
}
