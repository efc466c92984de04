// Makes a library of one of VkFFT's back ends, which come as a header. VKFFT_BACKEND is 0 for Vulkan and 3 for OpenCL.

#define CL_TARGET_OPENCL_VERSION 120

#if VKFFT_BACKEND == 0
#include <glslang/Public/resource_limits_c.h>
#include <initializer_list>

// VkFFT 1.2 lists glslang's limits by position, and glslang 12 has more of them. Its own defaults serve as well.
struct DefaultLimits : glslang_resource_t {
    struct Ignored {
        Ignored(int) {}
        Ignored(std::initializer_list<int>) {}
    };
    DefaultLimits(std::initializer_list<Ignored>) : glslang_resource_t(*glslang_default_resource()) {}
};
#define glslang_resource_t DefaultLimits
#endif

#include <vkFFT.h>

#if VKFFT_BACKEND == 0
using Target = VkCommandBuffer;
struct Handles {
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    VkCommandPool pool;
    VkFence fence;
    VkBuffer buffer;
};
#else
using Target = cl_command_queue;
struct Handles {
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_mem buffer;
};
#endif

// VkFFT keeps pointers to the handles.
struct Plan {
    VkFFTApplication application;
    Handles handles;
    uint64_t bytes;
};

// Plans `count` transforms of complex floats in place, each `width` by `height`. The inverse is normalised.
extern "C" Plan *plan_transforms(const Handles *handles, size_t width, size_t height, size_t count, int *status) {
    Plan *plan = new Plan{{}, *handles, 8 * width * height * count};
    VkFFTConfiguration configuration = {height > 1 ? 2u : 1u, {width, height, 1}};
    configuration.numberBatches = count;
    configuration.normalize = 1;
#if VKFFT_BACKEND == 0
    configuration.physicalDevice = &plan->handles.physical;
    configuration.queue = &plan->handles.queue;
    configuration.commandPool = &plan->handles.pool;
    configuration.fence = &plan->handles.fence;
#else
    configuration.platform = &plan->handles.platform;
    configuration.context = &plan->handles.context;
#endif
    configuration.device = &plan->handles.device;
    configuration.buffer = &plan->handles.buffer;
    configuration.bufferSize = &plan->bytes;
    *status = initializeVkFFT(&plan->application, configuration);
    return plan;
}

extern "C" int append_transforms(Plan *plan, Target target, bool inverse) {
    VkFFTLaunchParams launch = {&target};
    return VkFFTAppend(&plan->application, inverse ? 1 : -1, &launch);
}
