// The transfers that Vulkan's own commands cannot do, or do slowly. `stride` is the number of work-items.

// Repeats a pattern of `mask + 1` words.
kernel void fill_words(global uint *target, global const uint *pattern, ulong count, uint mask, uint stride) {
    for (ulong at = get_global_id(0); at < count; at += stride) {
        target[at] = pattern[(uint)at & mask];
    }
}

// Copies a box of many short rows. Sizes and pitches count words if `by_words`, else bytes.
kernel void copy_box(global const uchar *source, ulong source_row, ulong source_slice, global uchar *target,
                     ulong target_row, ulong target_slice, ulong width, ulong rows, ulong count, uint by_words,
                     uint stride) {
    for (ulong at = get_global_id(0); at < count; at += stride) {
        ulong line = at / width, x = at - line * width;
        ulong z = line / rows, y = line - z * rows;
        ulong from = z * source_slice + y * source_row + x;
        ulong to = z * target_slice + y * target_row + x;
        if (by_words) {
            ((global uint *)target)[to] = ((global const uint *)source)[from];
        } else {
            target[to] = source[from];
        }
    }
}
