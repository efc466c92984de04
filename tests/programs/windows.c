// Loads the DLL, runs the kernel `k` of a program on eight zeros, and prints them. Twice, unloading in between.
// Usage: windows DLL source|il|binary FILE OPTIONS [FILE FOR THE BINARY]
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define CL(name) ((__typeof__(&name))(void *)GetProcAddress(library, #name))
#define CHECK(status) do { cl_int code = status; if (code) exit(printf("error %d on line %d\n", code, __LINE__)); } while (0)

static unsigned char bytes[1 << 20];

static void CL_CALLBACK signal_done(cl_event event, cl_int status, void *done) {
    SetEvent(done);
}

static cl_program load(HMODULE library, cl_context context, cl_device_id device, const char *kind, const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(!file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    const unsigned char *start = bytes;
    cl_int status;
    cl_program program = !strcmp(kind, "il") ? CL(clCreateProgramWithIL)(context, start, size, &status)
        : !strcmp(kind, "binary") ? CL(clCreateProgramWithBinary)(context, 1, &device, &size, &start, NULL, &status)
                                  : CL(clCreateProgramWithSource)(context, 1, (const char **)&start, &size, &status);
    CHECK(status);
    return program;
}

static void run(char **arguments) {
    HMODULE library = LoadLibraryA(arguments[1]);
    CHECK(library ? 0 : GetLastError());
    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    CHECK(CL(clGetPlatformIDs)(1, &platform, NULL));
    CHECK(CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = CL(clCreateCommandQueueWithProperties)(context, device, NULL, NULL);
    cl_program program = load(library, context, device, arguments[2], arguments[3]);
    if ((status = CL(clBuildProgram)(program, 1, &device, arguments[4], NULL, NULL))) {
        CL(clGetProgramBuildInfo)(program, device, CL_PROGRAM_BUILD_LOG, sizeof bytes, bytes, NULL);
        puts((char *)bytes);
    }
    CHECK(status);
    if (arguments[5]) {
        size_t size;
        unsigned char *to = bytes;
        CHECK(CL(clGetProgramInfo)(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
        CHECK(CL(clGetProgramInfo)(program, CL_PROGRAM_BINARIES, sizeof to, &to, NULL));
        FILE *file = fopen(arguments[5], "wb");
        CHECK(fwrite(bytes, 1, size, file) != size || fclose(file));
    }

    cl_uint values[8] = {0};
    size_t count = 8;
    cl_event read;
    HANDLE done = CreateEventA(NULL, TRUE, FALSE, NULL);
    cl_mem buffer = CL(clCreateBuffer)(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    cl_kernel kernel = CL(clCreateKernel)(program, "k", NULL);
    CHECK(CL(clSetKernelArg)(kernel, 0, sizeof buffer, &buffer));
    CHECK(CL(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL));
    CHECK(CL(clEnqueueReadBuffer)(queue, buffer, CL_FALSE, 0, sizeof values, values, 0, NULL, &read));
    CHECK(CL(clSetEventCallback)(read, CL_COMPLETE, signal_done, done));
    CHECK(CL(clFlush)(queue));
    // The driver's threads still have work to do.
    CHECK(!FreeLibrary(library));
    CHECK(WaitForSingleObject(done, 60000));
    for (size_t i = 0; i < count; i++)
        printf("%u ", values[i]);
}

int main(int count, char **arguments) {
    CHECK(count < 5);
    run(arguments);
    run(arguments);
}
