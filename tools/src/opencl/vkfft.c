// Makes a library of VkFFT's OpenCL back end, which comes as a header.

#define VKFFT_BACKEND 3
#define CL_TARGET_OPENCL_VERSION 120
#include <vkFFT.h>

// VkFFT keeps pointers to the handles.
struct plan {
    VkFFTApplication application;
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_mem buffer;
    uint64_t bytes;
};

// Plans `count` transforms of complex floats in place, each `width` by `height`. The inverse is normalised.
struct plan *plan_transforms(cl_platform_id platform, cl_device_id device, cl_context context, cl_mem buffer,
                             size_t width, size_t height, size_t count, int *status) {
    struct plan *plan = malloc(sizeof *plan);
    if (!plan) {
        *status = VKFFT_ERROR_MALLOC_FAILED;
        return NULL;
    }
    *plan = (struct plan){
        .platform = platform, .device = device, .context = context, .buffer = buffer, .bytes = 8 * width * height * count};
    VkFFTConfiguration configuration = {
        .FFTdim = height > 1 ? 2 : 1,
        .size = {width, height, 1},
        .numberBatches = count,
        .normalize = 1,
        // VkFFT would choose these by the device's vendor. They are its values for NVIDIA.
        .coalescedMemory = 32,
        .registerBoost = 4,
        .platform = &plan->platform,
        .device = &plan->device,
        .context = &plan->context,
        .buffer = &plan->buffer,
        .bufferSize = &plan->bytes,
    };
    *status = initializeVkFFT(&plan->application, configuration);
    return plan;
}

int enqueue_transforms(struct plan *plan, cl_command_queue queue, int inverse) {
    VkFFTLaunchParams launch = {.commandQueue = &queue};
    return VkFFTAppend(&plan->application, inverse ? 1 : -1, &launch);
}
