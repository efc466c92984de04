// The acceleration of every body, whose mass is its w, with tiles of 256 bodies in local memory.
kernel void nbody(global float4 *accelerations, global const float4 *bodies, int n) {
    local float4 tile[256];
    int id = get_local_id(0);
    float3 position = bodies[get_global_id(0)].xyz;
    float3 sum = 0.0f;
    for (int first = 0; first < n; first += 256) {
        tile[id] = bodies[first + id];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < 256; j++) {
            float3 apart = tile[j].xyz - position;
            float inverse = rsqrt(dot(apart, apart) + 0.25f);
            sum += apart * (tile[j].w * inverse * inverse * inverse);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    accelerations[get_global_id(0)] = (float4)(sum, 0.0f);
}
