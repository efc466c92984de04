// options:
// Fault kind: a cycle with several entries, in a call that folding shows never to happen.
uint states(global const uint *in, uint gid, uint given)
{
    uint fuel = 9, x = in[gid] ^ given;
    if (x % 3 == 1) {
        x = x * 5;
        if (!fuel || !--fuel) goto end;
        if (x & 1) goto second;
    first:
        x = x * 5 + 3;
        if (!fuel || !--fuel) goto end;
        if (x >> 3 & 1) goto end;
    second:
        x = x * 5 + 4;
        if (!fuel || !--fuel) goto end;
        goto first;
    }
end:
    return x;
}

kernel void test(global uint *out, global const uint *in)
{
    uint gid = get_global_id(0), x = states(in, gid, 7), y = gid;
    if (((short)y < (short)y ? gid : 31u) & 128) x += states(in, gid, 1);
    out[gid] = x;
}
