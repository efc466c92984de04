// Has a thread make a kernel whose pipeline is compiled in the background. Exits the given number of microseconds later.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <unistd.h>

#include "checks.h"

static void *make_kernel(void *program) {
    return clCreateKernel(program, "k", &status);
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    CHECK(clCreateCommandQueueWithProperties(context, device, NULL, NULL));
    const char *source = "__attribute__((reqd_work_group_size(8, 1, 1))) kernel void k(global float *p) {"
                         "    p[get_global_id(0)] = tan(p[8]) + pow(p[9], p[10]);"
                         "}";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    pthread_t maker;
    OK(pthread_create(&maker, NULL, make_kernel, program) || pthread_join(maker, NULL) || status);
    usleep(atoi(arguments[1]));
    puts("done");
}
