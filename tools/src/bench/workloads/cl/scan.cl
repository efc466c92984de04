// An inclusive prefix sum in three launches, with groups of 256 and four values to a work-item.

// Scans the group's values, starting from `before`. The sum of them all is left in sums[255].
uint4 scan_group(uint4 v, uint before, local uint *sums) {
    uint id = get_local_id(0);
    v.y += v.x;
    v.z += v.y;
    v.w += v.z;
    sums[id] = v.w;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = 1; step < 256; step *= 2) {
        uint earlier = id >= step ? sums[id - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[id] += earlier;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return v + (before + sums[id] - v.w);
}

kernel void scan_blocks(global uint4 *out, global const uint4 *in, global uint *totals) {
    local uint sums[256];
    size_t i = get_global_id(0);
    out[i] = scan_group(in[i], 0, sums);
    if (get_local_id(0) == 0)
        totals[get_group_id(0)] = sums[255];
}

kernel void scan_totals(global uint4 *totals, int count) {
    local uint sums[256];
    uint before = 0;
    for (int first = 0; first < count; first += 256) {
        int i = first + get_local_id(0);
        uint4 scanned = scan_group(i < count ? totals[i] : (uint4)(0), before, sums);
        if (i < count)
            totals[i] = scanned;
        before += sums[255];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

kernel void add_totals(global uint4 *out, global const uint *totals) {
    size_t group = get_group_id(0);
    if (group > 0)
        out[get_global_id(0)] += totals[group - 1];
}
