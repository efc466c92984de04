kernel void clear(global uint *bins) {
    bins[get_global_id(0)] = 0;
}

// Each group of 256 counts 65,536 bytes in local memory, then adds its counts to the bins.
kernel void histogram(global uint *bins, global const uchar4 *bytes) {
    local uint counts[256];
    uint id = get_local_id(0);
    size_t first = get_group_id(0) * 16384;
    counts[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = id; i < 16384; i += 256) {
        uchar4 four = bytes[first + i];
        atomic_inc(&counts[four.x]);
        atomic_inc(&counts[four.y]);
        atomic_inc(&counts[four.z]);
        atomic_inc(&counts[four.w]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[id], counts[id]);
}
