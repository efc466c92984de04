#ifndef SEED
#define SEED 0
#endif

// Each work-item stores the ids of its mirror image in the work-group: one computes them, the other is told.
kernel void alone(global uint *out) {
    out[get_global_id(0)] = SEED + get_group_id(0) * 1000 + get_local_size(0) - 1 - get_local_id(0);
}

kernel void together(global uint *out) {
    local uint ids[128];
    ids[get_local_id(0)] = SEED + get_group_id(0) * 1000 + get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = ids[get_local_size(0) - 1 - get_local_id(0)];
}
