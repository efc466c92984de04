kernel void maths(global float *out, global const float *in) {
    size_t i = get_global_id(0);
    float x = in[i];
    for (int round = 0; round < 8; round++)
        x = sin(x) + exp(-x) + log(x + 2.0f) / sqrt(x + 1.0f);
    out[i] = x;
}
