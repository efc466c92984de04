// options:
// Fault kind: work-items part at each of 16 nested branches, and must all meet again at a barrier.
#define IF(n, inside) if (key > n) { x = (x ^ x >> 3) * 5 + y + n; if ((n) % 3 == 1) out[64 + gid] = x; inside y += 3; }
#define FOUR(n, inside) IF(n, IF(n + 1, IF(n + 2, IF(n + 3, inside))))

kernel void test(global uint *out, global const uint *in)
{
    local uint cells[16];
    uint gid = get_global_id(0), lid = get_local_id(0), x = in[gid], y = gid;
    for (uint round = 0; round < 1 + get_group_id(0) % 3; round++) {
        uint key = (in[gid + 410 + (y & 1)] >> 8) % 20;
        FOUR(0, FOUR(4, FOUR(8, FOUR(12, x += gid % (x | 1);))))
        cells[lid] = x;
        barrier(CLK_LOCAL_MEM_FENCE);
        y += cells[(lid + 1) % 16];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[gid] = x * 7 + y;
}
