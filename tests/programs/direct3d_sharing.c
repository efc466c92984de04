// Shares each kind of resource of Direct3D 10 or 11, as VERSION says, and tries the wrong ones.
#define CL_TARGET_OPENCL_VERSION 300
#define COBJMACROS
#include "direct3d.h"

#define RESOURCE(object) ((Resource *)(object))
#define MOST_BYTES 4096

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static Device *d3d;
static cl_bool user_syncs;
static unsigned char before[MOST_BYTES], after[MOST_BYTES], seen[MOST_BYTES];

typedef struct { DXGI_FORMAT dxgi; UINT bytes; cl_image_format opencl; } Format;

#define OF_EACH_ORDER(n, kind, channel_type) \
    {DXGI_FORMAT_R##n##_##kind, n / 8, {CL_R, channel_type}}, \
    {DXGI_FORMAT_R##n##G##n##_##kind, n / 4, {CL_RG, channel_type}}, \
    {DXGI_FORMAT_R##n##G##n##B##n##A##n##_##kind, n / 2, {CL_RGBA, channel_type}}

static const Format FORMATS[] = {
    {DXGI_FORMAT_B8G8R8A8_UNORM, 4, {CL_BGRA, CL_UNORM_INT8}},
    OF_EACH_ORDER(8, UNORM, CL_UNORM_INT8), OF_EACH_ORDER(8, SNORM, CL_SNORM_INT8),
    OF_EACH_ORDER(8, UINT, CL_UNSIGNED_INT8), OF_EACH_ORDER(8, SINT, CL_SIGNED_INT8),
    OF_EACH_ORDER(16, UNORM, CL_UNORM_INT16), OF_EACH_ORDER(16, SNORM, CL_SNORM_INT16),
    OF_EACH_ORDER(16, UINT, CL_UNSIGNED_INT16), OF_EACH_ORDER(16, SINT, CL_SIGNED_INT16),
    OF_EACH_ORDER(16, FLOAT, CL_HALF_FLOAT), OF_EACH_ORDER(32, FLOAT, CL_FLOAT),
    OF_EACH_ORDER(32, UINT, CL_UNSIGNED_INT32), OF_EACH_ORDER(32, SINT, CL_SIGNED_INT32),
};

// Bytes that make no NaN and no denormal, which drivers may change.
static void shuffle(void) {
    for (int at = 0; at < MOST_BYTES; at++) before[at] = 8 + rand() % 100, after[at] = 8 + rand() % 100;
}

// The devices and resources to release with the context.
static IUnknown *owned[256];
static size_t owned_count;

static void *own(void *object) {
    CHECK(owned_count < sizeof owned / sizeof owned[0]);
    return owned[owned_count++] = object;
}

static Buffer *new_buffer(Device *on, D3D(USAGE) usage) {
    int stages = usage == D3D(USAGE_STAGING);
    D3D(BUFFER_DESC) description = {999, usage, stages ? 0 : D3D(BIND_VERTEX_BUFFER), stages ? D3D(CPU_ACCESS_READ) : 0};
    Buffer *buffer;
    OK(CALL(on, CreateBuffer, &description, &(D3D(SUBRESOURCE_DATA)){before}, &buffer));
    return own(buffer);
}

// Two layers of two levels, of which the second is 7 by 3.
static Texture2D *new_plane(DXGI_FORMAT format, int stages) {
    D3D(TEXTURE2D_DESC) description = {14, 6, 2, 2, format, {1}, stages ? D3D(USAGE_STAGING) : D3D(USAGE_DEFAULT),
                                        stages ? 0 : D3D(BIND_SHADER_RESOURCE), stages ? D3D(CPU_ACCESS_READ) : 0};
    Texture2D *texture;
    OK(CALL(d3d, CreateTexture2D, &description, NULL, &texture));
    return own(texture);
}

// Two levels, of which the second is 7 by 3 by 2.
static Texture3D *new_volume(DXGI_FORMAT format, int stages) {
    D3D(TEXTURE3D_DESC) description = {14, 6, 4, 2, format, stages ? D3D(USAGE_STAGING) : D3D(USAGE_DEFAULT),
                                        stages ? 0 : D3D(BIND_SHADER_RESOURCE), stages ? D3D(CPU_ACCESS_READ) : 0};
    Texture3D *texture;
    OK(CALL(d3d, CreateTexture3D, &description, NULL, &texture));
    return own(texture);
}

static cl_int acquire(cl_mem object) {
    return SHARING(clEnqueueAcquire, ObjectsKHR)(queue, 1, &object, 0, NULL, NULL);
}

// Unless the program has promised to wait, Direct3D may be used as soon as the call returns.
static cl_int release(cl_mem object) {
    cl_int code = SHARING(clEnqueueRelease, ObjectsKHR)(queue, 1, &object, 0, NULL, NULL);
    return code || !user_syncs ? code : clFinish(queue);
}

static void a_kernel_changes_a_buffer(void) {
    shuffle();
    Buffer *buffer = new_buffer(d3d, D3D(USAGE_DEFAULT)), *staging = new_buffer(d3d, D3D(USAGE_STAGING)), *its;
    cl_mem shared = SHARING(clCreateFrom, BufferKHR)(context, CL_MEM_READ_WRITE, buffer, NULL);
    OK(clGetMemObjectInfo(shared, NAMED(CL_MEM_, _RESOURCE_KHR), sizeof its, &its, NULL));
    CHECK(its == buffer && references(buffer) == 2);
    const char *source = "kernel void k(global uchar *p) { p[get_global_id(0)] *= 2; }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    OK(clSetKernelArg(kernel, 0, sizeof shared, &shared));
    OK(acquire(shared));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){999}, NULL, 0, NULL, NULL));
    OK(release(shared));

    COMMAND(d3d, CopyResource, RESOURCE(staging), RESOURCE(buffer));
    unsigned char *bytes = map_buffer(d3d, staging).pData;
    for (int at = 0; at < 999; at++) CHECK(bytes[at] == 2 * before[at]);
    OK(clReleaseMemObject(shared));
    CHECK(references(buffer) == 1);
    OK(clReleaseKernel(kernel) || clReleaseProgram(program));
}

// OpenCL must find `before` in the image, and leaves `after` there.
static void exchange(cl_mem image, UINT subresource, const Format *format, size_t depth) {
    size_t origin[3] = {0}, region[] = {7, 3, depth};
    cl_image_format its;
    cl_uint its_subresource;
    OK(clGetImageInfo(image, CL_IMAGE_FORMAT, sizeof its, &its, NULL));
    OK(clGetImageInfo(image, NAMED(CL_IMAGE_, _SUBRESOURCE_KHR), sizeof its_subresource, &its_subresource, NULL));
    CHECK(!memcmp(&its, &format->opencl, sizeof its) && its_subresource == subresource);
    OK(acquire(image));
    OK(clEnqueueReadImage(queue, image, CL_FALSE, origin, region, 0, 0, seen, 0, NULL, NULL));
    OK(clEnqueueWriteImage(queue, image, CL_FALSE, origin, region, 0, 0, after, 0, NULL, NULL));
    OK(release(image));
    CHECK(!memcmp(seen, before, 7 * 3 * depth * format->bytes));
    OK(clReleaseMemObject(image));
}

static void textures_of(const Format *format) {
    UINT row = 7 * format->bytes;
    shuffle();
    Texture2D *plane = new_plane(format->dxgi, 0), *plane_staging = new_plane(format->dxgi, 1);
    COMMAND(d3d, UpdateSubresource, RESOURCE(plane), 3, NULL, before, row, 0);
    exchange(SHARING(clCreateFrom, Texture2DKHR)(context, 0, plane, 3, NULL), 3, format, 1);
    COMMAND(d3d, CopyResource, RESOURCE(plane_staging), RESOURCE(plane));
    Map rows = map_plane(d3d, plane_staging, 3);
    for (int y = 0; y < 3; y++) CHECK(!memcmp((char *)rows.pData + y * rows.RowPitch, after + y * row, row));

    shuffle();
    Texture3D *volume = new_volume(format->dxgi, 0), *volume_staging = new_volume(format->dxgi, 1);
    COMMAND(d3d, UpdateSubresource, RESOURCE(volume), 1, NULL, before, row, 3 * row);
    exchange(SHARING(clCreateFrom, Texture3DKHR)(context, 0, volume, 1, NULL), 1, format, 2);
    COMMAND(d3d, CopyResource, RESOURCE(volume_staging), RESOURCE(volume));
    Map slices = map_volume(d3d, volume_staging, 1);
    for (int y = 0; y < 6; y++)
        CHECK(!memcmp((char *)slices.pData + y / 3 * slices.DepthPitch + y % 3 * slices.RowPitch, after + y * row, row));
}

static void wrong_requests(void) {
    NAMED(clCreateFrom, BufferKHR_fn) from_buffer = SHARING(clCreateFrom, BufferKHR);
    NAMED(clCreateFrom, Texture2DKHR_fn) from_plane = SHARING(clCreateFrom, Texture2DKHR);
    Buffer *buffer = new_buffer(d3d, D3D(USAGE_DEFAULT));
    Texture2D *plane = new_plane(DXGI_FORMAT_R8_UINT, 0), *multisampled;
    D3D(TEXTURE2D_DESC) samples = {4, 4, 1, 1, DXGI_FORMAT_R8G8B8A8_UNORM, {4}, 0, D3D(BIND_RENDER_TARGET)};
    OK(CALL(d3d, CreateTexture2D, &samples, NULL, &multisampled));
    own(multisampled);
    cl_context_properties no_device[] = {NAMED(CL_CONTEXT_, _DEVICE_KHR), (cl_context_properties)buffer, 0};
    REFUSED(clCreateContext(no_device, 1, &device, NULL, NULL, &status), NAMED(CL_INVALID_, _DEVICE_KHR));
    REFUSED(from_buffer(context, CL_MEM_ALLOC_HOST_PTR, buffer, &status), CL_INVALID_VALUE);
    REFUSED(from_buffer(context, 0, NULL, &status), NAMED(CL_INVALID_, _RESOURCE_KHR));
    REFUSED(from_buffer(context, 0, (Buffer *)plane, &status), NAMED(CL_INVALID_, _RESOURCE_KHR));
    REFUSED(from_buffer(context, 0, new_buffer(d3d, D3D(USAGE_IMMUTABLE)), &status), NAMED(CL_INVALID_, _RESOURCE_KHR));
    REFUSED(from_buffer(context, 0, new_buffer(own(new_device(0)), 0), &status), NAMED(CL_INVALID_, _RESOURCE_KHR));
    REFUSED(from_plane(context, 0, plane, 4, &status), CL_INVALID_VALUE);
    REFUSED(from_plane(context, 0, multisampled, 0, &status), NAMED(CL_INVALID_, _RESOURCE_KHR));
    REFUSED(from_plane(context, 0, new_plane(DXGI_FORMAT_R10G10B10A2_UNORM, 0), 0, &status), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);

    cl_mem shared = from_buffer(context, 0, buffer, NULL), plain = clCreateBuffer(context, 0, 4, NULL, NULL);
    REFUSED(from_buffer(context, 0, buffer, &status), NAMED(CL_INVALID_, _RESOURCE_KHR));
    CHECK(clGetMemObjectInfo(plain, NAMED(CL_MEM_, _RESOURCE_KHR), 0, NULL, NULL) == NAMED(CL_INVALID_, _RESOURCE_KHR));
    CHECK(acquire(plain) == CL_INVALID_MEM_OBJECT);
    CHECK(release(shared) == NAMED(CL_, _RESOURCE_NOT_ACQUIRED_KHR));
    cl_event event;
    cl_command_type type;
    OK(SHARING(clEnqueueAcquire, ObjectsKHR)(queue, 1, &shared, 0, NULL, &event));
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    CHECK(type == NAMED(CL_COMMAND_ACQUIRE_, _OBJECTS_KHR));
    CHECK(acquire(shared) == NAMED(CL_, _RESOURCE_ALREADY_ACQUIRED_KHR));
    OK(release(shared));
    OK(clReleaseMemObject(shared) || clReleaseEvent(event));
    OK(clReleaseMemObject(from_buffer(context, 0, buffer, NULL)));

    cl_context_properties both[] = {
        CL_CONTEXT_D3D10_DEVICE_KHR, (cl_context_properties)d3d, CL_CONTEXT_D3D11_DEVICE_KHR, (cl_context_properties)d3d, 0};
    REFUSED(clCreateContext(both, 1, &device, NULL, NULL, &status), CL_INVALID_OPERATION);
    shared = from_plane(context, 0, plane, 0, NULL);
    CHECK(clGetMemObjectInfo(shared, OTHER(CL_MEM_, _RESOURCE_KHR), 0, NULL, NULL) == OTHER(CL_INVALID_, _RESOURCE_KHR));
    CHECK(EXTENSION(OTHER(clEnqueueAcquire, ObjectsKHR))(queue, 1, &shared, 0, NULL, NULL) == CL_INVALID_CONTEXT);
    REFUSED(EXTENSION(OTHER(clCreateFrom, BufferKHR))(context, 0, (void *)buffer, &status), OTHER(CL_INVALID_, _RESOURCE_KHR));

    cl_context other = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    OK(clReleaseCommandQueue(queue));
    queue = clCreateCommandQueueWithProperties(other, device, NULL, NULL);
    REFUSED(from_buffer(other, 0, buffer, &status), NAMED(CL_INVALID_, _RESOURCE_KHR));
    CHECK(acquire(plain) == CL_INVALID_CONTEXT);
    OK(clReleaseMemObject(shared) || clReleaseMemObject(plain) || clReleaseContext(other));
}

static DWORD WINAPI complete_later(void *event) {
    Sleep(300);
    return clSetUserEventStatus(event, CL_COMPLETE);
}

// It must wait if the program could otherwise use Direct3D during the copy, and must not if there is a lock.
static void an_acquisition_waits(int expected) {
    cl_mem shared = SHARING(clCreateFrom, BufferKHR)(context, 0, new_buffer(d3d, D3D(USAGE_DEFAULT)), NULL);
    cl_event gate = clCreateUserEvent(context, NULL), acquired;
    if (expected) CreateThread(NULL, 0, complete_later, gate, 0, NULL);
    OK(SHARING(clEnqueueAcquire, ObjectsKHR)(queue, 1, &shared, 1, &gate, &acquired));
    OK(clGetEventInfo(acquired, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    CHECK((status == CL_COMPLETE) == expected);
    if (!expected) OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(release(shared));
    OK(clReleaseMemObject(shared) || clReleaseEvent(gate) || clReleaseEvent(acquired));
}

static void open_context(UINT flags, cl_bool waits) {
    d3d = own(new_device(flags)), user_syncs = waits;
    answer_as_windows(d3d, flags);
    NAMED(clGetDeviceIDsFrom, KHR_fn) find = SHARING(clGetDeviceIDsFrom, KHR);
    OK(find(platform, NAMED(CL_, _DEVICE_KHR), d3d, NAMED(CL_PREFERRED_DEVICES_FOR_, _KHR), 1, &device, NULL));
    CHECK(find(platform, NAMED(CL_, _DXGI_ADAPTER_KHR), d3d, NAMED(CL_ALL_DEVICES_FOR_, _KHR), 1, &device, NULL) == CL_DEVICE_NOT_FOUND);
    CHECK(find(platform, 0, d3d, NAMED(CL_ALL_DEVICES_FOR_, _KHR), 1, &device, NULL) == CL_INVALID_VALUE);
    cl_context_properties properties[] = {
        NAMED(CL_CONTEXT_, _DEVICE_KHR), (cl_context_properties)d3d, CL_CONTEXT_INTEROP_USER_SYNC, waits, 0};
    ULONG unshared = references(d3d);
    OK(clReleaseContext(clCreateContext(properties, 1, &device, NULL, NULL, NULL)));
    context = clCreateContext(properties, 1, &device, NULL, NULL, NULL);
    CHECK(references(d3d) == unshared + 1);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
}

// OpenCL must give back every reference, which its threads may do a moment later. No device may outlive the program:
// Wine would kill its thread wherever it is, even inside `free`.
static void close_context(void) {
    OK(clReleaseCommandQueue(queue) || clReleaseContext(context));
    while (owned_count > 0) {
        IUnknown *object = owned[--owned_count];
        for (int tries = 0; tries < 1000 && references(object) > 1; tries++) Sleep(10);
        CHECK(IUnknown_Release(object) == 0);
    }
}

int main(void) {
    OK(clGetPlatformIDs(1, &platform, NULL));
    open_context(D3D(CREATE_DEVICE_SINGLETHREADED), CL_FALSE);
    CHECK(lists(device, "cl_khr_d3d" TEXT_OF(VERSION) "_sharing"));
    an_acquisition_waits(TRUE);
    a_kernel_changes_a_buffer();
    close_context();
    open_context(0, CL_TRUE);
    an_acquisition_waits(VERSION == 11);
    has_lock = TRUE;
    an_acquisition_waits(FALSE);
    a_kernel_changes_a_buffer();
    close_context();
    open_context(0, CL_FALSE);
    a_kernel_changes_a_buffer();
    for (size_t at = 0; at < sizeof FORMATS / sizeof FORMATS[0]; at++) textures_of(&FORMATS[at]);
    wrong_requests();
    close_context();
    puts("all right");
}
