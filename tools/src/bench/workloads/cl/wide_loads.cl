kernel void wide_loads(global float *sums, global const float16 *vectors) {
    int at = get_group_id(0) * get_local_size(0) * 16 + get_local_id(0);
    float16 sum = 0;
    #pragma unroll
    for (int round = 0; round < 16; round++, at += get_local_size(0)) sum += vectors[at];
    float4 quarter = sum.lo.lo + sum.lo.hi + sum.hi.lo + sum.hi.hi;
    sums[get_global_id(0)] = quarter.x + quarter.y + quarter.z + quarter.w;
}
