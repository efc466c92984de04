constant sampler_t clamped = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

// A 5 x 5 filter.
kernel void convolution(write_only image2d_t out, read_only image2d_t in, constant float *weights) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0.0f;
    for (int y = -2; y <= 2; y++)
        for (int x = -2; x <= 2; x++)
            sum += weights[(y + 2) * 5 + x + 2] * read_imagef(in, clamped, at + (int2)(x, y));
    write_imagef(out, at, sum);
}
