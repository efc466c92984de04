// y = A x for a matrix in compressed sparse rows, with a work-item for each row.
kernel void spmv(global float *y, global const int *starts, global const int *columns, global const float *values,
                 global const float *x) {
    size_t row = get_global_id(0);
    float sum = 0.0f;
    for (int i = starts[row]; i < starts[row + 1]; i++)
        sum += values[i] * x[columns[i]];
    y[row] = sum;
}
