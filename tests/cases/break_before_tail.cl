// options:
// Fault kind: the code after a loop is lost when an empty `break` block and the loop's test become one branch.
// Self-check: out[960 + gid] stays 0.
kernel void test(global uint *out, global const uint *in)
{
    uint gid = get_global_id(0), sum = 0, i = gid;

    out[960 + gid] = 1;
    for (uint step = 0; step < get_local_size(0); step++) {
        if (i >= 700)
            break;
        sum += in[i];
        i += 64;
    }

    out[gid] = sum;
    out[960 + gid] = 0;
}
