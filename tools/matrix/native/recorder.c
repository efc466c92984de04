// An OpenCL layer that saves each program that an application builds from source in the folder RECORDER_FOLDER, as
// NUMBER.cl and NUMBER.options. With RECORDER_DROPS_LAUNCHES it drops the launches, which take most of the time.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const cl_icd_dispatch *next;
static cl_icd_dispatch own;

static void save(int number, const char *suffix, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%04d.%s", getenv("RECORDER_FOLDER"), number, suffix);
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file)) perror(path), abort();
}

static void record(cl_program program, const char *options) {
    static atomic_int count;
    size_t size;
    if (next->clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size) != CL_SUCCESS || size <= 1) return;
    char *source = malloc(size);
    next->clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source, NULL);
    int number = count++;
    save(number, "cl", source);
    save(number, "options", options ? options : "");
    free(source);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                    void (*notify)(cl_program, void *), void *data) {
    record(program, options);
    return next->clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int compile(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      cl_uint header_count, const cl_program *headers, const char **names,
                      void (*notify)(cl_program, void *), void *data) {
    record(program, options);
    return next->clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data);
}

static cl_int drop_launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                          const size_t *global, const size_t *local, cl_uint count, const cl_event *waits,
                          cl_event *event) {
    return next->clEnqueueMarkerWithWaitList(queue, count, waits, event);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t capacity, void *value, size_t *size) {
    static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    static const char title[] = "recorder";
    size_t needed = name == CL_LAYER_API_VERSION ? sizeof version : name == CL_LAYER_NAME ? sizeof title : 0;
    if (needed == 0 || (value && capacity < needed)) return CL_INVALID_VALUE;
    if (value) memcpy(value, name == CL_LAYER_NAME ? (const void *)title : &version, needed);
    if (size) *size = needed;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint next_count, const cl_icd_dispatch *target, cl_uint *count, const cl_icd_dispatch **table) {
    next = target;
    own.clBuildProgram = build;
    own.clCompileProgram = compile;
    if (getenv("RECORDER_DROPS_LAUNCHES")) own.clEnqueueNDRangeKernel = drop_launch;
    *count = sizeof own / sizeof own.clBuildProgram;
    *table = &own;
    return CL_SUCCESS;
}

// The newer loader in PyOpenCL's wheel demands these two.
cl_int clInitLayerWithProperties(cl_uint next_count, const cl_icd_dispatch *target, cl_uint *count,
                                 const cl_icd_dispatch **table, const cl_properties *properties) {
    return clInitLayer(next_count, target, count, table);
}

cl_int clDeinitLayer(void) {
    return CL_SUCCESS;
}
