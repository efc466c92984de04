// Shares memory and semaphores by each of Windows's handles, as windows_handles_loader.c has them, and tries wrong ones.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>
#include <windows.h>

#include "checks.h"

#define GLOBAL_BIT 0x40000000
#define BYTES (1 << 16)
#define WORDS 1000
#define NAME L"shared \u00e9"
#define BINARY CL_SEMAPHORE_TYPE_KHR, CL_SEMAPHORE_TYPE_BINARY_KHR

typedef enum { NT, GLOBAL, NAMED } Kind;
// Older headers lack the types for names.
static const cl_uint MEMORY[] = {CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_WIN32_KHR, CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_WIN32_KMT_KHR, 0x2069};
static const cl_uint SEMAPHORE[] = {CL_SEMAPHORE_HANDLE_OPAQUE_WIN32_KHR, CL_SEMAPHORE_HANDLE_OPAQUE_WIN32_KMT_KHR, 0x2068};

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel triple;

static cl_properties value(Kind kind, HANDLE handle) {
    return kind == NAMED ? (UINT_PTR)NAME : (UINT_PTR)handle | (kind == GLOBAL ? GLOBAL_BIT : 0);
}

static HANDLE new_memory(void) {
    return CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, BYTES, NAME);
}

static cl_mem import_buffer(Kind kind, cl_properties handle) {
    return clCreateBufferWithProperties(context, (cl_mem_properties[]){MEMORY[kind], handle, 0}, 0, 4 * WORDS, NULL, &status);
}

static cl_semaphore_khr import_semaphore(Kind kind, cl_properties handle) {
    return EXTENSION(clCreateSemaphoreWithPropertiesKHR)(context, (cl_properties[]){BINARY, SEMAPHORE[kind], handle, 0}, &status);
}

static cl_semaphore_khr to_export(Kind kind) {
    cl_properties properties[] = {BINARY, CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR, SEMAPHORE[kind], 0, 0};
    return EXTENSION(clCreateSemaphoreWithPropertiesKHR)(context, properties, &status);
}

static void acquire(cl_mem object) {
    OK(EXTENSION(clEnqueueAcquireExternalMemObjectsKHR)(queue, 1, &object, 0, NULL, NULL));
}

static void release(cl_mem object) {
    OK(EXTENSION(clEnqueueReleaseExternalMemObjectsKHR)(queue, 1, &object, 0, NULL, NULL));
}

static void signal_one(cl_semaphore_khr semaphore) {
    OK(EXTENSION(clEnqueueSignalSemaphoresKHR)(queue, 1, &semaphore, NULL, 0, NULL, NULL));
}

static void wait_for(cl_semaphore_khr semaphore) {
    OK(EXTENSION(clEnqueueWaitSemaphoresKHR)(queue, 1, &semaphore, NULL, 0, NULL, NULL));
}

// An object's name goes with its last handle.
static void the_name_becomes_free(void) {
    for (int tries = 0;; tries++, Sleep(10)) {
        HANDLE event = CreateEventW(NULL, FALSE, FALSE, NAME);
        if (event) return (void)CloseHandle(event);
        CHECK(tries < 1000);
    }
}

static void a_kernel_changes_a_buffer(Kind kind) {
    HANDLE memory = new_memory();
    cl_uint *words = MapViewOfFile(memory, FILE_MAP_ALL_ACCESS, 0, 0, 0);
    for (int at = 0; at < WORDS; at++) words[at] = at;
    cl_mem buffer = import_buffer(kind, value(kind, memory));
    OK(status);
    // The handle is still the program's, and the buffer does not need it.
    if (kind != GLOBAL) CHECK(CloseHandle(memory));
    acquire(buffer);
    OK(clSetKernelArg(triple, 0, sizeof buffer, &buffer));
    OK(clEnqueueNDRangeKernel(queue, triple, 1, NULL, &(size_t){WORDS}, NULL, 0, NULL, NULL));
    release(buffer);
    OK(clFinish(queue));
    for (int at = 0; at < WORDS; at++) CHECK(words[at] == 3 * at);
    OK(clReleaseMemObject(buffer));
    if (kind == GLOBAL) CHECK(CloseHandle(memory));
    the_name_becomes_free();
}

// Only the driver knows where the texels lie, so a second import stands for the other program.
static void two_images_have_the_same_texels(Kind kind) {
    HANDLE memory = new_memory();
    cl_mem images[2];
    for (int at = 0; at < 2; at++) {
        images[at] = clCreateImageWithProperties(context, (cl_mem_properties[]){MEMORY[kind], value(kind, memory), 0}, 0,
            &(cl_image_format){CL_R, CL_UNSIGNED_INT32}, &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 7, 3}, NULL, &status);
        OK(status);
    }
    cl_uint written[7 * 3], seen[7 * 3];
    for (int at = 0; at < 7 * 3; at++) written[at] = rand();
    size_t origin[3] = {0}, region[] = {7, 3, 1};
    acquire(images[0]);
    OK(clEnqueueWriteImage(queue, images[0], CL_TRUE, origin, region, 0, 0, written, 0, NULL, NULL));
    release(images[0]);
    acquire(images[1]);
    OK(clEnqueueReadImage(queue, images[1], CL_TRUE, origin, region, 0, 0, seen, 0, NULL, NULL));
    OK(memcmp(written, seen, sizeof seen));
    OK(clReleaseMemObject(images[0]) || clReleaseMemObject(images[1]) || !CloseHandle(memory));
    the_name_becomes_free();
}

// A signal of OpenCL's must arrive at `handle`, and a wait must take one from there.
static void signals_pass_both_ways(cl_semaphore_khr semaphore, HANDLE handle) {
    CHECK(WaitForSingleObject(handle, 0) == WAIT_TIMEOUT);
    signal_one(semaphore);
    OK(WaitForSingleObject(handle, 30000));
    CHECK(ReleaseSemaphore(handle, 1, NULL));
    wait_for(semaphore);
    OK(clFinish(queue));
    CHECK(WaitForSingleObject(handle, 0) == WAIT_TIMEOUT);
}

static void an_imported_semaphore_works(Kind kind) {
    HANDLE handle = CreateSemaphoreW(NULL, 0, 1, NAME);
    cl_semaphore_khr semaphore = import_semaphore(kind, value(kind, handle));
    OK(status);
    signals_pass_both_ways(semaphore, handle);
    OK(EXTENSION(clReleaseSemaphoreKHR)(semaphore));
    CHECK(CloseHandle(handle));
    the_name_becomes_free();
}

static void an_exported_semaphore_works(Kind kind) {
    clGetSemaphoreHandleForTypeKHR_fn export = EXTENSION(clGetSemaphoreHandleForTypeKHR);
    cl_semaphore_khr semaphore = to_export(kind);
    OK(status);
    HANDLE first, second;
    size_t size;
    OK(export(semaphore, device, SEMAPHORE[kind], 0, NULL, &size));
    CHECK(size == sizeof first);
    CHECK(export(semaphore, device, SEMAPHORE[kind], sizeof(int), &first, NULL) == CL_INVALID_VALUE);
    CHECK(export(semaphore, device, SEMAPHORE[!kind], size, &first, NULL) == CL_INVALID_VALUE);
    OK(export(semaphore, device, SEMAPHORE[kind], size, &first, NULL));
    OK(export(semaphore, device, SEMAPHORE[kind], size, &second, NULL));
    // Each NT handle is the program's own.
    CHECK(kind == NT ? first != second && CloseHandle(first) : first == second);
    signals_pass_both_ways(semaphore, (HANDLE)((UINT_PTR)second & ~GLOBAL_BIT));
    OK(EXTENSION(clReleaseSemaphoreKHR)(semaphore));
    if (kind == NT) CHECK(CloseHandle(second));
}

static void wrong_handles(Kind kind) {
    REFUSED(import_buffer(kind, 0), CL_INVALID_PROPERTY);
    REFUSED(import_semaphore(kind, 0), CL_INVALID_PROPERTY);
    HANDLE event = CreateEventW(NULL, FALSE, FALSE, NAME);
    REFUSED(import_buffer(kind, value(kind, event)), CL_INVALID_PROPERTY);
    cl_mem_properties two[] = {MEMORY[kind], value(kind, event), MEMORY[!kind], value(!kind, event), 0};
    REFUSED(clCreateBufferWithProperties(context, two, 0, 4, NULL, &status), CL_INVALID_PROPERTY);
    CHECK(CloseHandle(event));
    if (kind == GLOBAL) return;
    // No handle has that number, and no object that name.
    REFUSED(import_buffer(kind, value(kind, (HANDLE)0xfff0)), CL_INVALID_PROPERTY);
    REFUSED(import_semaphore(kind, value(kind, (HANDLE)0xfff0)), CL_INVALID_PROPERTY);
}

static int has_type(cl_device_info query, cl_uint type) {
    cl_uint types[8] = {0}, found = 0;
    OK(clGetDeviceInfo(device, query, sizeof types, types, NULL));
    for (int at = 0; at < 8; at++) found |= types[at] == type;
    return found;
}

int main(void) {
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    const char *source = "kernel void k(global uint *p) { p[get_global_id(0)] *= 3; }", *offered = getenv("HANDLES");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    triple = clCreateKernel(program, "k", NULL);

    int has_any = strstr(offered, "nt") || strstr(offered, "global");
    CHECK(lists(device, "cl_khr_external_memory_win32") == has_any && lists(device, "cl_khr_external_memory ") == has_any);
    CHECK(lists(device, "cl_khr_external_semaphore_win32") == has_any && lists(device, "cl_khr_external_semaphore ") == has_any);
    for (Kind kind = NT; kind <= NAMED; kind++) {
        int imports = !!strstr(offered, kind == GLOBAL ? "global" : "nt"), exports = imports && kind != NAMED;
        CHECK(has_type(CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR, MEMORY[kind]) == imports);
        CHECK(has_type(CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR, SEMAPHORE[kind]) == imports);
        CHECK(has_type(CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR, SEMAPHORE[kind]) == exports);
        if (exports) an_exported_semaphore_works(kind);
        else REFUSED(to_export(kind), CL_INVALID_PROPERTY);
        if (imports) {
            a_kernel_changes_a_buffer(kind);
            two_images_have_the_same_texels(kind);
            an_imported_semaphore_works(kind);
            wrong_handles(kind);
        } else {
            REFUSED(import_buffer(kind, value(kind, NULL)), CL_INVALID_DEVICE);
            REFUSED(import_semaphore(kind, value(kind, NULL)), CL_INVALID_DEVICE);
        }
    }
    puts("all right");
}
