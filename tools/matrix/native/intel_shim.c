// Debian leaves out Mesa's shim for Intel. Preloaded before nouveau's, which supplies a PCI render node and the
// synchronisation objects, this answers as the i915 kernel driver would for the GPU whose PCI id is INTEL_PCI_ID.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <libdrm/i915_drm.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <xf86drm.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

// Every buffer is mapped at this offset, which no real file reaches.
static const off64_t BUFFER_OFFSET = 1ll << 60;
enum { INTEL_VENDOR = 0x8086, TIGER_LAKE = 0x9a, QUERY_BYTES = 512 };

static int pci_id(void) {
    return strtol(getenv("INTEL_PCI_ID"), NULL, 16);
}

static void relabel(drmDevicePtr device) {
    device->deviceinfo.pci->vendor_id = INTEL_VENDOR;
    device->deviceinfo.pci->device_id = pci_id();
}

int drmGetDevices2(uint32_t flags, drmDevicePtr devices[], int capacity) {
    int count = NEXT(drmGetDevices2)(flags, devices, capacity);
    for (int at = 0; devices && at < count; at++) relabel(devices[at]);
    return count;
}

int drmGetDevice2(int file, uint32_t flags, drmDevicePtr *device) {
    int error = NEXT(drmGetDevice2)(file, flags, device);
    if (!error) relabel(*device);
    return error;
}

drmVersionPtr drmGetVersion(int file) {
    drmVersionPtr version = NEXT(drmGetVersion)(file);
    if (version) {
        free(version->name);
        version->name = strdup("i915");
        version->name_len = strlen(version->name);
    }
    return version;
}

void *mmap64(void *address, size_t size, int protection, int flags, int file, off64_t offset) {
    if (offset == BUFFER_OFFSET) flags |= MAP_ANONYMOUS | MAP_NORESERVE, file = -1, offset = 0;
    return NEXT(mmap64)(address, size, protection, flags, file, offset);
}

static int parameter(int name) {
    switch (name) {
    case I915_PARAM_CHIPSET_ID: return pci_id();
    case I915_PARAM_CS_TIMESTAMP_FREQUENCY: return 12500000;
    case I915_PARAM_MMAP_GTT_VERSION: return 4;
    case I915_PARAM_CMD_PARSER_VERSION: return 10;
    case I915_PARAM_REVISION:
    case I915_PARAM_PERF_REVISION: return 0;
    // The rest ask whether the kernel has a feature.
    default: return 1;
    }
}

// One slice, as in the common GT2 parts. The masks are of the slices, the sub-slices, and each sub-slice's units.
static void describe_topology(struct drm_i915_query_topology_info *topology) {
    int is_tiger_lake = pci_id() >> 8 == TIGER_LAKE, sub_slices = is_tiger_lake ? 6 : 3, units = is_tiger_lake ? 16 : 8;
    *topology = (struct drm_i915_query_topology_info){
        .max_slices = 1,
        .max_subslices = sub_slices,
        .max_eus_per_subslice = units,
        .subslice_offset = 1,
        .subslice_stride = 1,
        .eu_offset = 2,
        .eu_stride = units / 8,
    };
    topology->data[0] = 1;
    topology->data[topology->subslice_offset] = (1 << sub_slices) - 1;
    memset(&topology->data[topology->eu_offset], 0xff, sub_slices * topology->eu_stride);
}

// The driver asks twice: for the size, and then with that many zeros to fill in.
static void answer_query(struct drm_i915_query_item *item) {
    void *answer = item->length > 0 ? (void *)item->data_ptr : NULL;
    item->length = QUERY_BYTES;
    switch (item->query_id) {
    case DRM_I915_QUERY_TOPOLOGY_INFO:
        if (answer) describe_topology(answer);
        break;
    case DRM_I915_QUERY_ENGINE_INFO:
        // Zeros describe a render engine.
        if (answer) ((struct drm_i915_query_engine_info *)answer)->num_engines = 1;
        break;
    case DRM_I915_QUERY_MEMORY_REGIONS:
        if (answer) {
            struct drm_i915_query_memory_regions *memory = answer;
            memory->num_regions = 1;
            memory->regions[0].probed_size = memory->regions[0].unallocated_size = 8ull << 30;
        }
        break;
    default: item->length = -EINVAL;
    }
}

// Requests that have no answer, such as submissions, succeed and do nothing.
static void answer_request(int request, void *data) {
    static atomic_uint handles;
    switch (request) {
    case DRM_I915_GETPARAM: {
        struct drm_i915_getparam *asked = data;
        *asked->value = parameter(asked->param);
        break;
    }
    case DRM_I915_QUERY: {
        struct drm_i915_query *query = data;
        for (unsigned at = 0; at < query->num_items; at++)
            answer_query((struct drm_i915_query_item *)query->items_ptr + at);
        break;
    }
    case DRM_I915_GEM_CONTEXT_GETPARAM: {
        struct drm_i915_gem_context_param *asked = data;
        asked->value = asked->param == I915_CONTEXT_PARAM_GTT_SIZE ? 1ull << 48 : 0;
        break;
    }
    case DRM_I915_GEM_GET_APERTURE: {
        struct drm_i915_gem_get_aperture *aperture = data;
        aperture->aper_size = aperture->aper_available_size = 4ull << 30;
        break;
    }
    case DRM_I915_GEM_CONTEXT_CREATE: ((struct drm_i915_gem_context_create *)data)->ctx_id = ++handles; break;
    case DRM_I915_GEM_CREATE: ((struct drm_i915_gem_create *)data)->handle = ++handles; break;
    case DRM_I915_GEM_CREATE_EXT: ((struct drm_i915_gem_create_ext *)data)->handle = ++handles; break;
    case DRM_I915_GEM_USERPTR: ((struct drm_i915_gem_userptr *)data)->handle = ++handles; break;
    case DRM_I915_GEM_MMAP_GTT: ((struct drm_i915_gem_mmap_offset *)data)->offset = BUFFER_OFFSET; break;
    }
}

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *data = va_arg(rest, void *);
    va_end(rest);
    int number = _IOC_NR(request), is_drm = _IOC_TYPE(request) == DRM_IOCTL_BASE;
    if (is_drm && number >= DRM_COMMAND_BASE && number < DRM_COMMAND_END) {
        answer_request(number - DRM_COMMAND_BASE, data);
        return 0;
    }
    // The other shim does not know our buffers.
    if (is_drm && number == _IOC_NR(DRM_IOCTL_GEM_CLOSE)) return 0;
    return NEXT(ioctl)(file, request, data);
}
