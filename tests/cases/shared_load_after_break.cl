// options:
// Fault kind: loads from addresses that all work-items share, behind a loop's exit that all of them have taken.
// Self-check: out[960 + gid] stays 0.
kernel void test(global uint *out, global const uint *in)
{
    uint gid = get_global_id(0), x = gid + 1;
    for (;; x++)
        if (x % 16 == 0) {
            x += in[x] % 2;
            if (in[gid] % 2 == 0) break;
            x += in[get_group_id(0)] % 2 + 2 * (in[3] % 2);
            if (x > 40) break;
        }
    out[gid] = in[x];
}
