// One step of heat diffusion on a square grid whose edge stays as it is.
kernel void stencil(global float *out, global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    int i = y * n + x;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1)
        out[i] = in[i];
    else
        out[i] = 0.5f * in[i] + 0.125f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}
