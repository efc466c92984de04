// Builds and launches kernels on the first device of one OpenCL driver. Usage: worker LIBRARY
//
// Each line of the standard input is a command, with tabs between its words. The answer is lines of `@NAME VALUE` on
// the standard error, among whatever the drivers print there, and ends with `@done CODE`.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRY(call) \
    do { \
        cl_int code = (call); \
        if (code != CL_SUCCESS) return fprintf(stderr, "@failed %s\n", #call), code; \
    } while (0)

// For a call whose last argument, left out here, takes the error.
#define CREATE(object, function, ...) \
    do { \
        cl_int function; \
        object = cl->function(__VA_ARGS__, &function); \
        TRY(function); \
    } while (0)

enum { HANG_SECONDS = 900, BUFFER_BYTES = 4096, LOCAL_BYTES = 1024, MOST_ARGUMENTS = 256 };

static const cl_icd_dispatch *cl;
static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static char text[1 << 20];

static char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END)) perror(path), exit(2);
    *size = ftell(file);
    rewind(file);
    char *bytes = malloc(*size);
    if (fread(bytes, 1, *size, file) != *size) perror(path), exit(2);
    fclose(file);
    return bytes;
}

static cl_int open_device(void) {
    TRY(cl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    CREATE(context, clCreateContext, NULL, 1, &device, NULL, NULL);
    CREATE(queue, clCreateCommandQueueWithProperties, context, device, NULL);
    return CL_SUCCESS;
}

static cl_int describe_device(void) {
    static const struct {
        const char *name;
        cl_device_info query;
        bool is_text;
    } facts[] = {
        {"name", CL_DEVICE_NAME, true},
        {"version", CL_DEVICE_VERSION, true},
        {"profile", CL_DEVICE_PROFILE, true},
        {"extensions", CL_DEVICE_EXTENSIONS, true},
        {"group_items", CL_DEVICE_MAX_WORK_GROUP_SIZE, false},
        {"local_bytes", CL_DEVICE_LOCAL_MEM_SIZE, false},
        {"allocation_bytes", CL_DEVICE_MAX_MEM_ALLOC_SIZE, false},
        {"image_width", CL_DEVICE_IMAGE2D_MAX_WIDTH, false},
        {"read_images", CL_DEVICE_MAX_READ_IMAGE_ARGS, false},
        {"written_images", CL_DEVICE_MAX_WRITE_IMAGE_ARGS, false},
        {"read_write_images", CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS, false},
        {"sub_groups", CL_DEVICE_MAX_NUM_SUB_GROUPS, false},
        {"float_config", CL_DEVICE_SINGLE_FP_CONFIG, false},
    };
    for (size_t at = 0; at < sizeof facts / sizeof *facts; at++) {
        // Little-endian, so a narrower number fits too.
        unsigned long number = 0;
        if (facts[at].is_text) {
            TRY(cl->clGetDeviceInfo(device, facts[at].query, sizeof text, text, NULL));
            fprintf(stderr, "@%s %s\n", facts[at].name, text);
        } else {
            TRY(cl->clGetDeviceInfo(device, facts[at].query, sizeof number, &number, NULL));
            fprintf(stderr, "@%s %lu\n", facts[at].name, number);
        }
    }
    return CL_SUCCESS;
}

static cl_int load(const char *path, bool is_spirv) {
    size_t size;
    const char *bytes = read_file(path, &size);
    if (program) TRY(cl->clReleaseProgram(program));
    if (is_spirv) CREATE(program, clCreateProgramWithIL, context, bytes, size);
    else CREATE(program, clCreateProgramWithSource, context, 1, &bytes, &size);
    free((void *)bytes);
    return CL_SUCCESS;
}

static cl_int print_log(void) {
    TRY(cl->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL));
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) fprintf(stderr, "@log %s\n", line);
    return CL_SUCCESS;
}

static cl_int build(const char *path, bool is_spirv, const char *options) {
    TRY(load(path, is_spirv));
    cl_int clBuildProgram = cl->clBuildProgram(program, 1, &device, options, NULL, NULL);
    TRY(print_log());
    TRY(clBuildProgram);
    TRY(cl->clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof text, text, NULL));
    fprintf(stderr, "@kernels %s\n", text);
    return CL_SUCCESS;
}

// Runs only the front end, and saves the binary.
static cl_int compile(const char *path, const char *options, const char *output) {
    size_t size;
    TRY(load(path, false));
    cl_int clCompileProgram = cl->clCompileProgram(program, 1, &device, options, 0, NULL, NULL, NULL, NULL);
    TRY(print_log());
    TRY(clCompileProgram);
    TRY(cl->clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    TRY(cl->clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    FILE *file = fopen(output, "wb");
    if (!file || fwrite(binary, 1, size, file) != size || fclose(file)) perror(output), exit(2);
    free(binary);
    return CL_SUCCESS;
}

static cl_int create_image(const char *type, cl_kernel_arg_access_qualifier access, bool is_integer, cl_mem *image) {
    // Most kernels are written for four channels, but not every device can both read and write them.
    cl_channel_order order = access == CL_KERNEL_ARG_ACCESS_READ_WRITE ? CL_R : CL_RGBA;
    cl_image_format format = {order, is_integer ? CL_UNSIGNED_INT16 : CL_FLOAT};
    cl_image_desc shape = {.image_width = 16, .image_height = 16, .image_depth = 16};
    if (!strcmp(type, "image2d_t")) shape.image_type = CL_MEM_OBJECT_IMAGE2D;
    if (!strcmp(type, "image3d_t")) shape.image_type = CL_MEM_OBJECT_IMAGE3D;
    fprintf(stderr, "@image %s\n", access == CL_KERNEL_ARG_ACCESS_READ_ONLY ? "read" : "written");
    CREATE(*image, clCreateImage, context, CL_MEM_READ_WRITE, &format, &shape, NULL);
    return CL_SUCCESS;
}

// Nothing executes, so any value of the right kind will do.
static cl_int set_argument(cl_kernel kernel, cl_uint index, const char *integer_images, cl_mem *memory) {
    char name[256], listed[sizeof name + 2];
    cl_kernel_arg_address_qualifier space;
    cl_kernel_arg_access_qualifier access;
    TRY(cl->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL));
    TRY(cl->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access, NULL));
    TRY(cl->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof text, text, NULL));
    TRY(cl->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_NAME, sizeof name, name, NULL));
    sprintf(listed, ",%s,", name);
    if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
        TRY(cl->clSetKernelArg(kernel, index, LOCAL_BYTES, NULL));
    } else if (space == CL_KERNEL_ARG_ADDRESS_PRIVATE) {
        // No query gives a value's size.
        static const char zeros[1024];
        size_t size = 1;
        while (size < sizeof zeros && cl->clSetKernelArg(kernel, index, size, zeros) == CL_INVALID_ARG_SIZE) size++;
        TRY(cl->clSetKernelArg(kernel, index, size, zeros));
    } else {
        bool is_integer = strstr(integer_images, listed);
        if (access != CL_KERNEL_ARG_ACCESS_NONE) TRY(create_image(text, access, is_integer, memory));
        else CREATE(*memory, clCreateBuffer, context, CL_MEM_READ_WRITE, BUFFER_BYTES, NULL);
        TRY(cl->clSetKernelArg(kernel, index, sizeof *memory, memory));
    }
    return CL_SUCCESS;
}

// With the local size that the kernel requires, or else with as much of `width` by `height` as it takes.
// `integer_images` has the names of arguments, each between commas.
static cl_int launch(const char *name, size_t width, size_t height, const char *integer_images) {
    cl_kernel kernel;
    cl_uint count;
    cl_mem memory[MOST_ARGUMENTS] = {0};
    size_t local[3], most;
    cl_ulong local_bytes;
    CREATE(kernel, clCreateKernel, program, name);
    TRY(cl->clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
    if (count > MOST_ARGUMENTS) abort();
    for (cl_uint index = 0; index < count; index++) TRY(set_argument(kernel, index, integer_images, &memory[index]));

    TRY(cl->clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof local, local, NULL));
    TRY(cl->clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL));
    TRY(cl->clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, NULL));
    if (local[0] == 0) {
        local[0] = width, local[1] = height, local[2] = 1;
        while (local[0] * local[1] > most) local[local[1] > 1] /= 2;
    }
    fprintf(stderr, "@items %zu\n@most_items %zu\n", local[0] * local[1] * local[2], most);
    fprintf(stderr, "@local_bytes %lu\n", (unsigned long)local_bytes);
    size_t global[3] = {4 * local[0], local[1] > 1 ? 4 * local[1] : 1, local[2]};
    TRY(cl->clEnqueueNDRangeKernel(queue, kernel, 3, NULL, global, local, 0, NULL, NULL));
    TRY(cl->clFinish(queue));

    for (cl_uint index = 0; index < count; index++)
        if (memory[index]) TRY(cl->clReleaseMemObject(memory[index]));
    TRY(cl->clReleaseKernel(kernel));
    return CL_SUCCESS;
}

static cl_int obey(char *line) {
    char *word[5];
    for (int at = 0; at < 5; at++) word[at] = strsep(&line, "\t\n");
    if (!strcmp(word[0], "open")) return open_device();
    if (!strcmp(word[0], "describe")) return describe_device();
    if (!strcmp(word[0], "build")) return build(word[1], false, word[2]);
    if (!strcmp(word[0], "build-spirv")) return build(word[1], true, "");
    if (!strcmp(word[0], "compile")) return compile(word[1], word[2], word[3]);
    if (!strcmp(word[0], "launch")) return launch(word[1], atoi(word[2]), atoi(word[3]), word[4]);
    fprintf(stderr, "there is no command %s\n", word[0]);
    exit(2);
}

int main(int count, char **arguments) {
    if (count != 2) return fputs("usage: worker LIBRARY\n", stderr), 2;
    setlinebuf(stderr);
    void *library = dlopen(arguments[1], RTLD_NOW);
    if (!library) return fprintf(stderr, "%s\n", dlerror()), 2;
    void *(*find)(const char *) = dlsym(library, "clGetExtensionFunctionAddress");
    clIcdGetPlatformIDsKHR_fn list_platforms = find("clIcdGetPlatformIDsKHR");
    if (list_platforms(1, &platform, NULL) != CL_SUCCESS) return fputs("there is no platform\n", stderr), 2;
    // Every object of an installable driver begins with its table of functions.
    cl = *(const cl_icd_dispatch **)platform;

    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        alarm(HANG_SECONDS);
        cl_int code = obey(line);
        alarm(0);
        fflush(stdout);
        fprintf(stderr, "\n@done %d\n", code);
    }
}
