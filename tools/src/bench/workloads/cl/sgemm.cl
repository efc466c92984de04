// c = a b for square, row-major matrices. A group of 16 x 16 makes a tile of 64 x 64, each work-item 4 x 4 of it.
kernel __attribute__((reqd_work_group_size(16, 16, 1)))
void sgemm(global float *c, global const float *a, global const float *b, int n) {
    local float a_tile[16][65], b_tile[16][64];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_group_id(0) * 64, row = get_group_id(1) * 64;
    float sum[4][4] = {{0}};
    for (int start = 0; start < n; start += 16) {
        for (int i = 0; i < 4; i++) {
            a_tile[x][y + 16 * i] = a[(row + y + 16 * i) * n + start + x];
            b_tile[y][x + 16 * i] = b[(start + y) * n + column + x + 16 * i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++)
                    sum[i][j] += a_tile[k][y + 16 * i] * b_tile[k][x + 16 * j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            c[(row + y + 16 * i) * n + column + x + 16 * j] = sum[i][j];
}
