// Runs a kernel as cases/README.md describes and prints its output. Links no OpenCL library: it uses only dlopen.
// Usage: run_case LIBRARY OPTIONS < SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 1024 };

static void *library;

static void *find(const char *name) {
    void *function = dlsym(library, name);
    if (!function) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return function;
}

static void check(cl_int status, int line) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "error %d on line %d\n", status, line);
        exit(1);
    }
}

#define CL(name) ((__typeof__(&name))find(#name))
#define CHECK(status) check(status, __LINE__)

int main(int count, char **arguments) {
    if (count != 3 || !(library = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL))) {
        fprintf(stderr, "%s\n", count == 3 ? dlerror() : "usage: run_case LIBRARY OPTIONS < SOURCE");
        return 2;
    }
    static char text[1 << 16];
    const char *source = text;
    size_t length = fread(text, 1, sizeof text, stdin);

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    CHECK(CL(clGetPlatformIDs)(1, &platform, NULL));
    CHECK(CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    cl_command_queue queue = CL(clCreateCommandQueueWithProperties)(context, device, NULL, &status);
    CHECK(status);
    cl_program program = CL(clCreateProgramWithSource)(context, 1, &source, &length, &status);
    CHECK(status);
    if (CL(clBuildProgram)(program, 1, &device, arguments[2], NULL, NULL) != CL_SUCCESS) {
        CHECK(CL(clGetProgramBuildInfo)(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL));
        fprintf(stderr, "%s\n", text);
        return 1;
    }
    cl_kernel kernel = CL(clCreateKernel)(program, "test", &status);
    CHECK(status);

    cl_uint data[2][LENGTH] = {{0}};
    cl_mem buffers[2];
    for (cl_uint i = 0; i < LENGTH; i++) data[1][i] = i * 2654435761u;
    for (cl_uint i = 0; i < 2; i++) {
        buffers[i] = CL(clCreateBuffer)(context, CL_MEM_COPY_HOST_PTR, sizeof data[i], data[i], &status);
        CHECK(status);
        CHECK(CL(clSetKernelArg)(kernel, i, sizeof(cl_mem), &buffers[i]));
    }
    const size_t global = 64, local = 16;
    CHECK(CL(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
    CHECK(CL(clEnqueueReadBuffer)(queue, buffers[0], CL_TRUE, 0, sizeof data[0], data[0], 0, NULL, NULL));
    for (int i = 0; i < LENGTH; i++) printf("%u\n", data[0][i]);

    CHECK(CL(clReleaseKernel)(kernel));
    CHECK(CL(clReleaseProgram)(program));
    for (int i = 0; i < 2; i++) CHECK(CL(clReleaseMemObject)(buffers[i]));
    CHECK(CL(clReleaseCommandQueue)(queue));
    CHECK(CL(clReleaseContext)(context));
    return 0;
}
