// Counts the work-groups that run at once when each holds 32 KiB of local memory. Each has one work-item.
kernel void resident(global uint *counts) {
    local uint held[8192];
    uint others = atomic_add(&counts[0], 1);
    atomic_max(&counts[1], others + 1);
    for (uint i = 0; i < 8192; i++)
        held[i] = i + others;
    // This subtracts 1, but only once the array is full.
    uint at = others & 8191;
    atomic_add(&counts[0], held[at] - at - (others + 1));
}
