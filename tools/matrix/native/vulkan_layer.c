// A Vulkan layer for drivers on shims. It lies below the validation layer, which so sees Clinker's own calls.
// It serves one device at a time.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vk_layer.h>

enum { MOST = 512 };

static VkInstance instance;
static PFN_vkGetInstanceProcAddr next_of_instance;
static PFN_vkGetDeviceProcAddr next_of_device;

#define OF_INSTANCE(name) ((PFN_##name)next_of_instance(instance, #name))
#define OF_DEVICE(name) ((PFN_##name)next_of_device(device, #name))

#include "completion.h"
#include "loop_hints.h"
#include "statistics.h"

static VkResult create_instance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                                VkInstance *created) {
    VkLayerInstanceCreateInfo *link = (void *)info->pNext;
    while (link->sType != VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO || link->function != VK_LAYER_LINK_INFO)
        link = (void *)link->pNext;
    next_of_instance = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    instance = VK_NULL_HANDLE;
    VkResult result = OF_INSTANCE(vkCreateInstance)(info, allocator, created);
    if (result == VK_SUCCESS) instance = *created;
    return result;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *created) {
    VkLayerDeviceCreateInfo *link = (void *)info->pNext;
    while (link->sType != VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO || link->function != VK_LAYER_LINK_INFO)
        link = (void *)link->pNext;
    next_of_device = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;

    const char *extensions[MOST] = {VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME};
    memcpy(extensions + 1, info->ppEnabledExtensionNames, info->enabledExtensionCount * sizeof *extensions);
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
        .pNext = (void *)info->pNext,
        .pipelineExecutableInfo = VK_TRUE,
    };
    VkDeviceCreateInfo extended = *info;
    extended.pNext = &feature;
    extended.enabledExtensionCount++;
    extended.ppEnabledExtensionNames = extensions;
    VkResult result = OF_INSTANCE(vkCreateDevice)(physical, &extended, allocator, created);
    if (result == VK_SUCCESS) next_submit = (PFN_vkQueueSubmit)next_of_device(*created, "vkQueueSubmit");
    return result;
}

static PFN_vkVoidFunction find_for_device(VkDevice device, const char *name) {
    static const struct {
        const char *name;
        void *function;
    } own[] = {
        {"vkGetDeviceProcAddr", find_for_device},
        {"vkCreateShaderModule", create_shader},
        {"vkCreateComputePipelines", create_pipelines},
        {"vkQueueSubmit", submit},
        {"vkDestroySemaphore", destroy_semaphore},
        {"vkGetSemaphoreCounterValue", read_timeline},
        {"vkGetSemaphoreCounterValueKHR", read_timeline},
        {"vkWaitSemaphores", wait_for_timelines},
        {"vkWaitSemaphoresKHR", wait_for_timelines},
        {"vkGetEventStatus", read_event},
    };
    PFN_vkVoidFunction next = next_of_device(device, name);
    for (size_t at = 0; next && at < sizeof own / sizeof *own; at++)
        if (!strcmp(name, own[at].name)) return own[at].function;
    return next;
}

static PFN_vkVoidFunction find_for_instance(VkInstance asker, const char *name) {
    if (!strcmp(name, "vkGetInstanceProcAddr")) return (PFN_vkVoidFunction)find_for_instance;
    if (!strcmp(name, "vkCreateInstance")) return (PFN_vkVoidFunction)create_instance;
    if (!strcmp(name, "vkCreateDevice")) return (PFN_vkVoidFunction)create_device;
    return next_of_instance ? next_of_instance(asker, name) : NULL;
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface) {
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = find_for_instance;
    interface->pfnGetDeviceProcAddr = find_for_device;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
