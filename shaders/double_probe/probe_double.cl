// Like ../runtime/probe.cl, but a module of its own, since only a device with doubles can link it.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void probe_double(global double *rows) {
    global double *row = rows + 8 * get_global_id(0);
    double a = row[0], b = row[1], c = row[2];
    row[3] = fma(a, b, c);
    row[4] = a * b;
    row[5] = a + c;
    row[6] = a / b;
    row[7] = sqrt(fabs(a));
}
