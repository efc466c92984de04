// One spelling for Direct3D 10 and 11, of which VERSION chooses one.
#include <initguid.h>
#include <CL/cl_d3d10.h>
#include <CL/cl_d3d11.h>
#include <d3d11_4.h>

#include "checks.h"

#define NAMED(before, after) JOINED(before, JOINED(D3D, VERSION, ), after)
#define D3D(name) NAMED(, _##name)
#define SHARING(before, after) EXTENSION(NAMED(before, after))
#define CALL(object, method, ...) (object)->lpVtbl->method(object, __VA_ARGS__)

typedef NAMED(I, Device) Device;
typedef NAMED(I, Resource) Resource;
typedef NAMED(I, Buffer) Buffer;
typedef NAMED(I, Texture2D) Texture2D;
typedef NAMED(I, Texture3D) Texture3D;

// Wine answers for every device that it has no flags and has a lock. These two answer as Windows would.
static UINT creation_flags;
static BOOL has_lock;

static UINT WINAPI answer_flags(void *object) {
    return creation_flags;
}

static BOOL WINAPI answer_lock(void *object) {
    return has_lock;
}

static void replace_method(const void *slot, void *method) {
    CHECK(VirtualProtect((void *)slot, sizeof method, PAGE_READWRITE, &(DWORD){0}));
    *(void **)slot = method;
}

static ULONG references(void *object) {
    IUnknown_AddRef((IUnknown *)object);
    return IUnknown_Release((IUnknown *)object);
}

// For a part of a device, which keeps it alive.
static void *borrowed(void *part) {
    IUnknown_Release((IUnknown *)part);
    return part;
}

#if VERSION == 10

#define OTHER(before, after) before##D3D11##after
#define COMMAND(device, method, ...) (device)->lpVtbl->method(device, __VA_ARGS__)
typedef D3D10_MAPPED_TEXTURE3D Map;

static Device *new_device(UINT flags) {
    Device *new;
    OK(D3D10CreateDevice(NULL, D3D10_DRIVER_TYPE_HARDWARE, NULL, flags, D3D10_SDK_VERSION, &new));
    return new;
}

static void *lock_of(Device *device) {
    void *lock;
    OK(CALL(device, QueryInterface, &IID_ID3D10Multithread, &lock));
    return borrowed(lock);
}

static Map map_buffer(Device *device, Buffer *buffer) {
    Map map = {0};
    OK(ID3D10Buffer_Map(buffer, D3D10_MAP_READ, 0, &map.pData));
    return map;
}

static Map map_plane(Device *device, Texture2D *texture, UINT subresource) {
    D3D10_MAPPED_TEXTURE2D map;
    OK(ID3D10Texture2D_Map(texture, subresource, D3D10_MAP_READ, 0, &map));
    return (Map){map.pData, map.RowPitch};
}

static Map map_volume(Device *device, Texture3D *texture, UINT subresource) {
    Map map;
    OK(ID3D10Texture3D_Map(texture, subresource, D3D10_MAP_READ, 0, &map));
    return map;
}

#else

#define OTHER(before, after) before##D3D10##after
#define COMMAND(device, method, ...) immediate(device)->lpVtbl->method(immediate(device), __VA_ARGS__)
#define map_buffer(device, buffer) map_volume(device, buffer, 0)
#define map_plane map_volume
typedef D3D11_MAPPED_SUBRESOURCE Map;

static Device *new_device(UINT flags) {
    Device *new;
    OK(D3D11CreateDevice(NULL, D3D_DRIVER_TYPE_HARDWARE, NULL, flags, NULL, 0, D3D11_SDK_VERSION, &new, NULL, NULL));
    return new;
}

static ID3D11DeviceContext *immediate(Device *device) {
    ID3D11DeviceContext *context;
    ID3D11Device_GetImmediateContext(device, &context);
    return borrowed(context);
}

static void *lock_of(Device *device) {
    void *lock;
    OK(COMMAND(device, QueryInterface, &IID_ID3D11Multithread, &lock));
    return borrowed(lock);
}

static Map map_volume(Device *device, void *resource, UINT subresource) {
    Map map;
    OK(COMMAND(device, Map, resource, subresource, D3D11_MAP_READ, 0, &map));
    return map;
}

#endif

// Direct3D 10 has a lock from the start.
static void answer_as_windows(Device *device, UINT flags) {
    creation_flags = flags, has_lock = VERSION == 10;
    replace_method(&device->lpVtbl->GetCreationFlags, answer_flags);
    replace_method(&((ID3D11Multithread *)lock_of(device))->lpVtbl->GetMultithreadProtected, answer_lock);
}
