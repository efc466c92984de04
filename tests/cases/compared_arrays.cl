// options:
// Fault kind: two large private arrays that are used one after the other, and whose addresses are compared.
// Self-check: out[960 + gid] stays 0.
void spread(uint *to, const uint *from, uint count)
{
    uint sum = 0;
    for (uint i = 0; i < count; i++) sum += from[i];
    if (to == from) sum = 0;
    for (uint i = 0; i < count; i++) to[i] = sum + i;
}

kernel void test(global uint *out, global const uint *in)
{
    uint gid = get_global_id(0), count = 40 + in[gid] % 8, first[200], second[200];
    for (uint i = 0; i < count; i++) first[i] = in[gid + i];
    spread(second, first, count);
    out[gid] = second[count / 2];
    out[960 + gid] = (count > 5 ? second : first) == first;
}
