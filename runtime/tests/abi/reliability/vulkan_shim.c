// Stands in for the Vulkan loader: passes every call on, counts live objects, and fails or shows calls on request.
// Every wrapped function takes only integers and pointers, so one signature serves and no header is needed.
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#define PARAMETERS uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h
typedef int32_t (*Function)(PARAMETERS);
typedef void *(*Lookup)(void *, const char *);
enum { DEVICE_LOST = -4, SILENT_RESET = -1000 };

// The test reads and writes these.
// Calls to let through before failing, or negative for all; then how many in a row fail, and with what.
atomic_long calls_before_failure = -1, failing_calls, failure;
atomic_long failures, live_objects;
// Sees the name and the arguments of each watched call after it, and may change what it has written.
void (*_Atomic watcher)(const char *, const uint64_t *);
// Sees them before the call, and may change what it will read.
void (*_Atomic previewer)(const char *, const uint64_t *);

#define OBJECTS(X) \
    X(vkAllocateMemory, vkFreeMemory) \
    X(vkCreateBuffer, vkDestroyBuffer) \
    X(vkCreateBufferView, vkDestroyBufferView) \
    X(vkCreateCommandPool, vkDestroyCommandPool) \
    X(vkCreateComputePipelines, vkDestroyPipeline) \
    X(vkCreateDescriptorPool, vkDestroyDescriptorPool) \
    X(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout) \
    X(vkCreateDevice, vkDestroyDevice) \
    X(vkCreateEvent, vkDestroyEvent) \
    X(vkCreateFence, vkDestroyFence) \
    X(vkCreateImage, vkDestroyImage) \
    X(vkCreateImageView, vkDestroyImageView) \
    X(vkCreatePipelineCache, vkDestroyPipelineCache) \
    X(vkCreatePipelineLayout, vkDestroyPipelineLayout) \
    X(vkCreateQueryPool, vkDestroyQueryPool) \
    X(vkCreateSampler, vkDestroySampler) \
    X(vkCreateSemaphore, vkDestroySemaphore) \
    X(vkCreateShaderModule, vkDestroyShaderModule)
#define OTHER_ALLOCATIONS(X) \
    X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkBeginCommandBuffer) X(vkBindBufferMemory) \
    X(vkBindImageMemory) X(vkMapMemory)
#define WAITS(X) \
    X(vkGetEventStatus) X(vkGetFenceStatus) X(vkGetQueryPoolResults) X(vkGetSemaphoreCounterValue) X(vkWaitForFences) \
    X(vkWaitSemaphores)
#define WATCHED(X) \
    X(vkCmdCopyBuffer) X(vkCmdCopyImageToBuffer) X(vkCreateInstance) \
    X(vkEnumerateDeviceExtensionProperties) X(vkEnumerateInstanceVersion) X(vkFlushMappedMemoryRanges) \
    X(vkGetBufferMemoryRequirements) X(vkGetImageMemoryRequirements) X(vkGetImageMemoryRequirements2) \
    X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceFormatProperties2) X(vkGetPhysicalDeviceMemoryProperties) \
    X(vkGetPhysicalDeviceExternalBufferProperties) X(vkGetPhysicalDeviceProperties2) X(vkInvalidateMappedMemoryRanges) \
    X(vkDestroyInstance) X(vkGetPhysicalDeviceProperties)

// A device and its queues start with the same word, the loader's table.
static _Atomic uint64_t lost_device, reset_device;
#define DEVICE_OF(handle) (*(uint64_t *)(handle))

static int32_t watched(const char *name, Function real, PARAMETERS) {
    void (*preview)(const char *, const uint64_t *) = previewer, (*watch)(const char *, const uint64_t *) = watcher;
    const uint64_t arguments[] = {a, b, c, d, e, f};
    if (preview)
        preview(name, arguments);
    int32_t result = real(a, b, c, d, e, f, g, h);
    if (watch)
        watch(name, arguments);
    return result;
}

static int is_due(void) {
    long left = calls_before_failure;
    while (left > 0 && !atomic_compare_exchange_weak(&calls_before_failure, &left, left - 1)) {}
    if (left != 0 || failing_calls-- <= 0)
        return 0;
    failures++;
    return 1;
}

#define OUT_OF_MEMORY (failure > DEVICE_LOST && is_due())
#define WRAP(name, body) \
    static _Atomic Function real_##name; \
    static int32_t name(PARAMETERS) { Function real = real_##name; body }
#define PASS watched(__func__, real, a, b, c, d, e, f, g, h)
#define WRAP_OBJECT(create, destroy) \
    WRAP(create, int32_t result = OUT_OF_MEMORY ? failure : PASS; live_objects += result == 0; return result;) \
    WRAP(destroy, live_objects -= b != 0; PASS; return 0;)
#define WRAP_ALLOCATION(name) WRAP(name, return OUT_OF_MEMORY ? failure : PASS;)
#define WRAP_WAIT(name) WRAP(name, return DEVICE_OF(a) == lost_device ? DEVICE_LOST : PASS;)
#define WRAP_WATCHED(name) WRAP(name, return PASS;)
OBJECTS(WRAP_OBJECT)
OTHER_ALLOCATIONS(WRAP_ALLOCATION)
WAITS(WRAP_WAIT)
WATCHED(WRAP_WATCHED)
// Only a test that stands in for dma-bufs gets here, and its watcher gives the answer.
WRAP(vkGetMemoryFdProperties, PASS; return 0;)

// `VkSubmitInfo`.
struct Submission {
    uint64_t before[5];
    uint32_t command_buffer_count;
    uint64_t after[3];
};

static _Atomic Function wait_idle;
static atomic_int refusals_in_a_row;
WRAP(vkQueueSubmit,
    if (DEVICE_OF(a) == lost_device)
        return DEVICE_LOST;
    if (failure == SILENT_RESET && is_due())
        reset_device = DEVICE_OF(a);
    // The work is dropped, its semaphores are signalled, and no call ever fails.
    struct Submission dropped = *(struct Submission *)c;
    dropped.command_buffer_count = 0;
    if (DEVICE_OF(a) == reset_device)
        c = (uint64_t)&dropped;
    if (failure == SILENT_RESET)
        return PASS;
    // A device that can never submit is as good as lost, so a shortage here passes.
    if ((failure != DEVICE_LOST && refusals_in_a_row == 3) || !is_due()) {
        refusals_in_a_row = 0;
        return PASS;
    }
    refusals_in_a_row++;
    if (failure == DEVICE_LOST) {
        // A lost device touches no memory any more.
        ((Function)wait_idle)(a, 0, 0, 0, 0, 0, 0, 0);
        lost_device = DEVICE_OF(a);
    }
    return failure;
)

// A function that Vulkan has promoted also goes by its extension's name.
static int names(const char *name, const char *function) {
    size_t length = strlen(function);
    return !strncmp(name, function, length) && (!name[length] || !strcmp(name + length, "KHR"));
}

static void *wrap(const char *name, void *real) {
#define MATCH(wrapper) if (real && names(name, #wrapper)) { real_##wrapper = real; return wrapper; }
#define MATCH_BOTH(create, destroy) MATCH(create) MATCH(destroy)
    OBJECTS(MATCH_BOTH) OTHER_ALLOCATIONS(MATCH) WAITS(MATCH) WATCHED(MATCH) MATCH(vkQueueSubmit)
    MATCH(vkGetMemoryFdProperties)
    return real;
}

// The loader's own entry points serve every device, so one address per function is enough.
static void *from_loader(const char *name) {
    return dlsym(dlopen(LOADER, RTLD_NOW), name);
}

static void *device_function(void *device, const char *name) {
    void *real = ((Lookup)from_loader("vkGetDeviceProcAddr"))(device, name), *exported = from_loader(name);
    return wrap(name, real && exported ? exported : real);
}

void *vkGetInstanceProcAddr(void *instance, const char *name) {
    wait_idle = (Function)from_loader("vkQueueWaitIdle");
    if (!strcmp(name, "vkGetDeviceProcAddr"))
        return (void *)device_function;
    return wrap(name, ((Lookup)from_loader("vkGetInstanceProcAddr"))(instance, name));
}
