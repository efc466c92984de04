// A Vulkan loader that adds Windows's handles to Wine's, which has none, and stops a caller that breaks their rules.
//
// Memory is a file mapping, and a semaphore is one of Windows's, which the host waits for. A global handle is an NT
// handle with a bit that makes it useless to the system. HANDLES names the kinds to offer: `nt`, `global` or both.
#define VK_USE_PLATFORM_WIN32_KHR
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#include "checks.h"

// Memory and semaphores have the same numbers.
#define NT (VkFlags)VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT
#define GLOBAL (VkFlags)VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT
#define GLOBAL_BIT 0x40000000
#define MOST 256
#define REAL(name) ((PFN_##name)look_up(instance, #name))
#define FIND(type, kind, chain) ((type *)find(chain, VK_STRUCTURE_TYPE_##kind))

static const char *const ADDED[] = {VK_KHR_EXTERNAL_MEMORY_WIN32_EXTENSION_NAME, VK_KHR_EXTERNAL_SEMAPHORE_WIN32_EXTENSION_NAME};
static PFN_vkGetInstanceProcAddr look_up;
static VkInstance instance;
static int enabled[2];
// Of the last buffer or image that was made for imported memory.
static VkFlags announced;
static struct Shared { void *owner; HANDLE handle; void *view; VkFlags exports; int exported; } shared[MOST];
static LONG shared_count;

static int is_offered(VkFlags kind) {
    return (kind == NT || kind == GLOBAL) && strstr(getenv("HANDLES"), kind == NT ? "nt" : "global");
}

static void *find(const void *chain, VkStructureType type) {
    const VkBaseInStructure *link = chain;
    while (link && link->sType != type) link = link->pNext;
    return (void *)link;
}

static struct Shared *shared_of(void *owner) {
    for (int at = 0; owner && at < shared_count; at++)
        if (shared[at].owner == owner) return &shared[at];
    return NULL;
}

static void remember(struct Shared new) {
    CHECK(shared_count < MOST);
    shared[InterlockedIncrement(&shared_count) - 1] = new;
}

static void forget(struct Shared *old) {
    if (!old) return;
    if (old->view) UnmapViewOfFile(old->view);
    CHECK(CloseHandle(old->handle));
    old->owner = NULL;
}

// A reference of our own, since the caller keeps its handle.
static HANDLE reference(VkFlags kind, HANDLE handle, LPCWSTR name, HANDLE (WINAPI *open)(DWORD, BOOL, LPCWSTR), DWORD access) {
    CHECK(is_offered(kind) && !handle != !name && (kind == NT || !name));
    if (name) return open(access, FALSE, name);
    CHECK(!((UINT_PTR)handle & GLOBAL_BIT) == (kind == NT));
    HANDLE own, process = GetCurrentProcess();
    CHECK(DuplicateHandle(process, (HANDLE)((UINT_PTR)handle & ~GLOBAL_BIT), process, &own, 0, FALSE, DUPLICATE_SAME_ACCESS));
    return own;
}

static VkResult our_vkEnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char *layer, uint32_t *count, VkExtensionProperties *all) {
    VkResult result = REAL(vkEnumerateDeviceExtensionProperties)(device, layer, count, all);
    for (int at = 0; at < 2; at++, ++*count)
        if (all) strcpy(all[*count].extensionName, ADDED[at]);
    return result;
}

static VkResult our_vkCreateDevice(VkPhysicalDevice device, const VkDeviceCreateInfo *given, const void *allocator, VkDevice *made) {
    const char *names[MOST] = {VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME};
    VkDeviceCreateInfo info = *given;
    info.ppEnabledExtensionNames = names, info.enabledExtensionCount = 1;
    for (uint32_t at = 0; at < given->enabledExtensionCount; at++) {
        const char *name = given->ppEnabledExtensionNames[at];
        if (!strcmp(name, ADDED[0])) enabled[0] = 1;
        else if (!strcmp(name, ADDED[1])) enabled[1] = 1;
        else if (strcmp(name, names[0])) names[info.enabledExtensionCount++] = name;
    }
    return REAL(vkCreateDevice)(device, &info, allocator, made);
}

static void our_vkGetPhysicalDeviceExternalBufferProperties(VkPhysicalDevice device, const VkPhysicalDeviceExternalBufferInfo *info, VkExternalBufferProperties *found) {
    found->externalMemoryProperties.externalMemoryFeatures = is_offered(info->handleType) ? VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT : 0;
}

static void our_vkGetPhysicalDeviceExternalSemaphoreProperties(VkPhysicalDevice device, const VkPhysicalDeviceExternalSemaphoreInfo *info, VkExternalSemaphoreProperties *found) {
    VkFlags both = VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT | VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT;
    found->externalSemaphoreFeatures = is_offered(info->handleType) ? both : 0;
}

static VkResult our_vkGetPhysicalDeviceImageFormatProperties2(VkPhysicalDevice device, const VkPhysicalDeviceImageFormatInfo2 *info, VkImageFormatProperties2 *found) {
    VkPhysicalDeviceExternalImageFormatInfo *external = FIND(void, PHYSICAL_DEVICE_EXTERNAL_IMAGE_FORMAT_INFO, info);
    if (!external) return REAL(vkGetPhysicalDeviceImageFormatProperties2)(device, info, found);
    VkExternalImageFormatProperties *abilities = FIND(void, EXTERNAL_IMAGE_FORMAT_PROPERTIES, found);
    abilities->externalMemoryProperties.externalMemoryFeatures = VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT;
    return is_offered(external->handleType) ? VK_SUCCESS : VK_ERROR_FORMAT_NOT_SUPPORTED;
}

static void announce(VkFlags *kinds) {
    announced = *kinds;
    *kinds = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
}

static VkResult our_vkCreateBuffer(VkDevice device, const VkBufferCreateInfo *info, const void *allocator, VkBuffer *made) {
    VkExternalMemoryBufferCreateInfo *external = FIND(void, EXTERNAL_MEMORY_BUFFER_CREATE_INFO, info);
    if (external) announce(&external->handleTypes);
    return REAL(vkCreateBuffer)(device, info, allocator, made);
}

static VkResult our_vkCreateImage(VkDevice device, const VkImageCreateInfo *info, const void *allocator, VkImage *made) {
    VkExternalMemoryImageCreateInfo *external = FIND(void, EXTERNAL_MEMORY_IMAGE_CREATE_INFO, info);
    if (external) announce(&external->handleTypes);
    return REAL(vkCreateImage)(device, info, allocator, made);
}

static VkResult our_vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo *given, const void *allocator, VkDeviceMemory *made) {
    VkImportMemoryWin32HandleInfoKHR *import = FIND(void, IMPORT_MEMORY_WIN32_HANDLE_INFO_KHR, given);
    if (!import) return REAL(vkAllocateMemory)(device, given, allocator, made);
    CHECK(enabled[0] && announced == import->handleType);
    HANDLE mapping = reference(import->handleType, import->handle, import->name, OpenFileMappingW, FILE_MAP_ALL_ACCESS);
    void *view = MapViewOfFile(mapping, FILE_MAP_ALL_ACCESS, 0, 0, given->allocationSize);
    if (!view) return CloseHandle(mapping), VK_ERROR_INVALID_EXTERNAL_HANDLE;
    VkMemoryAllocateFlagsInfo *flags = FIND(void, MEMORY_ALLOCATE_FLAGS_INFO, given), own_flags;
    if (flags) own_flags = *flags, own_flags.pNext = NULL;
    VkImportMemoryHostPointerInfoEXT pages = {
        VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, flags ? &own_flags : NULL, VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT, view};
    VkMemoryAllocateInfo info = {given->sType, &pages, (given->allocationSize + 4095) / 4096 * 4096, given->memoryTypeIndex};
    OK(REAL(vkAllocateMemory)(device, &info, allocator, made));
    remember((struct Shared){*made, mapping, view});
    return VK_SUCCESS;
}

static void our_vkFreeMemory(VkDevice device, VkDeviceMemory memory, const void *allocator) {
    struct Shared *old = shared_of(memory);
    REAL(vkFreeMemory)(device, memory, allocator);
    forget(old);
}

static VkResult our_vkCreateSemaphore(VkDevice device, const VkSemaphoreCreateInfo *info, const void *allocator, VkSemaphore *made) {
    VkExportSemaphoreCreateInfo *export = FIND(void, EXPORT_SEMAPHORE_CREATE_INFO, info);
    if (!export) return REAL(vkCreateSemaphore)(device, info, allocator, made);
    CHECK(is_offered(export->handleTypes));
    OK(REAL(vkCreateSemaphore)(device, &(VkSemaphoreCreateInfo){info->sType}, allocator, made));
    remember((struct Shared){*made, CreateSemaphoreW(NULL, 0, 1, NULL), .exports = export->handleTypes});
    return VK_SUCCESS;
}

static void our_vkDestroySemaphore(VkDevice device, VkSemaphore semaphore, const void *allocator) {
    forget(shared_of(semaphore));
    REAL(vkDestroySemaphore)(device, semaphore, allocator);
}

static VkResult our_vkImportSemaphoreWin32HandleKHR(VkDevice device, const VkImportSemaphoreWin32HandleInfoKHR *info) {
    CHECK(enabled[1] && !info->flags);
    HANDLE own = reference(info->handleType, info->handle, info->name, OpenSemaphoreW, SEMAPHORE_ALL_ACCESS);
    if (!own) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    remember((struct Shared){info->semaphore, own});
    return VK_SUCCESS;
}

static VkResult our_vkGetSemaphoreWin32HandleKHR(VkDevice device, const VkSemaphoreGetWin32HandleInfoKHR *info, HANDLE *handle) {
    struct Shared *semaphore = shared_of(info->semaphore);
    CHECK(enabled[1] && semaphore && semaphore->exports == info->handleType);
    CHECK(info->handleType == GLOBAL || !semaphore->exported++);
    *handle = info->handleType == NT ? reference(NT, semaphore->handle, NULL, NULL, 0) : (HANDLE)((UINT_PTR)semaphore->handle | GLOBAL_BIT);
    return VK_SUCCESS;
}

// Each signal passes between Windows's semaphore and the driver's in a submission of its own.
static VkResult our_vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *info, VkFence fence) {
    CHECK(count == 1);
    VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    struct Shared *semaphore;
    for (uint32_t at = 0; at < info->waitSemaphoreCount; at++) {
        if (!(semaphore = shared_of(info->pWaitSemaphores[at]))) continue;
        OK(WaitForSingleObject(semaphore->handle, 30000));
        VkSubmitInfo signal = {info->sType, .signalSemaphoreCount = 1, .pSignalSemaphores = &info->pWaitSemaphores[at]};
        OK(REAL(vkQueueSubmit)(queue, 1, &signal, NULL));
    }
    OK(REAL(vkQueueSubmit)(queue, count, info, fence));
    for (uint32_t at = 0; at < info->signalSemaphoreCount; at++) {
        if (!(semaphore = shared_of(info->pSignalSemaphores[at]))) continue;
        OK(REAL(vkQueueSubmit)(queue, 1, &(VkSubmitInfo){info->sType, NULL, 1, &info->pSignalSemaphores[at], &stages}, NULL));
        OK(REAL(vkQueueWaitIdle)(queue));
        CHECK(ReleaseSemaphore(semaphore->handle, 1, NULL));
    }
    return VK_SUCCESS;
}

static PFN_vkVoidFunction our_vkGetDeviceProcAddr(VkDevice device, const char *name);

static PFN_vkVoidFunction ours(const char *name) {
#define OURS(function) if (!strcmp(name, #function) || !strcmp(name, #function "KHR")) return (PFN_vkVoidFunction)our_##function;
    OURS(vkAllocateMemory) OURS(vkCreateBuffer) OURS(vkCreateDevice) OURS(vkCreateImage) OURS(vkCreateSemaphore)
    OURS(vkDestroySemaphore) OURS(vkEnumerateDeviceExtensionProperties) OURS(vkFreeMemory) OURS(vkGetDeviceProcAddr)
    OURS(vkGetPhysicalDeviceExternalBufferProperties) OURS(vkGetPhysicalDeviceExternalSemaphoreProperties)
    OURS(vkGetPhysicalDeviceImageFormatProperties2) OURS(vkGetSemaphoreWin32HandleKHR)
    OURS(vkImportSemaphoreWin32HandleKHR) OURS(vkQueueSubmit)
    return NULL;
}

static PFN_vkVoidFunction our_vkGetDeviceProcAddr(VkDevice device, const char *name) {
    return ours(name) ?: REAL(vkGetDeviceProcAddr)(device, name);
}

__declspec(dllexport) PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance given, const char *name) {
    if (!look_up) look_up = (void *)GetProcAddress(LoadLibraryA("vulkan-1.dll"), "vkGetInstanceProcAddr");
    if (given) instance = given;
    return ours(name) ?: look_up(given, name);
}
